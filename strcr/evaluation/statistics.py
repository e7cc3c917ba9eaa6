"""95% intervals over test crops."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Z = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def percent(self) -> "Estimate":
        return Estimate(*(100 * number for number in self))

    @property
    def sign(self) -> int:
        """1 if the whole interval is above zero, -1 if it is below, and 0 if that is not resolved."""
        return int(self.low > 0) - int(self.high < 0)

    @property
    def interval(self) -> str:
        return f"[{self.low:z.1f}, {self.high:z.1f}]"

    @property
    def as_difference(self) -> str:
        return f"{self.value:+z.1f} {self.interval}"

    @property
    def as_points(self) -> str:
        return f"{self.value:+.1f} points (95% interval {self.low:+.1f} to {self.high:+.1f})"


def proportion(hits: float, count: float) -> Estimate:
    """With Wilson's interval, which holds near 0 and 1 too."""
    centre = (hits + Z**2 / 2) / (count + Z**2)
    margin = Z * math.sqrt(hits * (count - hits) / count + Z**2 / 4) / (count + Z**2)
    share = hits / count
    return Estimate(share, min(max(centre - margin, 0), share), max(min(centre + margin, 1), share))


def bounded_mean(values: ArrayLike) -> Estimate:
    """The mean of values between 0 and 1, with a normal interval."""
    numbers = np.asarray(values, np.float64)
    mean = float(numbers.mean())
    margin = Z * float(numbers.std(ddof=1)) / math.sqrt(len(numbers)) if len(numbers) > 1 else math.inf
    return Estimate(mean, max(mean - margin, 0), min(mean + margin, 1))


def mean_and_range(values: Sequence[float]) -> Estimate:
    return Estimate(fmean(values), min(values), max(values))


def unpaired_difference(first: Estimate, second: Estimate) -> Estimate:
    """First minus second, with Newcombe's interval, which is built from those of the two proportions."""
    gap = first.value - second.value
    below = math.hypot(first.value - first.low, second.high - second.value)
    return Estimate(gap, gap - below, gap + math.hypot(first.high - first.value, second.value - second.low))


def paired_difference(first: ArrayLike, second: ArrayLike) -> Estimate:
    """First minus second in accuracy on the same crops.

    The interval is Agresti and Min's: half a crop is added to each cell of the 2 x 2 table, so that two
    models which never disagree on a few crops do not get an interval of no width.
    """
    differences = np.asarray(first, np.float64) - np.asarray(second, np.float64)
    count = len(differences) + 2
    centre = float(differences.sum()) / count
    margin = Z * math.sqrt(((float(np.square(differences).sum()) + 1) / count - centre**2) / count)
    return Estimate(float(differences.mean()), max(centre - margin, -1), min(centre + margin, 1))
