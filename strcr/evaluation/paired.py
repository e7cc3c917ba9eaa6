"""Two models on the same test crops."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from strcr.data.folder import POOLED
from strcr.evaluation.scoring import Outcome, Results
from strcr.evaluation.statistics import Estimate, paired_difference

FIXED, BROKEN, BOTH_WRONG, BOTH_RIGHT = "fixed", "newly broken", "wrong in both", "right in both"
_CHANGES = {(False, True): FIXED, (True, False): BROKEN, (False, False): BOTH_WRONG, (True, True): BOTH_RIGHT}


class Pair(NamedTuple):
    before: Outcome
    after: Outcome
    change: str


def pairs_by_set(before: Results, after: Results) -> dict[str, list[Pair]]:
    """Of each set and, last, those that are pooled."""
    return {
        name: [
            Pair(old, new, _CHANGES[old.correct, new.correct])
            for old, new in zip(outcomes, after.by_set[name], strict=True)
        ]
        for name, outcomes in before.by_set.items()
    }


def accuracy_gain(before: Sequence[Results], after: Sequence[Results], test_set: str = POOLED) -> Estimate:
    """After minus before, in points, paired by crop. Each side has the results of one seed or of several."""
    old, new = (
        np.mean([[outcome.correct for outcome in seed.by_set[test_set]] for seed in side], axis=0)
        for side in (before, after)
    )
    return paired_difference(new, old).percent()
