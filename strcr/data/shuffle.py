"""A shuffled order that is computed, not stored, so that memory does not grow with a set."""

import numpy as np
from numpy.typing import NDArray

from strcr.data.crops import Indices

ROUNDS = 6


def shuffled(places: Indices, count: int, keys: Indices | int) -> Indices:
    """What stands at `places` in a permutation of range(count). Each key gives another permutation.

    A Feistel network permutes the numbers of a fixed bit length; those past `count` go through it again.
    """
    half = np.uint64(max(((count - 1).bit_length() + 1) // 2, 2))
    mask = (np.uint64(1) << half) - np.uint64(1)
    salts = _mix(np.broadcast_to(keys, places.shape).astype(np.uint64))
    numbers, rows = places.astype(np.uint64), np.arange(len(places))
    while len(rows):
        left, right, salt = numbers[rows] >> half, numbers[rows] & mask, salts[rows]
        for turn in range(ROUNDS):
            left, right = right, left ^ (_mix(right + salt + np.uint64(turn << 40)) & mask)
        numbers[rows] = (left << half) | right
        rows = rows[numbers[rows] >= count]
    return numbers.astype(np.int64)


def _mix(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The finaliser of SplitMix64: every bit of a number affects every bit of its hash."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers = (numbers ^ (numbers >> np.uint64(shift))) * np.uint64(factor)
    return numbers ^ (numbers >> np.uint64(31))
