"""What all sets of encoded images share, wherever they are kept."""

from abc import ABC, abstractmethod
from collections import Counter
from pathlib import Path
from typing import Self

from strcr.config import PAPER_SIZE, Size
from strcr.data.crops import Crops, Indices, decode_all, evenly_spaced, pieces
from strcr.errors import StrcrError
from strcr.storage import digest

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
    def fingerprint(self) -> str:
        return digest(self.part_hashes)

    @property
    def stamps(self) -> list[int]:
        """Times of change of the files that the fingerprint only samples."""
        return []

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
        counts: Counter[str] = Counter()
        firsts: dict[str, int] = {}
        for indices in pieces(len(self)):
            for index, fault in enumerate(map(_fault, self.labels(indices)), int(indices[0])):
                counts[fault] += 1
                firsts.setdefault(fault, index)
        if counts["empty"] + counts["no label"] == len(self):  # a few empty ones may be crops without text
            counts["no label"], firsts["no label"] = len(self), 0
        for fault in ("no label", "a label that is not UTF-8"):
            if counts[fault]:
                raise StrcrError(
                    f"{self.path} cannot be scored: {counts[fault]:,} of its {len(self):,} crops have "
                    f"{fault}, the first being number {firsts[fault] + 1}."
                )
        return self


def _fault(label: str | None) -> str:
    if not label:
        return "no label" if label is None else "empty"
    return "a label that is not UTF-8" if "\N{REPLACEMENT CHARACTER}" in label else ""
