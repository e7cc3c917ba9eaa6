"""Studies whose runs are made up, so that their pages can be tested with any figures and no training."""

import functools
import html
import re
from pathlib import Path
from types import SimpleNamespace

import nbformat
import numpy as np
import pandas as pd
from conftest import NOTEBOOKS

from strcr import workbench as wb
from strcr.evaluation.scoring import Outcome, Results
from strcr.workbench.studies.plan import identity

SIX = {"CUTE80": 288, "IC13_1015": 1015, "IC15_2077": 2077, "IIIT5k_3000": 3000, "SVT": 647, "SVTP": 645}


class MadeUp(wb.Notebook):
    """`accuracy`, `step_seconds` and `keeps_start` are functions of a run's config."""

    def __init__(
        self, accuracy, sets=None, step_seconds=lambda _: 1, keeps_start=lambda _: False, **settings
    ):
        super().__init__("made_up", "smoke", settings=settings)
        self.accuracy, self.step_seconds, self.keeps_start = accuracy, step_seconds, keeps_start
        self.sets, self.simulated = sets or {"signs": 2000}, False
        self._made = {}
        self.figures = {}  # kept, since drawing them takes long
        self.trained, self.shown = [], {"finding": [], "table": [], "provenance": []}

    def train(self, config, name):
        self.trained.append(config)
        run = _Run(
            config=config,
            folder=Path(name),
            results=Results("36", [*self._outcomes(config)]),
            metrics=[*self._log(config)],
            tested_on=self.sets,
            manifest={"hardware": "a CPU", "versions": {}, "data": {}},
        )
        chosen = 0 if self.keeps_start(config) else config.steps
        run.summary = {"chosen_step": chosen, "seconds": run.metrics[-1]["seconds"], "skipped": {}}
        self._runs.setdefault(run := self._made.setdefault(identity(config), run), name)
        return run

    def _outcomes(self, config):
        """Every model finds the same crops hard."""
        for name, count in self.sets.items():
            right = round(count * self.accuracy(config) / 100 * (0.9 if name.lower() < "d" else 1))
            yield from _outcomes(name, count, right)

    def _log(self, config):
        """Each validation takes a second."""
        steps, validations = np.unique(np.linspace(1, config.steps, 20).astype(int)).tolist(), 0
        for step in steps:
            line = {"step": step, "supervised": 1 / step, "confident_ratio": 1 - config.threshold}
            if step in (steps[len(steps) // 2], steps[-1]):
                validations += 1
                kept = round(1000 * (1 - 0.7 * config.threshold))
                line["validation_accuracy"] = self.accuracy(config) - 5 * (1 - step / config.steps)
                line |= {"pseudo_labels": 1000, "pseudo_labels_kept": kept}
                line["pseudo_labels_right"] = round(kept * (0.75 + config.threshold / 4))
            yield line | {"seconds": step * self.step_seconds(config) + validations}

    def _show(self, markup, kind):
        self.shown[kind].append(markup)

    def figure(self, figure, name, caption):
        self.figures[name] = figure, caption

    def saved(self, name):
        return pd.read_csv(self.folder / f"{name}.csv")

    def paragraphs(self, kind):
        """Of the last finding, or the last caption."""
        return [html.unescape(each) for each in re.findall("<p>(.*?)</p>", self.shown[kind][-1])]


class _Run(SimpleNamespace):
    __hash__, __eq__ = object.__hash__, object.__eq__


@functools.cache
def _outcomes(name, count, right):
    texts = ["word"] * right + ["ward"] * (count - right)
    return [
        Outcome(name, crop, "word", text, 0.9, 1 if text == "word" else 0.75, None)
        for crop, text in enumerate(texts)
    ]


def run_cells(name, notebook, monkeypatch, **parameters):
    """A notebook's own code, on `notebook`'s made-up runs. Cells that load a model are left out."""
    monkeypatch.setattr(wb, "Notebook", lambda *_, **__: notebook)
    names = {}
    for cell in nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4).cells:
        if cell.cell_type == "code" and not re.search("sharpening_figure|show_networks", cell.source):
            exec(cell.source, names)
            names |= parameters if cell.metadata.get("tags") else {}
    return names
