"""Two runs on the same test crops: what one fixed and what it broke (Figure 4)."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from strcr.config import Config
from strcr.data.crops import CropSet
from strcr.data.folder import POOLED, Data
from strcr.data.images import open_image
from strcr.errors import StrcrError
from strcr.evaluation.paired import BROKEN, FIXED, Pair
from strcr.evaluation.scoring import Outcome
from strcr.evaluation.verdict import Side, Verdict
from strcr.portable.preparing import open_crop
from strcr.training.run import Run
from strcr.workbench.style import WRONG
from strcr.workbench.tables import score_columns
from strcr.workbench.views.gallery import gallery
from strcr.workbench.views.samples import pick
from strcr.workbench.views.tiles import Line, Section, Span, Tile, framed, marked, note, shorten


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


class ChangedCrops:
    """The crops behind a verdict. `tests` is None if they are no longer at hand."""

    def __init__(self, verdict: Verdict, tests: Mapping[str, CropSet] | None, config: Config) -> None:
        self.verdict, self.protocol, self._tests, self._config = verdict, verdict.protocol, tests, config

    def tiles(self, pairs: Sequence[Pair]) -> list[Tile]:
        """Under each crop: its label, the reading before and the reading after."""
        if self._tests is None:
            raise StrcrError("These runs were scored on other test sets than those of this data folder.")
        tiles, keep_shape = [], self._config.keep_shape
        for before, after, _ in pairs:
            crop = self._tests[after.set].read(np.array([after.crop]), self._config.image_size)
            has_own_shape = keep_shape and crop.sources and not crop.problems
            image = np.asarray(open_crop(crop.sources[0], open_image)) if has_own_shape else crop.images[0]
            tiles.append(Tile(image, [note(after.label), self._reading(before), self._reading(after)]))
        return framed(tiles) if keep_shape else tiles

    def _reading(self, outcome: Outcome) -> Line:
        if outcome.problem:
            return [Span(shorten(outcome.problem), WRONG)]
        return marked(outcome.label, outcome.text, self.protocol)

    def section(self, change: str, count: int, seed: int) -> Section:
        pairs = self.verdict.having(change)
        heading = f"{change.capitalize()}: {min(count, len(pairs))} of {len(pairs):,} crops, drawn at random"
        return Section(heading, self.tiles(pick(pairs, count, seed)))

    def examples(self, change: str, seed: int, count: int = 24) -> Figure:
        return gallery([self.section(change, count, seed)])


class Comparison(ChangedCrops):
    def __init__(self, runs: Mapping[str, Run], data: Data) -> None:
        """Two named runs: before, then after."""
        self.names, (before, after) = list(runs), runs.values()
        if reason := obstacle(before, after):
            raise StrcrError(f"Cannot compare {before.folder.name} with {after.folder.name}: {reason}.")
        self.has_images = after.tested_on == {name: test.fingerprint for name, test in data.tests.items()}
        verdict = Verdict([Side(f"the {name} run", run.results) for name, run in runs.items()])
        super().__init__(verdict, data.tests if self.has_images else None, after.config)
        self.by_set, self.pairs, self.difference = verdict.by_set, verdict.by_set[POOLED], verdict.gain()

    def table(self) -> pd.DataFrame:
        """For each set, a row for the first run, and one for the second with what it changed."""
        rows: list[dict[str, object]] = []
        scores = ([*side.results.sets, side.results.pooled] for side in self.verdict.sides)
        for test_set, *both in zip(self.by_set, *scores, strict=True):
            for name, score in zip(self.names, both, strict=True):
                rows.append({"set": test_set, "crops": score.n, "run": name, **score_columns(score)})
            rows[-1] |= {change: len(self.verdict.having(change, test_set)) for change in (FIXED, BROKEN)}
            rows[-1]["difference [95% interval]"] = self.verdict.gain(test_set).as_difference
        return pd.DataFrame(rows).astype({FIXED: "Int64", BROKEN: "Int64"})

    def findings(self) -> list[str]:
        return [
            f"{self.verdict.conclusion()} The interval is paired over crops, and leaves out seed noise.",
            *self.verdict.after.results.pooling_notes,
        ]
