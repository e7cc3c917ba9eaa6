"""A model before and after it has trained on the user's crops: its readings of them, and the verdict."""

from contextlib import suppress

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from strcr.data.crops import evenly_spaced
from strcr.evaluation.paired import BROKEN, FIXED
from strcr.evaluation.recognizer import Recognizer
from strcr.evaluation.verdict import Side, Verdict
from strcr.portable.words import Word
from strcr.training.run import Run
from strcr.training.verdict import NO_TEST_SET, NoVerdict, StartLost, judge, load_start
from strcr.workbench.notebook import Notebook
from strcr.workbench.style import CONSISTENCY, SUPERVISED, new_figure
from strcr.workbench.tables import whole_text_columns
from strcr.workbench.views.comparison import ChangedCrops
from strcr.workbench.views.gallery import gallery
from strcr.workbench.views.samples import pick
from strcr.workbench.views.tiles import Section, Tile, note, plain

SAMPLED, SHOWN, COLUMNS = 1000, 12, 6
COLOURS = {"before": SUPERVISED, "after": CONSISTENCY}


class Adaptation:
    """It compares a run with its start model. One that has none is compared with its supervised part."""

    def __init__(self, notebook: Notebook, run: Run) -> None:
        self._config, self._data = config, data = notebook.config, notebook.data
        readers = {}
        if config.start_from:
            self.verdict = judge(run, config, data)
            with suppress(StartLost):
                readers["before"] = load_start(run, config)
        else:
            name = "the warm start" if config.warm_steps else "the supervised twin"
            before = notebook.train(config.warm_start() or config.supervised_twin(), "before")
            readers["before"] = Recognizer.load(before, config.device, config.precision)
            self.verdict = (
                Verdict([Side(name, before.results), Side("the result", run.results)])
                if data.tests
                else NoVerdict([NO_TEST_SET])
            )
        readers["after"] = Recognizer.load(run, config.device, config.precision)

        indices = np.array(pick(range(len(data.unlabeled)), SAMPLED, config.seed), np.int64)
        self._words: dict[str, list[Word]] = {}
        for name, reader in readers.items():
            crops = data.unlabeled.read(indices, reader.image_size)
            usable = [row for row in range(len(crops)) if row not in crops.problems]
            words, upright = reader.read_upright(crops)
            self._words[name], self._images = [words[row] for row in usable], [upright[row] for row in usable]
        self._changed = {
            row: before.text
            for row, before in enumerate(self._words.get("before", []))
            if before.text != self._words["after"][row].text
        }

    def confidence_figure(self) -> Figure:
        figure = new_figure(2.4)
        axes = figure.subplots()
        for name, words in self._words.items():
            confidences, colour = [word.confidence for word in words], COLOURS[name]
            axes.hist(
                confidences, np.linspace(0, 1, 21).tolist(), histtype="step", lw=1.5, color=colour, label=name
            )
        axes.set(xlabel="confidence", ylabel="crops", xlim=(0, 1))
        axes.legend(loc="upper center")
        return figure

    def readings_figure(self) -> Figure:
        after = self._words["after"]
        ranked = sorted(range(len(after)), key=lambda row: -after[row].confidence)
        changed, same = self._changed, "Read as before" if "before" in self._words else "Read"
        groups = {
            f"{same}, from the most confident to the least": [r for r in ranked if r not in changed],
            "Read differently, from the most confident to the least": [r for r in ranked if r in changed],
        }
        sections = []
        for heading, rows in groups.items():
            tiles = [self._tile(rows[at]) for at in evenly_spaced(len(rows), SHOWN)]
            sections.append(Section(f"{heading}: {len(rows):,}", tiles))
        return gallery(sections, COLUMNS)

    def changes_figure(self) -> Figure | None:
        """Test crops that were fixed and broken, if there are any."""
        verdict = self.verdict
        if isinstance(verdict, NoVerdict) or not (verdict.having(FIXED) or verdict.having(BROKEN)):
            return None
        crops = ChangedCrops(verdict, self._data.tests, self._config)
        sections = [crops.section(change, SHOWN, self._config.seed) for change in (FIXED, BROKEN)]
        return gallery(sections, COLUMNS)

    def table(self) -> pd.DataFrame:
        """Test scores or, without them, all that is known: confidence."""
        if isinstance(self.verdict, NoVerdict):
            means = {
                name: np.mean([word.confidence for word in words]) for name, words in self._words.items()
            }
            return pd.DataFrame(
                {"model": name, "mean confidence": f"{mean:.2f}"} for name, mean in means.items()
            )
        scores = ((side.name, side.results.pooled) for side in self.verdict.sides)
        return pd.DataFrame(
            {"model": name, "test accuracy": score.accuracy.value, "95% interval": score.accuracy.interval}
            | whole_text_columns(score)
            for name, score in scores
        )

    def findings(self) -> list[str]:
        changed = (
            f"Of {len(self._images):,} sampled unlabeled crops, {len(self._changed):,} are read differently."
        )
        return self.verdict.findings() + [changed] * ("before" in self._words)

    def _tile(self, row: int) -> Tile:
        after = self._words["after"][row]
        was = [note(f"was {self._changed[row]}")] if row in self._changed else []
        return Tile(self._images[row], [[*plain(after.text), *note(f"  {after.confidence:.2f}")], *was])
