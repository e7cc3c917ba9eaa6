"""The workspace's scored runs beside a reference run."""

import pandas as pd
from matplotlib.figure import Figure

from strcr.data.folder import Data
from strcr.errors import StrcrError
from strcr.evaluation.paired import accuracy_gain
from strcr.evaluation.scoring import Score
from strcr.training.run import Run, scored_runs
from strcr.workbench.style import method_name, new_figure
from strcr.workbench.tables import score_columns
from strcr.workbench.views.comparison import obstacle
from strcr.workbench.views.forest import forest_plot
from strcr.workbench.views.tiles import shorten


def differing_settings(first: Run, second: Run) -> dict[str, tuple[object, object]]:
    """Among the settings that affect both runs."""
    return _differing(first.config.effective_settings(), second.config.effective_settings())


def differing_data(first: Run, second: Run) -> dict[str, tuple[object, object]]:
    """The fingerprints that differ, among the sets that both runs trained on."""
    differing = _differing(first.manifest["data"], second.manifest["data"])
    return {f"{role} data": fingerprints for role, fingerprints in differing.items()}


def _differing(ours: dict[str, object], theirs: dict[str, object]) -> dict[str, tuple[object, object]]:
    return {name: (value, theirs[name]) for name, value in ours.items() if theirs.get(name, value) != value}


class RunList:
    """The twins, and the `newest` other runs. Differences are from the supervised twin."""

    def __init__(self, supervised: Run, consistency: Run, data: Data, newest: int) -> None:
        self.reference, self._consistency, self.data = supervised, consistency, data
        self.scores: dict[Run, Score] = {}
        self.unreadable: list[str] = []
        others = [run for run in scored_runs() if run not in (supervised, consistency)]
        self._older = len(others[newest:])
        for run in (supervised, consistency, *others[:newest]):
            try:
                _, self.scores[run] = run.config, run.results.pooled
            except (StrcrError, OSError, ValueError):  # one damaged folder should not hide the rest
                self.unreadable.append(run.folder.name)
        ranked = sorted(self.scores, key=lambda run: -self.scores[run].accuracy.value)
        self._differences = {
            run: accuracy_gain([supervised.results], [run.results])
            for run in ranked
            if not obstacle(supervised, run)
        }

    def describe(self, run: Run) -> str:
        """The kind of run, and what sets it apart from the twin of its kind."""
        twin = self._consistency if run.config.consistency else self.reference
        settings = [f"{name}={value}" for name, (_, value) in differing_settings(twin, run).items()]
        data = [f"other {name}" for name in differing_data(twin, run)]
        return shorten(", ".join([method_name(run.config), *settings, *data]), 70)

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "run": self.describe(run),
                "folder": run.folder.name,
                **score_columns(self.scores[run]),
                "difference [95% interval]": "reference" if run == self.reference else gain.as_difference,
            }
            for run, gain in self._differences.items()
        )

    def figure(self) -> Figure:
        runs = {run: difference for run, difference in self._differences.items() if run != self.reference}
        figure = new_figure(0.9 + 0.26 * len(runs), 7.5)
        axes = figure.subplots()
        forest_plot(axes, list(map(self.describe, runs)), [run.config for run in runs], list(runs.values()))
        axes.axvline(0, color="0.3", linewidth=0.7, linestyle="--")
        axes.set(xlabel="accuracy minus the supervised twin's (points)")
        return figure

    def findings(self) -> list[str]:
        best = next(iter(self._differences))
        highest, twin = (self.scores[run].accuracy.value for run in (best, self.reference))
        signs = [difference.sign for run, difference in self._differences.items() if run != self.reference]
        above, below, unresolved = map(signs.count, (1, -1, 0))
        findings = [
            f"{len(self._differences)} runs share this notebook's test sets and protocol. The highest "
            f"accuracy, {highest:.1f}%, is that of {best.folder.name} ({self.describe(best)}).",
            f"The supervised twin scores {twin:.1f}%. Other runs above it: "
            f"{above}; below it: {below}; not resolved: {unresolved}. The 95% intervals are "
            "paired over test crops. They leave out seed noise and the number of comparisons.",
            *self.reference.results.pooling_notes,
        ]
        left_out = {
            "scored on other test sets or by another rule": len(self.scores) - len(self._differences),
            "older than those that `newest` asks for": self._older,
            f"unreadable ({', '.join(self.unreadable)})": len(self.unreadable),
        }
        if reasons := [f"{count} {reason}" for reason, count in left_out.items() if count]:
            findings.append(f"Runs left out: {'; '.join(reasons)}.")
        return findings
