"""What all sets of encoded images share, wherever they are kept."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

import numpy as np

from strcr.config import PAPER_SIZE, Size
from strcr.data.crops import Crops, Indices, decode_all
from strcr.errors import StrcrError
from strcr.storage import digest

Record = tuple[bytes | None, str | None]  # an encoded image and its label, or None for what is missing


class StoredSet(ABC):
    path: Path

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def images(self, indices: Indices) -> list[bytes | None]: ...

    @abstractmethod
    def labels(self, indices: Indices) -> list[str | None]: ...

    @property
    @abstractmethod
    def part_hashes(self) -> list[str]:
        """One for each part that could also turn up in another set."""

    @property
    def fingerprint(self) -> str:
        return digest(self.part_hashes)

    def records(self, indices: Indices) -> list[Record]:
        return list(zip(self.images(indices), self.labels(indices), strict=True))

    def read(self, indices: Indices, size: Size = PAPER_SIZE) -> Crops:
        return decode_all(self.images(indices), [label or "" for label in self.labels(indices)], size)

    def require_labels(self) -> Self:
        values = self.labels(np.arange(len(self)))
        blank = not any(values)  # a few empty labels may well mean crops without text
        faults = {
            "no label": [index for index, label in enumerate(values) if blank or label is None],
            "a label that is not UTF-8": [
                index for index, label in enumerate(values) if label and "\ufffd" in label
            ],
        }
        for fault, found in faults.items():
            if found:
                raise StrcrError(
                    f"{self.path} cannot be scored: {len(found):,} of its {len(self):,} crops have "
                    f"{fault}, the first being number {found[0] + 1}."
                )
        return self
