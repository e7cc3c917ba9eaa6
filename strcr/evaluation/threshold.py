"""The confidence above which readings can be accepted unchecked."""

import math
from collections.abc import Sequence
from decimal import ROUND_FLOOR, Decimal
from typing import Any, NamedTuple

from strcr.evaluation.scoring import Outcome
from strcr.evaluation.statistics import Estimate, Z, proportion

PRECISION = 99  # percent
# With fewer, Wilson's interval reaches below that precision even if every reading is right.
FEWEST_CROPS = math.ceil(Z**2 * PRECISION / (100 - PRECISION))


class Threshold(NamedTuple):
    confidence: float  # a reading is kept at this or more
    kept: int
    share: float  # percent of all crops
    precision: Estimate  # percent of the kept ones that are right

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"precision": self.precision.value, "precision_interval": self.precision[1:]}


def has_confidences(outcomes: Sequence[Outcome]) -> bool:
    return any(not (each.problem or math.isnan(each.confidence)) for each in outcomes)


def lowest_threshold(outcomes: Sequence[Outcome]) -> Threshold | None:
    """The one that keeps the most crops at `PRECISION`. None keeps a reading that has a problem."""
    usable = (each for each in outcomes if not (each.problem or math.isnan(each.confidence)))
    ranked = sorted(usable, key=lambda each: -each.confidence)
    confidences = [*(each.confidence for each in ranked), -math.inf]
    best, right = None, 0
    for kept, outcome in enumerate(ranked, 1):
        right += outcome.correct
        if 100 * right >= PRECISION * kept and confidences[kept] < outcome.confidence:  # ties stay together
            best = kept, right
    if best is None:
        return None
    kept, right = best
    confidence = _rounded_down(confidences[kept - 1], above=confidences[kept])
    return Threshold(confidence, kept, 100 * kept / len(outcomes), proportion(right, kept).percent())


def _rounded_down(value: float, above: float) -> float:
    """To as few decimals as keep the same crops, so that the printed threshold is the measured one."""
    for decimals in range(2, 10):
        if (rounded := float(Decimal(str(value)).quantize(Decimal(10) ** -decimals, ROUND_FLOOR))) > above:
            return rounded
    return value
