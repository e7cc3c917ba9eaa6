"""The workspace's scored runs beside a reference run."""

from collections import Counter
from contextlib import suppress
from functools import cached_property
from typing import Self

import pandas as pd
from matplotlib.figure import Figure

from strcr.config import Config
from strcr.data.folder import Data
from strcr.errors import StrcrError
from strcr.evaluation.paired import accuracy_gain
from strcr.evaluation.scoring import Score
from strcr.run_list import list_runs, method_of
from strcr.training.run import Run, scored_runs
from strcr.training.upkeep import open_run
from strcr.workbench.notebook import Notebook
from strcr.workbench.style import new_figure
from strcr.workbench.tables import score_columns
from strcr.workbench.views.comparison import Comparison, obstacle
from strcr.workbench.views.differences import differ_in_code, in_words, said_by_method, traits
from strcr.workbench.views.forest import forest_plot
from strcr.workbench.views.tiles import shorten

LABEL = 70  # characters beside the figure
_DAMAGE = (StrcrError, OSError, ValueError, KeyError)  # one damaged folder should not hide the rest
NO_SCORES = "No run in this workspace has test scores yet. The train notebook or `strcr train` makes some."


def workspace_table() -> pd.DataFrame:
    """What `strcr runs` prints."""
    return pd.DataFrame([entry.in_words() for entry in list_runs()] or [{"run": "none"}])


class RunList:
    """A reference, a second run, and the `newest` others. Differences are from the reference."""

    def __init__(self, reference: Run, second: Run, data: Data, newest: int) -> None:
        self.reference, self.second, self.data = reference, second, data
        self.scores: dict[Run, Score] = {}
        self.unreadable: list[str] = []
        others = [run for run in scored_runs() if run not in (reference, second)]
        self._older = len(others[newest:])
        for run in (reference, second, *others[:newest]):
            try:
                _, self.scores[run] = run.config, run.results.pooled
            except _DAMAGE:
                self.unreadable.append(run.folder.name)
        self._traits = {run: traits(run) for run in self.scores}
        ranked = sorted(self.scores, key=lambda run: -self.scores[run].accuracy.value)
        self._differences = {
            run: accuracy_gain([reference.results], [run.results])
            for run in ranked
            if not obstacle(reference, run)
        }

    @classmethod
    def of(cls, notebook: Notebook, reference: str | None, newest: int) -> Self | None:
        """Nothing is trained. From here on, the notebook's outputs are marked as those of these runs."""
        config, readable = notebook.config, list(filter(_is_readable, scored_runs()))
        notebook.preset, notebook.simulated = None, False
        if reference not in (None, ""):
            named = open_run(str(reference))
            _ = named.results  # says why, if it has none
            first = next((run for run in readable if run.folder.samefile(named.folder)), named)
        elif readable:
            tests = next(
                (run for run in readable if _was_tested_on(run, notebook.data)), readable[0]
            ).tested_on
            first = _nearest([run for run in readable if run.tested_on == tests], config.supervised_twin())
        else:
            return None
        alike = [run for run in reversed(readable) if run != first and run.tested_on == first.tested_on]
        # A supervised run does not know which settings its twin has for the unlabeled branch.
        used = first.config.effective_settings() | {"consistency": not first.config.consistency}
        twin = config.replace(**used, start_from=first.config.start_from)
        by_nearness = sorted(alike, key=lambda run: _distance(run, twin))  # of equals, the oldest
        second = next((run for run in by_nearness if _is_comparable(first, run)), first)
        data = notebook.data
        if not _was_tested_on(first, data):
            with suppress(StrcrError):  # it has moved, and then no crops are shown
                data = Data(first.config)
        notebook.simulated = first.simulated
        return cls(first, second, data, newest)

    def describe(self, run: Run) -> str:
        """Its method, and every other difference from the reference.

        What the reference does not use is compared with the second run, or the next that uses it.
        """
        found: dict[str, str] = {}
        for trait, value in self._traits[run].items():
            base = next(other for other, known in self._traits.items() if trait in known)
            if self._traits[base][trait] != value and (
                trait == "teacher" or trait not in said_by_method(run)
            ):
                found |= {name: theirs for name, (_, theirs) in in_words(trait, base, run).items()}
        earlier = list(self.scores)[: list(self.scores).index(run)]
        code = ["other code"] * any(differ_in_code(other, run) for other in earlier)
        return ", ".join(
            [method_of(run.config), *(f"{name}={value}" for name, value in found.items()), *code]
        )

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "run": self.describe(run),
                "name": run.name,
                **score_columns(self.scores[run]),
                "difference [95% interval]": "reference" if run == self.reference else gain.as_difference,
            }
            for run, gain in self._differences.items()
        )

    @property
    def table_caption(self) -> str:
        caption = (
            "The runs with the reference's test sets and protocol, each named by how it differs from it."
        )
        if self._traits[self.second].keys() - self._traits[self.reference].keys():
            caption += f" Settings that it does not use are compared with those of {self.second.name}."
        return caption

    def figure(self) -> Figure:
        runs = {run: difference for run, difference in self._differences.items() if run != self.reference}
        figure = new_figure(0.9 + 0.26 * len(runs), 7.5)
        axes = figure.subplots()
        forest_plot(axes, self._labels(list(runs)), [run.config for run in runs], list(runs.values()))
        axes.axvline(0, color="0.3", linewidth=0.7, linestyle="--")
        axes.set(xlabel="accuracy minus the reference's (points)")
        return figure

    @property
    def figure_caption(self) -> str:
        return (
            f"Each run's pooled word accuracy minus that of the reference, {self._called(self.reference)}, "
            "with 95% intervals paired over test crops."
        )

    @cached_property
    def pair(self) -> Comparison | None:
        """The reference and the second run, if there is one."""
        runs = {"reference": self.reference, "second": self.second}
        return Comparison(runs, self.data) if self.second != self.reference else None

    @property
    def pair_caption(self) -> str:
        return (
            "Accuracy, exact match and character error rate (CER) of the reference and of a second run, "
            f"{self._called(self.second)}."
        )

    def findings(self) -> list[str]:
        best = next(iter(self._differences))
        highest, reference = (self.scores[run].accuracy.value for run in (best, self.reference))
        signs = [difference.sign for run, difference in self._differences.items() if run != self.reference]
        above, below, unresolved = map(signs.count, (1, -1, 0))
        findings = [f"Only {self._called(best)} was scored on its test sets. Its accuracy is {highest:.1f}%."]
        if signs:
            findings = [
                f"{len(self._differences)} runs share their test sets and protocol. The highest "
                f"accuracy, {highest:.1f}%, is that of {self._called(best)}.",
                f"The reference, {self._called(self.reference)}, scores {reference:.1f}%. Other runs above "
                f"it: {above}; below it: {below}; not resolved: {unresolved}. The 95% intervals are "
                "paired over test crops. They leave out seed noise and the number of comparisons.",
            ]
        findings += self.reference.results.pooling_notes
        left_out = {
            "scored on other test sets or by another rule": len(self.scores) - len(self._differences),
            "older than those that `newest` asks for": self._older,
            f"unreadable ({', '.join(self.unreadable)})": len(self.unreadable),
        }
        if reasons := [f"{count} {reason}" for reason, count in left_out.items() if count]:
            findings.append(f"Runs left out: {'; '.join(reasons)}.")
        return findings

    def provenance(self) -> dict[str, pd.DataFrame]:
        def row(run: Run) -> dict[str, str]:
            versions = ", ".join(f"{name} {version}" for name, version in run.manifest["versions"].items())
            return {"hardware": run.manifest["hardware"], "versions": versions}

        return {"Hardware and versions": pd.DataFrame(map(row, self._differences)).drop_duplicates()}

    def _called(self, run: Run) -> str:
        return f"{run.name} ({self.describe(run)})"

    def _labels(self, runs: list[Run]) -> list[str]:
        """Where two would look alike once they are cut short, their names tell them apart."""
        short = [shorten(self.describe(run), LABEL) for run in runs]
        uses = Counter(short)
        return [
            shorten(f"{run.name}: {label}", LABEL)
            if uses[label] > 1 or run.name != run.folder.name
            else label
            for run, label in zip(runs, short, strict=True)
        ]


def _was_tested_on(run: Run, data: Data) -> bool:
    if run.simulated != data.simulated:  # asked first, since simulated words would have to be rendered
        return False
    return run.tested_on == {name: test.fingerprint for name, test in data.tests.items()}


def _is_readable(run: Run) -> bool:
    with suppress(*_DAMAGE):
        return bool(run.config and run.tested_on)
    return False


def _is_comparable(first: Run, second: Run) -> bool:
    with suppress(*_DAMAGE):
        return not obstacle(first, second)
    return False


def _nearest(runs: list[Run], config: Config) -> Run:
    """Of those whose readings open, which takes too long to try for all."""
    by_nearness = sorted(runs, key=lambda run: _distance(run, config))
    return next((run for run in by_nearness if _is_comparable(run, run)), by_nearness[0])


def _distance(run: Run, config: Config) -> tuple[bool, bool, int]:
    """A run of the same kind comes first, then one from the same start, then the fewest other settings."""
    theirs, wanted = run.config.effective_settings(), config.effective_settings()
    other_start = run.config.start_from != config.start_from
    differing = sum(value != wanted.get(name, value) for name, value in theirs.items())
    return run.config.consistency != config.consistency, other_start, differing
