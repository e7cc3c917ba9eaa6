"""Copies of test crops in other sets. They are known by their decoded pixels, whatever holds them."""

import functools
import hashlib
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from strcr.config import PAPER_SIZE, Size
from strcr.data.cache import CachedSet
from strcr.data.crops import Crops, CropSet, Indices, Pixels, chunks, evenly_spaced
from strcr.data.file_hashes import noted
from strcr.data.parallel import PARALLEL_FROM
from strcr.data.stored_set import StoredSet
from strcr.errors import StrcrError
from strcr.progress import progress_bar
from strcr.storage import digest

COPY = "copy of a test crop"
SEARCH_FORMAT = 1  # part of the key of each search's note
SEARCHED = 8192  # crops of a streamed set that are compared before training
BLANK = 4  # levels; crops whose colours vary no more can be equal by chance


class LeakGuard:
    """Keeps the crops of the test sets out of training and validation."""

    def __init__(self, tests: Mapping[str, CropSet], size: Size) -> None:
        self._tests, self._size = tests, size

    def for_training(self, crops: CropSet, path: Path, sampled: Collection[str] = ()) -> CropSet:
        """Copies become problems, which a pool skips and counts. `sampled` tests were drawn from `crops`."""
        copies = self._copies(crops, path, isinstance(crops, CachedSet), sampled)
        fingerprint = _without(crops, copies)
        if isinstance(crops, CachedSet):
            crops.problems |= dict.fromkeys(copies, COPY)
            crops.fingerprint = fingerprint
            return crops
        return ScreenedSet(crops, frozenset[bytes]().union(*self._hashes.values()), self._size, fingerprint)

    def for_validation(self, crops: CropSet, path: Path) -> CropSet:
        """Copies are taken out, since a crop with a problem would count as misread."""
        copies = self._copies(crops, path, exhaustive=True)
        return (
            Subset(crops, np.delete(np.arange(len(crops)), copies), _without(crops, copies))
            if copies
            else crops
        )

    @functools.cached_property
    def _hashes(self) -> dict[str, set[bytes]]:
        """Of each test set's crops, less the blank ones. An unreadable crop is blank."""
        hashes: dict[str, set[bytes]] = {name: set() for name in self._tests}
        with progress_bar("reading test crops", sum(map(len, self._tests.values())), "crop") as bar:
            for name, test in self._tests.items():
                for crops in chunks(test, self._size, parallel=len(test) >= PARALLEL_FROM):
                    hashes[name].update(pixel_hash(image) for image in crops.images if not _is_blank(image))
                    bar.update(len(crops))
        return hashes

    def _copies(
        self, crops: CropSet, path: Path, exhaustive: bool, sampled: Collection[str] = ()
    ) -> list[int]:
        """Their indices. Raises if they are most of a test set that is not `sampled`, or most of `crops`."""
        tests = {name: test.fingerprint for name, test in self._tests.items()}
        stamps = crops.stamps if isinstance(crops, StoredSet) else []
        key = digest([SEARCH_FORMAT, tests, self._size, crops.fingerprint, stamps, exhaustive])
        found = noted(key, lambda: self._search(crops, exhaustive))
        for name, (shared, distinct) in found["tests"].items():
            if shared > distinct / 2 and name not in sampled:
                raise StrcrError(
                    f"{path} holds the test set {name}, whose score it would spoil: "
                    f"{shared:,} of its {distinct:,} distinct crops are there. Remove them."
                )
        if len(found["copies"]) > len(crops) / 2:
            names = ", ".join(name for name, (shared, _) in found["tests"].items() if shared)
            raise StrcrError(
                f"{path} holds the test set {names} in part, whose score it would spoil: "
                f"{len(found['copies']):,} of the {len(crops):,} crops there are copies. Remove them."
            )
        return list(found["copies"])

    def _search(self, crops: CropSet, exhaustive: bool) -> dict[str, Any]:
        if exhaustive or len(crops) <= SEARCHED:
            copies = self._among(crops, np.arange(len(crops)))
        else:
            copies = self._among(crops, evenly_spaced(len(crops), SEARCHED))
            # A whole test set lies in one stretch, so its crops are the neighbours of those that were found.
            gap = math.ceil(len(crops) / SEARCHED)
            followed = list(copies)[: 8 + sum(map(len, self._tests.values())) // gap]
            near = np.unique(np.array(followed, np.int64)[:, None] + np.arange(-gap, gap + 1))
            copies |= self._among(crops, near[(near >= 0) & (near < len(crops))])
        seen = set(copies.values())
        tests = {name: [len(hashes & seen), len(hashes)] for name, hashes in self._hashes.items()}
        return {"copies": sorted(copies), "tests": tests}

    def _among(self, crops: CropSet, indices: Indices) -> dict[int, bytes]:
        known = set[bytes]().union(*self._hashes.values())
        parallel = len(indices) >= PARALLEL_FROM and not isinstance(crops, CachedSet)
        copies, done = {}, 0
        with progress_bar("seeking copies of test crops", len(indices), "crop") as bar:
            for piece in chunks(Subset(crops, indices, ""), self._size, parallel):
                for row, hashed in enumerate(map(pixel_hash, piece.images), done):
                    if hashed in known:
                        copies[int(indices[row])] = hashed
                done += len(piece)
                bar.update(len(piece))
        return copies


@dataclass(frozen=True, eq=False)
class ScreenedSet:
    """A streamed set whose copies of test crops are found as they are read."""

    source: CropSet
    test_hashes: frozenset[bytes]
    size: Size  # at which the test crops were hashed
    fingerprint: str

    def __len__(self) -> int:
        return len(self.source)

    def read(self, indices: Indices, size: Size = PAPER_SIZE) -> Crops:
        crops = self.source.read(indices, size)
        compared = crops if size == self.size else self.source.read(indices, self.size)
        copies = {
            row: COPY for row, image in enumerate(compared.images) if pixel_hash(image) in self.test_hashes
        }
        return replace(crops, problems=crops.problems | copies)


@dataclass(frozen=True, eq=False)
class Subset:
    source: CropSet
    kept: Indices
    fingerprint: str

    def __len__(self) -> int:
        return len(self.kept)

    def read(self, indices: Indices, size: Size = PAPER_SIZE) -> Crops:
        return self.source.read(self.kept[indices], size)


def left_out(validation: CropSet | None) -> dict[str, dict[str, int]]:
    """The copies that were taken out of a validation set, as a run's summary counts them."""
    if not isinstance(validation, Subset):
        return {}
    return {"validation": {COPY: len(validation.source) - len(validation)}}


def _without(crops: CropSet, copies: list[int]) -> str:
    """The fingerprint of what is left."""
    return digest([crops.fingerprint, copies]) if copies else crops.fingerprint


def pixel_hash(image: Pixels) -> bytes:
    return hashlib.sha256(image.tobytes()).digest()[:16]


def _is_blank(image: Pixels) -> bool:
    return all(np.ptp(image[..., channel]) <= BLANK for channel in range(3))
