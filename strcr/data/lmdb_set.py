"""One LMDB, or a tree of them, in the field's layout: num-samples, image-%09d and label-%09d from 1."""

import copy
import functools
import hashlib
import os
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from strcr.data.crops import Indices, evenly_spaced
from strcr.data.file_hashes import hash_file
from strcr.data.image_files import find_lmdbs
from strcr.data.stored_set import PROBED, Record, StoredSet
from strcr.errors import StrcrError
from strcr.storage import digest

SAMPLED_FROM = 2**30  # bytes; a set of this size is known by a sample of its records
SAMPLED_RECORDS = 512

# lmdb refuses a second open of a file in one process, even if the first came through a fork.
_one_open = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_one_open.acquire, after_in_parent=_one_open.release, after_in_child=_one_open.release
    )


class LmdbSet(StoredSet):
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise StrcrError(f"{path} does not exist.")
        self.path = path.parent if path.name == "data.mdb" else path
        self._parts = [_Part(folder) for folder in sorted(map(Path.absolute, find_lmdbs(self.path)))]
        if not self._parts:
            raise StrcrError(f"{path} holds no LMDB: there is no data.mdb in or below it.")
        self._starts = np.cumsum([0, *(part.count for part in self._parts)])
        if not len(self):
            raise StrcrError(f"{path} is empty: its num-samples is 0.")
        self._sampled = sum(part.size for part in self._parts) >= SAMPLED_FROM

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __str__(self) -> str:
        return f"LMDB, content {self.fingerprint}"

    def records(self, indices: Indices) -> list[Record]:
        return [(image, _as_text(label)) for image, label in self.values(indices, b"image", b"label")]

    def labels(self, indices: Indices) -> list[str | None]:
        return [_as_text(label) for (label,) in self.values(indices, b"label")]

    @functools.cached_property
    def part_hashes(self) -> list[str]:
        return [part.sample_hash() for part in self._parts]

    @property
    def fingerprint(self) -> str:
        return digest(self.part_hashes) if self._sampled else self._whole_fingerprint

    @property
    def stamps(self) -> list[int]:
        return [part.modified for part in self._parts if self._sampled]

    def unsampled(self) -> Self:
        whole = copy.copy(self)
        whole._sampled = False
        return whole

    @functools.cached_property
    def _whole_fingerprint(self) -> str:
        return digest([hash_file(part.file) for part in self._parts])

    def values(self, indices: Indices, *kinds: bytes) -> list[tuple[bytes | None, ...]]:
        owners = np.searchsorted(self._starts, indices, "right") - 1
        found = {
            owner: iter(self._parts[owner].values(indices[owners == owner] - self._starts[owner], *kinds))
            for owner in np.unique(owners).tolist()
        }
        return [next(found[owner]) for owner in owners.tolist()]


class _Part:
    """One data.mdb. It holds no handle, so it pickles, and never keeps a replaced file alive."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.file = folder, folder / "data.mdb"
        self.size, self.modified = self._state()
        with self._open() as (store, transaction):
            count = transaction.get(b"num-samples", b"").strip()
            self._counts = [store.stat()["entries"], store.info()["last_pgno"], store.info()["last_txnid"]]
        if not count.isdigit():
            raise StrcrError(f"The LMDB in {folder} has no number under the key num-samples.")
        self.count = int(count)
        probed = evenly_spaced(self.count, PROBED)[:, None]
        if self.count and all(self.values(index, b"image") == [(None,)] for index in probed):
            raise StrcrError(
                f"The LMDB in {folder} holds no images: it has no keys such as image-000000001. If it "
                "holds only labels, as MMOCR's label.lmdb does, give the label file that it was made from."
            )

    def values(self, indices: Indices, *kinds: bytes) -> list[tuple[bytes | None, ...]]:
        numbers = (indices + 1).tolist()
        with self._open() as (_, transaction):
            columns = [[transaction.get(b"%s-%09d" % (kind, number)) for number in numbers] for kind in kinds]
        return list(zip(*columns, strict=True))

    def sample_hash(self) -> str:
        sample = self.values(evenly_spaced(self.count, SAMPLED_RECORDS), b"image", b"label")
        hashes = [hashlib.sha256(value or b"").hexdigest() for record in sample for value in record]
        return digest([self.size, self._counts, self.count, hashes])

    def _state(self) -> tuple[int, int]:
        status = self.file.stat()
        return status.st_size, status.st_mtime_ns

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        import lmdb  # simulated data trains without it

        if self._state() != (self.size, self.modified):  # new crops must not pass under the old fingerprint
            raise StrcrError(f"{self.file} has changed since it was opened. Run the command or cell again.")
        try:
            with _one_open, lmdb.open(str(self.folder), readonly=True, lock=False, readahead=False) as store:
                if self.size < (store.info()["last_pgno"] + 1) * store.stat()["psize"]:  # reading would crash
                    raise StrcrError(f"{self.file} is cut short. Copy or download it again.")
                with store.begin() as transaction:
                    yield store, transaction
        except lmdb.Error as error:
            hint = " Close what your own lmdb.open returned." if "already open" in str(error) else ""
            raise StrcrError(f"Cannot read the LMDB in {self.folder}: {error}{hint}") from None


def _as_text(label: bytes | None) -> str | None:
    if label is None:
        return None
    return unicodedata.normalize("NFC", label.decode(errors="replace").removeprefix("\ufeff").strip())
