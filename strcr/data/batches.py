"""Training batches. Each is a function of the seed and the step alone, so a run resumes exactly."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from strcr.charset import Charset
from strcr.data.cache import CachedSet
from strcr.data.crops import Crops, CropSet, Indices, Pixels
from strcr.data.parallel import ordered_map
from strcr.errors import StrcrError

PROBED = 1000  # crops of a streamed set that are checked before training


class Batch(NamedTuple):
    images: Pixels
    aspects: NDArray[np.float32]
    tokens: NDArray[np.int32]  # no columns for unlabeled crops
    skipped: Counter[str]  # of a streamed set, the crops that were met and replaced


class Pool:
    """The crops of a set that can be trained on. With a charset, they need a fitting label."""

    def __init__(
        self, crop_set: CropSet, role: str, charset: Charset | None, seed: int, share: float = 1
    ) -> None:
        self._set, self._charset = crop_set, charset
        self._seed = [seed, int(charset is None)]
        self.role = role
        # One order for every share, so that smaller shares are subsets of larger ones.
        order = np.random.default_rng([*self._seed, 0]).permutation(len(crop_set))
        if isinstance(crop_set, CachedSet):
            faults = _faults(crop_set, charset)
            self._refuse_if_mostly(faults, len(crop_set))
            self.skipped = Counter(faults.values())
            self._tokens = _encode(crop_set.labels, faults, charset)
            order = order[~np.isin(order, list(faults))]
        else:
            probe = crop_set.read(order[:PROBED])
            self._refuse_if_mostly(_faults(probe, charset), len(probe))
            self.skipped = Counter()
        self.members: Indices = order[: math.ceil(round(len(order) * share, 6))]

    def batches(self, size: int, first_step: int) -> Generator[Batch, None, None]:
        draws = self._draws(size, first_step)
        if not isinstance(cached := self._set, CachedSet):
            return ordered_map(functools.partial(_stream, self._set, self._charset), draws, parallel=True)
        return (
            Batch(cached.images[rows], cached.aspects[rows], self._tokens[rows], Counter())
            for rows, _ in draws
        )

    def _draws(self, size: int, first_step: int) -> Iterator[tuple[Indices, Indices]]:
        """Each step's crops, from shuffled passes over the set, and spares for any that prove unusable."""
        first_pass, offset = divmod(first_step * size, len(self.members))
        passes = (
            np.random.default_rng([*self._seed, 1, n]).permutation(self.members)
            for n in itertools.count(first_pass)
        )
        queue = next(passes)[offset:]
        for step in itertools.count(first_step):
            while len(queue) < size:
                queue = np.concatenate([queue, next(passes)])
            yield (
                queue[:size],
                np.random.default_rng([*self._seed, 2, step]).choice(self.members, 4 * size + 64),
            )
            queue = queue[size:]

    def _refuse_if_mostly(self, faults: dict[int, str], checked: int) -> None:
        if len(faults) > checked / 2:
            reasons = describe_skips(Counter(faults.values()))
            raise StrcrError(
                f"Most {self.role} crops cannot be trained on. Of {checked:,} checked: {reasons}."
            )


def describe_skips(skipped: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} × {reason}" for reason, count in Counter(skipped).most_common())


def _faults(crops: Crops | CachedSet, charset: Charset | None) -> dict[int, str]:
    objections = enumerate(map(charset.objection, crops.labels)) if charset else ()
    return {row: reason for row, reason in objections if reason} | crops.problems


def _encode(labels: list[str], faults: dict[int, str], charset: Charset | None) -> NDArray[np.int32]:
    if charset is None:
        return np.zeros((len(labels), 0), np.int32)
    return charset.encode(["" if row in faults else label for row, label in enumerate(labels)])


def _stream(crop_set: CropSet, charset: Charset | None, draw: tuple[Indices, Indices]) -> Batch:
    waiting, missing = np.concatenate(draw), len(draw[0])
    skipped: Counter[str] = Counter()
    parts = []
    while missing:
        if not len(waiting):
            raise StrcrError(f"Too few usable crops to fill a batch: {describe_skips(skipped)}.")
        crops, waiting = crop_set.read(waiting[:missing]), waiting[missing:]
        faults = _faults(crops, charset)
        skipped.update(faults.values())
        good = [row for row in range(len(crops)) if row not in faults]
        parts.append((crops.images[good], crops.aspects[good], _encode(crops.labels, faults, charset)[good]))
        missing -= len(good)
    images, aspects, tokens = map(np.concatenate, zip(*parts, strict=True))
    return Batch(images, aspects, tokens, skipped)
