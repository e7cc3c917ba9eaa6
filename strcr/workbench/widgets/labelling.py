"""The labelling loop from the keyboard: Enter accepts, typing corrects, ↓ skips and ↑ takes back."""

import html
import io
import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import ipywidgets
from PIL import Image, ImageDraw

from strcr.config import PRETRAINED, Config
from strcr.convert.loading import load_model
from strcr.data.harvest import Origin
from strcr.data.images import UnreadableImage, open_image
from strcr.errors import StrcrError
from strcr.evaluation.recognizer import Recognizer
from strcr.labelling import Labelling, Purpose, Question
from strcr.training.verdict import start_hints
from strcr.workbench.style import ACCENT, block, data_url
from strcr.workbench.widgets.markup import paragraph
from strcr.workbench.widgets.panel import IN_JUPYTERLAB, style_sheet

KEYS = (files(__package__) / "labelling_keys.js").read_text()
CROP_AREA, PHOTO_AREA = (640, 128), (320, 200)
CONTROLS = (
    '<input class="strcr-answer" aria-label="Text in the crop" autocomplete="off" spellcheck="false" '
    'dir="auto" style="font:22px monospace;padding:4px;width:630px;max-width:95%"><br>'
) + " ".join(
    f'<button class="jupyter-button" data-action="{action}">{action.title()} ({key})</button>'
    for action, key in (("accept", "Enter"), ("skip", "↓"), ("undo", "↑"))
)


class Labeller:
    """Asks until each purpose has its goal of labels. Nothing is opened or read before the first Enter."""

    def __init__(self, start: Callable[[], Labelling], goals: dict[Purpose, int]) -> None:
        self._start, self._goals = start, goals
        self._question: Question | None = None
        self._turn = 0
        self.view, self.status, self.channel = ipywidgets.HTML(), ipywidgets.HTML(), ipywidgets.Text()
        self.channel.add_class("strcr-channel").layout.display = "none"
        self.channel.observe(self._receive, "value")
        self._box = ipywidgets.VBox(
            [self.view, ipywidgets.HTML(CONTROLS), self.status, self.channel, style_sheet()]
        )
        self._box.add_class("strcr-labeller")
        self._show("To label crops, click in the field and press Enter.", "")

    @cached_property
    def _loop(self) -> Labelling:
        return self._start()

    def _receive(self, change: dict[str, str]) -> None:
        turn, action, typed = json.loads(change["new"])
        if turn != self._turn:  # a second key press, meant for a crop that has gone
            return
        self._turn += 1
        try:
            self._act(action, typed)
            self._question = self._question or self._next()
            self._say(f"{self._loop} Each answer is saved at once, in {self._loop.folder}.")
            self._show(self._heading(), self._question.reading.text if self._question else "")
        except (StrcrError, OSError) as error:  # JupyterLab would hide it in its log
            self._say("")
            self._show(str(error), typed)

    def _act(self, action: str, typed: str) -> None:
        if action == "undo":
            self._question = self._loop.undo() or self._question
        elif self._question:
            if action == "skip":
                self._loop.skip(self._question)
            else:
                self._loop.answer(self._question, typed)
            self._question = None

    def _next(self) -> Question | None:
        self._say("Choosing a crop. The first for training can take a minute.")
        wanted = (
            purpose for purpose, goal in self._goals.items() if self._loop.tally(purpose).labeled < goal
        )
        return next(filter(None, map(self._loop.next, wanted)), None)

    def _heading(self) -> str:
        if not self._question:
            return "Done: the goals are met, or no crop is left. Run the cells below."
        purpose = self._question.purpose
        number = f"{self._loop.tally(purpose).labeled + 1} of {self._goals[purpose]}"
        if purpose == "test":
            return f"Test crop {number}, drawn at random. Skip it only if you cannot read it."
        return f"Training crop {number}, chosen among at most {self._loop.most_read:,} that the model read."

    def _say(self, status: str) -> None:
        self.status.value = block(paragraph(status), "widget")

    def _show(self, heading: str, filled_in: str) -> None:
        crop, photo = Image.new("RGBA", (1, 1)), ""
        if self._question:
            crop = open_image(self._question.image)
            crop.thumbnail((2 * CROP_AREA[0], 2 * CROP_AREA[1]))
            photo = _photo(self._question.origin) if self._question.origin else ""
        self.view.value = block(
            f'{paragraph(heading)}<div style="display:flex;gap:16px;align-items:flex-end">'
            f'<img src="{_source(crop, "png")}" alt="crop" style="width:{CROP_AREA[0]}px;min-width:0;'
            f'height:{CROP_AREA[1] if self._question else 1}px;object-fit:contain;object-position:left" '
            f'data-turn="{self._turn}" data-text="{html.escape(filled_in)}" onload="{html.escape(KEYS)}">'
            f"{photo}</div>",
            "widget",
        )

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self._box._repr_mimebundle_(**options) | {"text/plain": IN_JUPYTERLAB}


def labeller(data: str | Path | None, config: Config, test: int = 100, training: int = 100) -> Labeller:
    """The readings are those of the model that `config` starts from."""

    def start() -> Labelling:
        if not data:
            raise StrcrError("Simulated data needs no labels. Set photos or data in the first cell.")
        model = config.start_from or PRETRAINED
        hints = start_hints(config, load_model(model).architecture.charset)
        try:
            recognizer = Recognizer.load(model, config.device, **hints)
        except StrcrError:  # it cannot take hints in a script that it has yet to learn
            recognizer = Recognizer.load(model, config.device)
        return Labelling(data, recognizer)

    return Labeller(start, {"test": test, "training": training})


def _photo(origin: Origin) -> str:
    """The crop's box on its photo, if that is still there."""
    picture = ""
    with suppress(UnreadableImage):
        photo = open_image(origin.photo)
        width = photo.width
        photo.thumbnail(PHOTO_AREA)
        corners = (origin.box * photo.width / width).ravel().tolist()
        for colour, thickness in (("black", 4), (ACCENT, 2)):
            ImageDraw.Draw(photo).line(corners + corners[:2], colour, thickness)
        picture = f'<img src="{_source(photo, "jpeg")}" alt="its photo">'
    return f'<div><div style="height:{PHOTO_AREA[1]}px">{picture}</div>{paragraph(origin.photo.name)}</div>'


def _source(image: Image.Image, kind: str) -> str:
    encoded = io.BytesIO()
    image.save(encoded, kind)
    return data_url(f"image/{kind}", encoded.getvalue())
