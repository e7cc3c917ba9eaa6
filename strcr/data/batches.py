"""Training batches. Each is a function of the seed and the step alone, so a run resumes exactly."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from strcr.charset import Charset
from strcr.config import PAPER_SIZE, Size
from strcr.data.cache import CachedSet
from strcr.data.crops import Crops, CropSet, Indices, Pixels
from strcr.data.parallel import ordered_map
from strcr.data.rendered import RenderedSet
from strcr.data.shuffle import shuffled
from strcr.errors import StrcrError

if TYPE_CHECKING:
    from torch import Tensor

PLANNED = 32  # steps whose crops are drawn at once
PROBED = 1000  # crops of a streamed set that are checked before training


class Batch(NamedTuple):
    images: "Pixels | Tensor"
    aspects: NDArray[np.float32]
    tokens: NDArray[np.int32]  # no columns for unlabeled crops
    skipped: Counter[str]  # of a streamed set, the crops that were met and replaced


class Pool:
    """The crops of a set that can be trained on. With a charset, they need a fitting label."""

    def __init__(
        self,
        crops: CropSet,
        role: str,
        charset: Charset | None,
        seed: int,
        share: float = 1,
        size: Size = PAPER_SIZE,
    ) -> None:
        self.crops, self.role, self._charset, self._size = crops, role, charset, size
        self._key = (2 * seed + (charset is None)) << 29  # plus 0 for the members, and 1 + n for pass n
        self._is_rendered = isinstance(crops.source if isinstance(crops, CachedSet) else crops, RenderedSet)
        self._usable: Indices | None = None
        self.skipped: Counter[str] = Counter()
        if isinstance(crops, CachedSet):
            faults = self._faults(crops)
            self._refuse_if_mostly(faults, len(crops))
            self.skipped.update(faults.values())
            self._tokens = self._encode(crops.labels, faults)
            self._usable = np.delete(np.arange(len(crops)), list(faults))
        else:
            probe = crops.read(self._members(np.arange(min(PROBED, len(crops)))), size)
            self._refuse_if_mostly(self._faults(probe), len(probe))
        self.count = max(math.ceil(round((len(crops) - self.skipped.total()) * share, 6)), 1)

    def batches(
        self,
        size: int,
        first_step: int,
        shard: slice = slice(None),
        gather: "Callable[[Indices], Pixels | Tensor] | None" = None,
    ) -> Generator[Batch, None, None]:
        """A `shard` of each batch of `size`. `gather` fetches the images of a cached set from elsewhere."""
        draws = (rows[shard] for rows in self._draws(size, first_step))
        if not isinstance(cached := self.crops, CachedSet):
            return ordered_map(self._stream, draws, parallel=True)
        gather = gather or cached.images.__getitem__
        return (Batch(gather(rows), cached.aspects[rows], self._tokens[rows], Counter()) for rows in draws)

    def _members(self, places: Indices) -> Indices:
        """One order for every share, so that smaller shares are subsets of larger ones."""
        rows = shuffled(places, len(self.crops) - self.skipped.total(), self._key)
        return rows if self._usable is None else self._usable[rows]

    def _draws(self, size: int, first_step: int) -> Iterator[Indices]:
        """Each step's crops, from shuffled passes over the members."""
        for step in itertools.count(first_step, PLANNED):
            passes, places = np.divmod(np.arange(step * size, (step + PLANNED) * size), self.count)
            yield from self._members(shuffled(places, self.count, self._key + 1 + passes)).reshape(-1, size)

    def _stream(self, rows: Indices) -> Batch:
        """Decode a batch, with other members in the place of any that prove unusable."""
        missing, skipped, parts = len(rows), Counter[str](), []
        patience, spares = 4 * len(rows) + 64, np.random.default_rng(rows)
        while True:
            crops = self.crops.read(rows, self._size)
            faults = self._faults(crops)
            skipped.update(faults.values())
            good = np.delete(np.arange(len(crops)), list(faults))
            tokens = self._encode(crops.labels, faults)
            parts.append((crops.images[good], crops.aspects[good], tokens[good]))
            if not (missing := missing - len(good)):
                images, aspects, tokens = map(np.concatenate, zip(*parts, strict=True))
                return Batch(images, aspects, tokens, skipped)
            if skipped.total() > patience:
                raise StrcrError(f"Too few usable crops to fill a batch: {describe_skips(skipped)}.")
            rows = self._members(spares.integers(self.count, size=missing))

    def _faults(self, crops: Crops | CachedSet) -> dict[int, str]:
        objections = enumerate(map(self._charset.objection, crops.labels)) if self._charset else ()
        # A stored crop's empty label is a missing one, but a rendered blank is meant.
        faults = {row: why for row, why in objections if why and (crops.labels[row] or not self._is_rendered)}
        return faults | crops.problems

    def _encode(self, labels: list[str], faults: dict[int, str]) -> NDArray[np.int32]:
        if self._charset is None:
            return np.zeros((len(labels), 0), np.int32)
        return self._charset.encode(["" if row in faults else label for row, label in enumerate(labels)])

    def _refuse_if_mostly(self, faults: dict[int, str], checked: int) -> None:
        if len(faults) > checked / 2:
            reasons = describe_skips(Counter(faults.values()))
            raise StrcrError(
                f"Most {self.role} crops cannot be trained on. Of {checked:,} checked: {reasons}."
            )


def describe_skips(skipped: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} × {reason}" for reason, count in Counter(skipped).most_common())
