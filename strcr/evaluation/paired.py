"""Two models on the same test crops."""

from collections.abc import Sequence

import numpy as np

from strcr.data.folder import POOLED
from strcr.evaluation.scoring import Results
from strcr.evaluation.statistics import Estimate, paired_difference


def accuracy_gain(before: Sequence[Results], after: Sequence[Results], test_set: str = POOLED) -> Estimate:
    """After minus before, in points, paired by crop. Each side has the results of one seed or of several."""
    old, new = (
        np.mean([[outcome.correct for outcome in seed.by_set[test_set]] for seed in side], axis=0)
        for side in (before, after)
    )
    return paired_difference(new, old).percent()
