"""The crops that a view shows: a bounded, seeded sample, however large the set."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, TypeVar

import numpy as np
from pydantic import Field

from strcr.config import PAPER_SIZE, Size
from strcr.data.crops import Crops, CropSet, decode_all
from strcr.data.folder import Data
from strcr.errors import StrcrError

Item = TypeVar("Item")
SampleSize = Annotated[int, Field(ge=20, le=50_000)]


def pick(items: Sequence[Item], count: int, seed: int) -> list[Item]:
    """Up to `count` of the items, in random order."""
    chosen = np.random.default_rng(seed).choice(len(items), min(count, len(items)), replace=False)
    return [items[index] for index in chosen]


def sample(crop_set: CropSet, count: int, seed: int, size: Size = PAPER_SIZE) -> Crops:
    """Up to `count` crops in random order, less those that have no usable image."""
    crops = crop_set.read(np.array(pick(range(len(crop_set)), count, seed), np.int64), size)
    rows = [row for row in range(len(crops)) if row not in crops.problems]
    if not rows:
        raise StrcrError(f"None of {len(crops):,} sampled crops has a usable image: {crops.problems[0]}.")
    labels, sources = (
        [crops.labels[row] for row in rows],
        crops.sources and [crops.sources[row] for row in rows],
    )
    return Crops(crops.images[rows], crops.aspects[rows], labels, {}, sources=sources)


def examples(data: Data, seed: int, count: int = 64, size: Size = PAPER_SIZE) -> Crops:
    """Validation crops, or else test crops, or else unlabeled ones."""
    return sample(
        data.validation or next(iter(data.tests.values()), None) or data.unlabeled, count, seed, size
    )


def open_image(path: str | Path | None, size: Size = PAPER_SIZE) -> Crops | None:
    """The crop that a notebook's `image` parameter names, if it names one."""
    if path in (None, ""):
        return None
    file = Path(str(path)).expanduser()
    crops = decode_all([file], [""], size)
    if crops.problems:
        raise StrcrError(f"Bad parameter image: cannot read {file.absolute()}: {crops.problems[0]}.")
    return crops


def domain_name(data: Data) -> str:
    return "simulated" if data.simulated else "real"
