"""Upload the image of a word, and see how a model reads it."""

from collections.abc import Mapping, Sequence
from typing import Any

import ipywidgets

from strcr.data.crops import decode_all
from strcr.evaluation.recognizer import Recognizer
from strcr.portable.words import is_unreadable
from strcr.workbench.views.inspection import steps_of_reading
from strcr.workbench.widgets import markup
from strcr.workbench.widgets.file_chooser import FileChooser
from strcr.workbench.widgets.panel import Panel


def image_reader(readers: Mapping[str, Recognizer], simulated: bool) -> Panel:
    def render(files: Sequence[Mapping[str, Any]], model: str) -> str:
        if not files:
            return markup.paragraph("Upload an image of one word, cropped close.")
        name, content = files[-1]["name"], bytes(files[-1]["content"])
        crops = decode_all([content], [""], readers[model].image_size)
        (word,) = readers[model].read_crops(crops)
        if is_unreadable(word.problem):
            return markup.paragraph(f"Cannot read {name}: {word.problem}.")
        remark = ""
        if word.problem:
            remark = markup.paragraph(f"Cannot read all of {name}: {word.problem}.")
        elif readers[model].description.hints:  # the steps below are those of the free reading
            remark = markup.paragraph(f"With the model's hints: {word.text} ({word.confidence:.2f}).")
        whole, characters = steps_of_reading(readers[model], crops)
        trained = ", trained on simulated data" * simulated
        return (
            markup.paragraph(f"{name}, read by the {model} model{trained}.")
            + remark
            + markup.sections([whole], zoom=3)
            + markup.sections([characters])
        )

    return Panel(
        render,
        simulated=False,  # the image is the user's own
        files=FileChooser("Image of a word"),
        model=ipywidgets.Dropdown(options=list(readers), index=len(readers) - 1, description="Model"),
    )
