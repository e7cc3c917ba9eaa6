"""The crops that a view shows: a bounded, seeded sample, however large the set."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, TypeVar

import numpy as np
from pydantic import Field

from strcr.config import PAPER_SIZE, Size
from strcr.data.crops import Crops, CropSet, Pixels, decode_all
from strcr.data.folder import Data
from strcr.data.shaped_batches import NARROWEST, WIDEST
from strcr.errors import StrcrError
from strcr.storage import located

Item = TypeVar("Item")
SampleSize = Annotated[int, Field(ge=20, le=50_000)]


@dataclass(frozen=True)
class Sample(Crops):
    """For views that have no model to ask for `Recognizer.pixels`."""

    keep_shape: bool = False

    @cached_property
    def shown(self) -> list[Pixels]:
        """Each crop at the size at which training takes it."""
        if not self.keep_shape:
            return list(self.images)
        height = self.images.shape[1]
        widths = np.rint(height * self.aspects.clip(NARROWEST, WIDEST)).astype(int).tolist()
        return [
            decode_all([source], [""], (height, width)).images[0]
            for source, width in zip(self.sources, widths, strict=True)
        ]


def pick(items: Sequence[Item], count: int, seed: int) -> list[Item]:
    """Up to `count` of the items, in random order."""
    chosen = np.random.default_rng(seed).choice(len(items), min(count, len(items)), replace=False)
    return [items[index] for index in chosen]


def sample(
    crop_set: CropSet, count: int, seed: int, size: Size = PAPER_SIZE, keep_shape: bool = False
) -> Sample:
    """Up to `count` crops in random order, less those that have no usable image."""
    crops = crop_set.read(np.array(pick(range(len(crop_set)), count, seed), np.int64), size)
    rows = [row for row in range(len(crops)) if row not in crops.problems]
    if not rows:
        raise StrcrError(f"None of {len(crops):,} sampled crops has a usable image: {crops.problems[0]}.")
    labels, sources = (
        [crops.labels[row] for row in rows],
        crops.sources and [crops.sources[row] for row in rows],
    )
    return Sample(crops.images[rows], crops.aspects[rows], labels, {}, sources=sources, keep_shape=keep_shape)


def examples(data: Data, seed: int, count: int = 64, size: Size = PAPER_SIZE) -> Sample:
    """Validation crops, or else test crops, or else unlabeled ones."""
    crop_set = data.validation or next(iter(data.tests.values()), None) or data.unlabeled
    return sample(crop_set, count, seed, size, data.keep_shape)


def open_image(path: str | Path | None, size: Size = PAPER_SIZE, keep_shape: bool = False) -> Sample | None:
    """The crop that a notebook's `image` parameter names, if it names one."""
    if path in (None, ""):
        return None
    file = located(str(path))
    crops = decode_all([file], [""], size)
    if crops.problems:
        raise StrcrError(f"Bad parameter image: cannot read {file.absolute()}: {crops.problems[0]}.")
    return Sample(**vars(crops), keep_shape=keep_shape)


def domain_name(data: Data) -> str:
    return "simulated" if data.simulated else "real"
