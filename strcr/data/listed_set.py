"""A folder of crops or a label file, used as a set without importing it."""

# ruff: noqa: PTH113, PTH118, PTH123 - making a Path takes as long as reading a crop

import functools
import hashlib
import os
import tempfile
import weakref
from pathlib import Path
from typing import Self

from strcr.data.crops import Indices
from strcr.data.file_hashes import remembered
from strcr.data.images import MISSING
from strcr.data.sources import Rejections, Source
from strcr.data.stored_set import Record, StoredSet
from strcr.errors import StrcrError
from strcr.storage import digest

Span = tuple[int, int]  # start and length, in the spool, of an image that the label file embeds


class ListedSet(StoredSet):
    """Rejected rows are left out. A row whose image is missing stays, as it would in an LMDB."""

    def __init__(self, source: Source) -> None:
        self.path, self._label_files = source.path, source.label_files
        self.rejections = Rejections()
        self._images: list[str | Span] = []
        self._labels: list[str | None] = []
        here = Path.cwd()
        handle, self._spool = tempfile.mkstemp(prefix="strcr-")
        weakref.finalize(self, Path(self._spool).unlink, missing_ok=True)
        with os.fdopen(handle, "wb") as spool:
            for row in source:
                if row.problem or not row.image:
                    self.rejections.add(row, row.problem or MISSING)
                    continue
                self._labels.append(row.label)
                if isinstance(row.image, bytes):
                    self._images.append((spool.tell(), spool.write(row.image)))
                    continue
                self._images.append(os.path.join(here, row.image))
                if not os.path.isfile(row.image):
                    self.rejections.add(row, MISSING)
        if len(self) <= self.rejections.counts[MISSING]:
            if self.rejections.counts:
                raise StrcrError(f"No row of {self.path} can be used:\n{self.rejections}")
            raise StrcrError(f"{self.path} holds no LMDB, no crops and no rows of a label file.")

    def __len__(self) -> int:
        return len(self._images)

    def __str__(self) -> str:
        return f"{'label file' if self._label_files else 'folder of crops'}, content {self.fingerprint}"

    def records(self, indices: Indices) -> list[Record]:
        return [(self._bytes(self._images[index]), self._labels[index]) for index in indices.tolist()]

    def labels(self, indices: Indices) -> list[str | None]:
        return [self._labels[index] for index in indices.tolist()]

    def require_labels(self) -> Self:
        if self.rejections.counts.keys() - {MISSING}:
            raise StrcrError(
                f"{self.path} cannot be scored, as these rows would drop out of the score. Correct them, or "
                f"leave them out with `strcr import`.\n{self.rejections}"
            )
        return super().require_labels()

    @functools.cached_property
    def part_hashes(self) -> list[str]:
        def compute() -> str:
            hasher = hashlib.sha256()
            for content in map(self._bytes, self._images):
                hasher.update(b"missing" if content is None else b"%d:%s" % (len(content), content))
            return hasher.hexdigest()

        return [remembered(f"{len(self)} images", [*self._label_files, *self._files], compute)]

    @property
    def fingerprint(self) -> str:
        return digest([self.part_hashes, self._labels])

    def file_of(self, index: int) -> str | None:
        image = self._images[index]
        return image if isinstance(image, str) else None

    def has_images_in(self, folder: Path) -> bool:
        parents = set(map(os.path.dirname, self._files))
        return any(Path(parent).resolve().is_relative_to(folder.resolve()) for parent in parents)

    @property
    def _files(self) -> list[str]:
        return [image for image in self._images if isinstance(image, str)]

    def _bytes(self, image: str | Span) -> bytes | None:
        path, (start, length) = (image, (0, -1)) if isinstance(image, str) else (self._spool, image)
        if not os.path.isfile(path):  # opening a pipe would hang
            return None
        try:
            with open(path, "rb") as file:
                file.seek(start)
                return file.read(length)
        except OSError:
            return None
