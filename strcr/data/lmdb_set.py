"""One LMDB, or a tree of them, in the field's layout: num-samples, image-%09d and label-%09d from 1."""

import functools
import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from strcr.data.crops import Crops, Indices, decode_all
from strcr.errors import StrcrError
from strcr.storage import cache_folder, digest

REMEMBER_HASH_FROM = 2**30  # bytes; smaller files are hashed afresh, in under a second


class LmdbSet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.parent if folder.name == "data.mdb" else folder
        if not folder.exists():
            raise StrcrError(f"{folder} does not exist.")
        found = (Path(at) for at, _, files in os.walk(self.folder, followlinks=True) if "data.mdb" in files)
        self.parts = sorted(part.absolute() for part in found)
        if not self.parts:
            raise StrcrError(f"{folder} holds no LMDB: there is no data.mdb in or below it.")
        self._starts = np.cumsum([0, *map(_count, self.parts)])
        if not len(self):
            raise StrcrError(f"{folder} is empty: its num-samples is 0.")

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __str__(self) -> str:
        return f"LMDB, content {self.fingerprint}"

    def read(self, indices: Indices) -> Crops:
        images = [None if value is None else io.BytesIO(value) for value in self._values(b"image", indices)]
        return decode_all(images, [_as_text(value) for value in self._values(b"label", indices)])

    def require_labels(self) -> "LmdbSet":
        values = self._values(b"label", np.arange(len(self)))
        labels = [_as_text(value) for value in values]
        blank = not any(labels)  # a few empty labels may well mean crops without text
        faults = {
            "no label": [index for index, value in enumerate(values) if blank or value is None],
            "a label that is not UTF-8": [index for index, label in enumerate(labels) if "\ufffd" in label],
        }
        for fault, found in faults.items():
            if found:
                raise StrcrError(
                    f"{self.folder} cannot be scored: {len(found):,} of its {len(self):,} crops have "
                    f"{fault}, the first being number {found[0] + 1}."
                )
        return self

    @functools.cached_property
    def file_hashes(self) -> list[str]:
        return [_hash_file(part / "data.mdb") for part in self.parts]

    @property
    def fingerprint(self) -> str:
        return digest(self.file_hashes)

    def _values(self, kind: bytes, indices: Indices) -> list[bytes | None]:
        values: list[bytes | None] = [None] * len(indices)
        owners = np.searchsorted(self._starts, indices, "right") - 1
        numbers = (indices - self._starts[owners] + 1).tolist()
        for owner in np.unique(owners):
            with _transaction(self.parts[owner]) as transaction:
                for row in np.flatnonzero(owners == owner).tolist():
                    values[row] = transaction.get(b"%s-%09d" % (kind, numbers[row]))
        return values


def _as_text(label: bytes | None) -> str:
    return (label or b"").decode("utf-8-sig", "replace").strip()


@contextmanager
def _transaction(folder: Path) -> Iterator[Any]:
    """Open for one read only: lmdb refuses a second open of the same files, and handles do not pickle."""
    import lmdb  # simulated data trains without it

    try:
        with lmdb.open(str(folder), readonly=True, lock=False, readahead=False) as environment:
            promised = (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]
            if (folder / "data.mdb").stat().st_size < promised:  # reading on would crash the process
                raise StrcrError(f"{folder / 'data.mdb'} is cut short. Copy or download it again.")
            with environment.begin() as transaction:
                yield transaction
    except lmdb.Error as error:
        raise StrcrError(f"Cannot read the LMDB in {folder}: {error}") from None


def _count(folder: Path) -> int:
    with _transaction(folder) as transaction:
        count = transaction.get(b"num-samples", b"").strip()
    if not count.isdigit():
        raise StrcrError(f"The LMDB in {folder} has no number under the key num-samples.")
    return int(count)


def _hash_file(path: Path) -> str:
    status = path.stat()
    note = None
    if status.st_size >= REMEMBER_HASH_FROM:
        state = [str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        note = cache_folder() / f"hash-{digest(state)}"
        if note.exists() and (known := note.read_text()):
            return known
    with path.open("rb") as file:
        fresh = hashlib.file_digest(file, "sha256").hexdigest()
    if note:
        note.write_text(fresh)
    return fresh
