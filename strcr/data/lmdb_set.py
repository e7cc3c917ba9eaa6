"""One LMDB, or a tree of them, in the field's layout: num-samples, image-%09d and label-%09d from 1."""

import functools
import hashlib
import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from strcr.data.crops import Indices
from strcr.data.stored_set import StoredSet
from strcr.errors import StrcrError
from strcr.storage import cache_folder, digest

REMEMBER_HASH_FROM = 2**30  # bytes; smaller files are hashed afresh, in under a second


class LmdbSet(StoredSet):
    def __init__(self, folder: Path) -> None:
        self.path = self.folder = folder.parent if folder.name == "data.mdb" else folder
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

    def images(self, indices: Indices) -> list[bytes | None]:
        return self._values(b"image", indices)

    def labels(self, indices: Indices) -> list[str | None]:
        return [None if value is None else _as_text(value) for value in self._values(b"label", indices)]

    @functools.cached_property
    def part_hashes(self) -> list[str]:
        return [_hash_file(part / "data.mdb") for part in self.parts]

    def _values(self, kind: bytes, indices: Indices) -> list[bytes | None]:
        values: list[bytes | None] = [None] * len(indices)
        owners = np.searchsorted(self._starts, indices, "right") - 1
        numbers = (indices - self._starts[owners] + 1).tolist()
        for owner in np.unique(owners):
            with _transaction(self.parts[owner]) as transaction:
                for row in np.flatnonzero(owners == owner).tolist():
                    values[row] = transaction.get(b"%s-%09d" % (kind, numbers[row]))
        return values


def _as_text(label: bytes) -> str:
    return unicodedata.normalize("NFC", label.decode("utf-8-sig", "replace").strip())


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
