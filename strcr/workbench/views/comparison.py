"""Two runs on the same test crops: what one fixed and what it broke (Figure 4)."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from strcr.data.folder import POOLED, Data
from strcr.errors import StrcrError
from strcr.evaluation.paired import accuracy_gain
from strcr.evaluation.scoring import Outcome
from strcr.evaluation.statistics import Estimate
from strcr.training.run import Run
from strcr.workbench.style import WRONG
from strcr.workbench.tables import score_columns
from strcr.workbench.views.gallery import gallery
from strcr.workbench.views.samples import pick
from strcr.workbench.views.tiles import Line, Section, Span, Tile, marked, note, shorten

FIXED, BROKEN, BOTH_WRONG, BOTH_RIGHT = "fixed", "newly broken", "wrong in both", "right in both"
_CHANGES = {(False, True): FIXED, (True, False): BROKEN, (False, False): BOTH_WRONG, (True, True): BOTH_RIGHT}
_VERDICTS = {1: "is more accurate than", -1: "is less accurate than", 0: "cannot be told apart from"}


class Pair(NamedTuple):
    before: Outcome
    after: Outcome
    change: str


def obstacle(first: Run, second: Run) -> str | None:
    """Why two runs cannot be compared crop by crop, if they cannot."""
    if first.tested_on != second.tested_on:
        return "they were scored on different test sets"
    if first.results.protocol != second.results.protocol:
        return "they were scored under different protocols"
    if first.results.repeated != second.results.repeated:
        earlier = min(first, second, key=lambda run: run.results.repeated)
        return (
            f"{earlier.folder.name} pooled some crops twice; delete its results.json and train to rescore it"
        )
    return None


class Comparison:
    def __init__(self, runs: Mapping[str, Run], data: Data) -> None:
        """Two named runs: before, then after."""
        self.names, (before, after) = list(runs), runs.values()
        if reason := obstacle(before, after):
            raise StrcrError(f"Cannot compare {before.folder.name} with {after.folder.name}: {reason}.")
        self.protocol, self._tests = after.results.protocol, data.tests
        self._size = after.config.image_size
        self.has_images = after.tested_on == {name: test.fingerprint for name, test in data.tests.items()}
        self._before, self._after = before.results, after.results
        self.by_set = {
            name: [
                Pair(old, new, _CHANGES[old.correct, new.correct])
                for old, new in zip(outcomes, after.results.by_set[name], strict=True)
            ]
            for name, outcomes in before.results.by_set.items()
        }
        self.pairs = self.by_set[POOLED]
        self.difference = self._gain(POOLED)

    def _gain(self, test_set: str) -> Estimate:
        return accuracy_gain([self._before], [self._after], test_set)

    def having(self, change: str) -> list[Pair]:
        return [pair for pair in self.pairs if pair.change == change]

    def table(self) -> pd.DataFrame:
        """For each set, a row for the first run, and one for the second with what it changed."""
        rows: list[dict[str, object]] = []
        scores = ([*results.sets, results.pooled] for results in (self._before, self._after))
        for (test_set, pairs), *both in zip(self.by_set.items(), *scores, strict=True):
            for name, score in zip(self.names, both, strict=True):
                rows.append({"set": test_set, "crops": score.n, "run": name, **score_columns(score)})
            rows[-1] |= {change: sum(pair.change == change for pair in pairs) for change in (FIXED, BROKEN)}
            rows[-1]["difference [95% interval]"] = self._gain(test_set).as_difference
        return pd.DataFrame(rows).astype({FIXED: "Int64", BROKEN: "Int64"})

    def tiles(self, pairs: Sequence[Pair]) -> list[Tile]:
        """Under each crop: its label, the reading before and the reading after."""
        if not self.has_images:
            raise StrcrError("These runs were scored on other test sets than those of this data folder.")
        tiles = []
        for before, after, _ in pairs:
            image = self._tests[after.set].read(np.array([after.crop]), self._size).images[0]
            tiles.append(Tile(image, [note(after.label), self._reading(before), self._reading(after)]))
        return tiles

    def _reading(self, outcome: Outcome) -> Line:
        if outcome.problem:
            return [Span(shorten(outcome.problem), WRONG)]
        return marked(outcome.label, outcome.text, self.protocol)

    def section(self, change: str, count: int, seed: int) -> Section:
        pairs = self.having(change)
        heading = f"{change.capitalize()}: {min(count, len(pairs))} of {len(pairs):,} crops, drawn at random"
        return Section(heading, self.tiles(pick(pairs, count, seed)))

    def examples(self, change: str, seed: int, count: int = 24) -> Figure:
        return gallery([self.section(change, count, seed)])

    def findings(self) -> list[str]:
        verdict = _VERDICTS[self.difference.sign]
        return [
            f"On {len(self.pairs):,} test crops the {self.names[1]} run {verdict} the {self.names[0]} run. "
            f"It fixes {len(self.having(FIXED)):,} crops and newly breaks {len(self.having(BROKEN)):,}, a "
            f"difference of {self.difference.as_difference} points. The 95% interval is paired over "
            "crops, and leaves out seed noise.",
            *self._after.pooling_notes,
        ]
