"""Hashes of files, remembered for as long as the files are untouched."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from strcr.storage import cache_folder

SETTLED_SECONDS = 2  # a file younger than a tick of the coarsest file clock could change again unnoticed
NOTED_FROM = 2**27  # bytes; the hash of so much outlives the process

_known: dict[str, str] = {}


def hash_file(path: Path) -> str:
    def compute() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return remembered("file", [path], compute)


def remembered(kind: str, files: Iterable[str | Path], compute: Callable[[], str]) -> str:
    """The result of `compute`, which must depend on nothing but `kind` and the content of `files`."""
    hasher, size, settled = hashlib.sha256(kind.encode()), 0, True
    for file in files:
        hasher.update(b";")
        if os.path.isfile(file):  # noqa: PTH113 - making a Path takes longer
            status = os.stat(file)  # noqa: PTH116
            state = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            hasher.update(repr(state).encode())
            size += status.st_size
            settled &= time.time() - status.st_ctime >= SETTLED_SECONDS
    key = hasher.hexdigest()[:32]
    note = cache_folder() / f"hash-{key}" if size >= NOTED_FROM else None
    if known := _known.get(key) or (note.read_text() if note and note.exists() else None):
        return known
    fresh = compute()
    if settled:
        _known[key] = fresh
        if note:
            note.write_text(fresh)
    return fresh
