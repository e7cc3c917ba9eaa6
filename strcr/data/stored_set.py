"""What all sets of encoded images share, wherever they are kept."""

from abc import ABC, abstractmethod
from collections import Counter
from pathlib import Path
from typing import Self

from strcr.config import PAPER_SIZE, Size
from strcr.data.crops import Crops, Indices, decode_all, evenly_spaced, pieces
from strcr.errors import StrcrError

Record = tuple[bytes | None, str | None]  # an encoded image and its label, or None for what is missing

PROBED = 64  # crops that stand for a set, where reading all would be slow


class StoredSet(ABC):
    path: Path

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def records(self, indices: Indices) -> list[Record]: ...

    @abstractmethod
    def labels(self, indices: Indices) -> list[str | None]: ...

    @property
    @abstractmethod
    def part_hashes(self) -> list[str]:
        """One for each part that could also turn up in another set."""

    @property
    @abstractmethod
    def fingerprint(self) -> str: ...

    @property
    def stamps(self) -> list[int]:
        """Times of change of the files that the fingerprint only samples."""
        return []

    def unsampled(self) -> Self:
        """The set, with a fingerprint that covers every crop and label however many there are."""
        return self

    def read(self, indices: Indices, size: Size = PAPER_SIZE) -> Crops:
        records = self.records(indices)
        return decode_all([image for image, _ in records], [label or "" for _, label in records], size)

    def require_images(self) -> Self:
        reasons: Counter[str] = Counter()
        for index in evenly_spaced(len(self), PROBED)[:, None]:
            if not (problems := self.read(index).problems):
                return self
            reasons.update(problems.values())
        found = ", ".join(f"{count} × {reason}" for reason, count in reasons.most_common())
        raise StrcrError(f"{self.path} holds no image that can be read. Of {reasons.total()} tried: {found}.")

    def require_labels(self) -> Self:
        labels = [label for piece in pieces(len(self)) for label in self.labels(piece)]
        if not any(labels):  # a few empty ones may be crops without text
            labels = [None] * len(self)
        faulty = {
            "no label": [at for at, label in enumerate(labels) if label is None],
            "a label that is not UTF-8": [at for at, label in enumerate(labels) if "\ufffd" in (label or "")],
        }
        for fault, indices in faulty.items():
            if indices:
                raise StrcrError(
                    f"{self.path} cannot be scored: {len(indices):,} of its {len(self):,} crops have "
                    f"{fault}, the first being number {indices[0] + 1}."
                )
        return self
