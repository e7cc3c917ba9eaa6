"""Unlabeled crops with the pseudo-labels of a fixed teacher."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from strcr.config import PAPER_SIZE, Size
from strcr.data.crops import Crops, Indices, decode_all
from strcr.data.images import open_image
from strcr.data.rendered import RenderedSet
from strcr.data.stored_set import StoredSet
from strcr.storage import digest


class Lesson(NamedTuple):
    """A crop whose reading was kept."""

    row: int  # in the unlabeled set
    text: str
    turns: int  # quarter turns anticlockwise, to the way up that the teacher read it


@dataclass(frozen=True, eq=False)
class TaughtSet:
    """The kept crops, labeled with their readings and turned the way up that they were read."""

    source: StoredSet | RenderedSet
    lessons: list[Lesson]
    content: str  # a digest of the crops that were read

    def __len__(self) -> int:
        return len(self.lessons)

    @cached_property
    def fingerprint(self) -> str:
        return digest([self.content, self.lessons])

    def read(self, indices: Indices, size: Size = PAPER_SIZE) -> Crops:
        lessons = [self.lessons[index] for index in indices.tolist()]
        records = self.source.records(np.array([lesson.row for lesson in lessons], np.int64))
        images = [
            open_image(image).rotate(90 * lesson.turns, expand=True) if image and lesson.turns else image
            for (image, _), lesson in zip(records, lessons, strict=True)
        ]
        return decode_all(images, [lesson.text for lesson in lessons], size)
