"""Batches for a network that keeps the shape of crops: each holds crops of like shape, at their own width."""

import itertools
from collections import Counter
from collections.abc import Callable, Generator
from typing import Any

import numpy as np
from PIL import Image

from strcr.config import PAPER_SIZE
from strcr.data.batches import PLANNED, Batch, Pool, describe_skips
from strcr.data.crops import Indices
from strcr.data.images import open_image
from strcr.errors import StrcrError
from strcr.portable.preparing import open_crop, resized
from strcr.portable.widths import Widths

NARROWEST, WIDEST = 1 / 3, 60  # aspect ratios; crops beyond them are squeezed
MOST_STRETCH = 1.5
SIDEWAYS = 2 / 3  # a crop below this aspect ratio may hold a word on its side


class ShapedPool(Pool):
    """Crops are decoded or rendered as they are needed, which costs far less than training on them."""

    def __init__(self, *arguments: Any, widths: Widths, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._widths = widths

    def batches(
        self,
        size: int,
        first_step: int,
        shard: slice = slice(None),
        gather: Callable[..., object] | None = None,
    ) -> Generator[Batch, None, None]:
        passed = first_step % PLANNED
        draws = self._draws(size, first_step - passed)
        plans = (np.concatenate(list(itertools.islice(draws, PLANNED))) for _ in itertools.count())
        # Skips are counted in the first pass and by the first rank, so each crop counts once.
        unseen = itertools.count(
            0 if shard.start else self.count - (first_step - passed) * size, -PLANNED * size
        )
        planned = (batch for rows in plans for batch in self._sorted_by_shape(rows, shard, next(unseen)))
        yield from itertools.islice(planned, passed, None)

    def _sorted_by_shape(self, rows: Indices, shard: slice, unseen: int) -> Generator[Batch, None, None]:
        crops, random = self.crops.read(rows, PAPER_SIZE), np.random.default_rng(rows)
        faults = self._faults(crops)
        if len(faults) == len(rows):
            raise StrcrError(
                f"Too few usable crops to fill a batch: {describe_skips(Counter(faults.values()))}."
            )
        usable = np.resize(np.delete(np.arange(len(rows)), list(faults)), len(rows))
        # Of tall crops, half of the unlabeled ones are turned: the filter drops the way that cannot be read.
        coins, has_word = random.random(len(rows)) < 0.5, np.array([len(label) > 2 for label in crops.labels])
        is_turned = (crops.aspects < SIDEWAYS) & (coins if self.role == "unlabeled" else has_word)
        is_turned &= not (self._is_rendered and self.role != "unlabeled")
        aspects = np.where(is_turned, 1 / crops.aspects, crops.aspects).clip(NARROWEST, WIDEST)
        # With some noise, so that a small set does not fall into the same batches every time.
        order = usable[np.argsort(aspects[usable] * random.uniform(0.95, 1.05, len(rows)), kind="stable")]
        (height, usual_width), shapes = self._size, self._widths.shape(aspects)
        for number, alike in enumerate(random.permutation(order.reshape(PLANNED, -1))):
            # Where the crops of a batch differ too much, one of them decides which stay.
            stretch = shapes[alike] / shapes[random.choice(alike)]
            alike = alike[(stretch < MOST_STRETCH) & (stretch > 1 / MOST_STRETCH)]
            aspect = float(np.median(aspects[alike]))
            width = self._widths.width(aspect, height)
            alike = alike[shard] if len(alike[shard]) else alike[:1]
            alike = alike[: max(len(alike) * usual_width // width, 1)]  # long lines come fewer at a time
            images = (open_crop(crops.sources[row], open_image) for row in alike)
            pixels = [
                resized(
                    image.transpose(Image.Transpose.ROTATE_90) if is_turned[row] else image, (height, width)
                )
                for row, image in zip(alike, images, strict=True)
            ]
            tokens = self._encode([crops.labels[row] for row in alike], {})
            skipped = Counter(fault for row, fault in faults.items() if row < unseen and number == 0)
            yield Batch(np.stack(pixels), np.full(len(alike), aspect, np.float32), tokens, skipped)
