"""95% intervals over test crops, and over seeds."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Z = NormalDist().inv_cdf(0.975)
MOST_DIGITS = 6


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

    def interval_against(self, *marks: float) -> str:
        """With the digits that it takes to see on which side of each mark both ends lie."""
        digits = self._digits(*marks)
        return f"[{self.low:z.{digits}f}, {self.high:z.{digits}f}]"

    @property
    def as_difference(self) -> str:
        return f"{self.value:+z.{self._digits(0)}f} {self.interval_against(0)}"

    @property
    def as_points(self) -> str:
        value, low, high = (f"{number:+z.{self._digits(0)}f}" for number in self)
        return f"{value} points (95% interval {low} to {high})"

    def _digits(self, *marks: float) -> int:
        pairs = [(end, mark) for end in (self.low, self.high) for mark in marks]
        for digits in range(1, MOST_DIGITS):
            if all(np.sign(round(end, digits) - mark) == np.sign(end - mark) for end, mark in pairs):
                return digits
        return MOST_DIGITS

    def widened(self, margin: float) -> "Estimate":
        """By an independent source of error, whose own 95% interval is ± `margin`."""
        below, above = (math.hypot(end - self.value, margin) for end in (self.low, self.high))
        return Estimate(self.value, self.value - below, self.value + above)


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


def margin_of_mean(values: Sequence[float]) -> float:
    """Half of Student's 95% interval for the mean of two or more values."""
    return student_quantile(len(values) - 1) * stdev(values) / math.sqrt(len(values))


def student_quantile(freedom: int) -> float:
    """The 97.5% point of Student's t. As t = √freedom tan(angle), the density is a power of the cosine."""
    angles = np.linspace(0, math.pi / 2, 4001)
    mass = np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(0.95 * mass[-1], mass, angles[1:]))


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
