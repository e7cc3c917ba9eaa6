"""What sharpening does to one real prediction."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from strcr.charset import END
from strcr.consistency.losses import sharpen
from strcr.data.folder import Data
from strcr.errors import StrcrError
from strcr.evaluation.recognizer import Recognizer
from strcr.workbench.studies.study import Study
from strcr.workbench.style import new_figure
from strcr.workbench.views.lettering import lettering
from strcr.workbench.views.samples import sample

LOOKED_AT = 256
CANDIDATES = 4


def sharpening_figure(study: Study) -> Figure:
    """The least certain step of the unlabeled crop that the filter keeps most narrowly.

    The crop itself is not drawn, so that an ablation's report can be shared when the images cannot.
    """
    arms = [arm for arm in study.arms.values() if arm.config.consistency]
    if not arms:
        raise StrcrError("Sharpening acts on pseudo-labels, and no arm of this study uses any.")
    config = arms[0].config
    recognizer = Recognizer.load(arms[0].runs[0], config.device, config.precision)
    crops = sample(Data(config).unlabeled, LOOKED_AT, 0, recognizer.image_size)
    readings = (recognizer.inspect(images) for _, images in recognizer.batches(recognizer.pixels(crops)))
    _, row, reading = min(
        (
            (abs(margin) + (margin < 0), row, reading)
            for reading in readings
            for row, margin in enumerate((reading.confidence - config.threshold).tolist())
        ),
        key=lambda candidate: candidate[0],
    )
    certainty = reading.probabilities[row, reading.steps[row]]
    step = int(certainty.argmin())
    logits = reading.logits[row, step]
    names = {
        token: "end" if token == END else f"“{recognizer.model.charset.symbols[token]}”"
        for token in logits.topk(CANDIDATES).indices.tolist()
    }
    temperatures = sorted({1.0, *(arm.config.temperature for arm in arms)}, reverse=True)
    table = pd.DataFrame(
        {
            "candidate": name,
            "temperature": f"{temperature:g}",
            "probability": float(sharpen(logits, temperature)[token]),
        }
        for temperature in temperatures
        for token, name in names.items()
    )

    figure = new_figure(2.6, width=6)
    bars = figure.subplots()
    word = recognizer.model.charset.decode([reading.tokens[row].tolist()])[0]
    title = lettering(f"Step {step + 1} of “{word}”, read with confidence {reading.confidence[row]:.2f}")
    palette = sns.color_palette("Blues", len(temperatures) + 1)[1:]
    sns.barplot(
        table, x="candidate", y="probability", hue="temperature", palette=palette, errorbar=None, ax=bars
    )
    bars.set_title(title.pop("text"), **title)
    bars.set(xlabel="candidate", ylim=(0, 1))
    shown = [lettering(name) for name in dict.fromkeys(names.values())]
    ticks = bars.set_xticks(range(len(shown)), [each["text"] for each in shown])
    for tick, each in zip(ticks, shown, strict=True):
        tick.label1.set(**each)
    return figure
