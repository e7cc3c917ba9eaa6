"""A model before and after it has trained on unlabeled crops: what can be seen without any label."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from strcr.data.crops import evenly_spaced
from strcr.evaluation.paired import accuracy_gain
from strcr.evaluation.protocols import resolve_protocol
from strcr.evaluation.recognizer import Recognizer
from strcr.evaluation.scoring import evaluate
from strcr.training.run import Run
from strcr.workbench.notebook import Notebook
from strcr.workbench.style import CONSISTENCY, SUPERVISED, new_figure
from strcr.workbench.tables import whole_text_columns
from strcr.workbench.views.gallery import gallery
from strcr.workbench.views.samples import sample
from strcr.workbench.views.tiles import Section, Tile, note, plain

SAMPLED, SHOWN = 2000, 12


class Adaptation:
    """It compares a run with its warm start, or else its start model, or else its supervised twin."""

    def __init__(self, notebook: Notebook, run: Run) -> None:
        config = notebook.config
        if config.start_from and not config.warm_steps:
            start: Run | str = config.start_from
        else:
            start = notebook.train(config.warm_start() or config.supervised_twin(), "before")
        data = notebook.data
        self._images = sample(data.unlabeled, SAMPLED, config.seed, config.image_size).images
        models = {"before": start, "after": run}
        readers = {name: Recognizer.load(at, config.device, config.precision) for name, at in models.items()}
        self._words = {name: reader.read(self._images) for name, reader in readers.items()}
        # One rule for both: the start model's own charset could choose a more lenient one.
        protocol = resolve_protocol(config.protocol, run.config.charset)
        self._scores = {
            name: evaluate(reader, data.tests, protocol) for name, reader in readers.items() if data.tests
        }
        pairs = enumerate(zip(*self._words.values(), strict=True))
        self._changed = [row for row, (before, after) in pairs if before.text != after.text]

    def confidence_figure(self) -> Figure:
        figure = new_figure(2.4)
        axes = figure.subplots()
        for (name, words), colour in zip(self._words.items(), (SUPERVISED, CONSISTENCY), strict=True):
            confidences = [word.confidence for word in words]
            axes.hist(
                confidences, np.linspace(0, 1, 21).tolist(), histtype="step", lw=1.5, color=colour, label=name
            )
        axes.set(xlabel="confidence", ylabel="crops", xlim=(0, 1))
        axes.legend(loc="upper center")
        return figure

    def readings_figure(self) -> Figure:
        after = self._words["after"]
        ranked = sorted(range(len(after)), key=lambda row: -after[row].confidence)
        changed = set(self._changed)
        groups = {
            "Read as before, from the most confident to the least": [r for r in ranked if r not in changed],
            "Read differently, from the most confident to the least": [r for r in ranked if r in changed],
        }
        return gallery(
            [
                Section(
                    f"{heading}: {len(rows):,}",
                    [self._tile(rows[at]) for at in evenly_spaced(len(rows), SHOWN)],
                )
                for heading, rows in groups.items()
            ],
            columns=6,
        )

    def table(self) -> pd.DataFrame:
        rows: dict[str, dict[str, object]] = {
            name: {"model": name, "mean confidence": f"{np.mean([word.confidence for word in words]):.2f}"}
            for name, words in self._words.items()
        }
        for name, results in self._scores.items():
            rows[name]["test accuracy"] = results.pooled.accuracy.value
            rows[name] |= whole_text_columns(results.pooled)
        return pd.DataFrame(rows.values())

    def findings(self) -> list[str]:
        changed = (
            f"Of {len(self._images):,} unlabeled crops, {len(self._changed):,} are now read differently."
        )
        if not self._scores:
            return [
                changed,
                "There are no labeled test crops, so its accuracy is unknown. Training raises confidence "
                "whether or not the readings are right: look at the crops, or label a few hundred as test/.",
            ]
        before, after = self._scores.values()
        return [
            f"On {after.pooled.n:,} test crops, accuracy went from {before.pooled.accuracy.value:.1f}% to "
            f"{after.pooled.accuracy.value:.1f}%: {accuracy_gain([before], [after]).as_points}.",
            *after.pooling_notes,
            changed,
        ]

    def _tile(self, row: int) -> Tile:
        before, after = (words[row] for words in self._words.values())
        was = [note(f"was {before.text}")] * (before.text != after.text)
        return Tile(self._images[row], [[*plain(after.text), *note(f"  {after.confidence:.2f}")], *was])
