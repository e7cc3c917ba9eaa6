"""Hashes of files, remembered for as long as the files are untouched."""

import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

from strcr.storage import cache_folder, digest, file_sha256, write_json

Result = TypeVar("Result")

SETTLED_SECONDS = 2  # a file younger than a tick of the coarsest file clock could change again unnoticed
NOTED_FROM = 2**27  # bytes; the hash of so much outlives the process
NOTE_NAME = re.compile(r"hash-[0-9a-f]{16,32}")

_known: dict[str, str] = {}


def hash_file(path: Path) -> str:
    return remembered("file", [path], lambda: file_sha256(path))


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
    if not settled:
        return compute()
    if (key := hasher.hexdigest()[:32]) not in _known:
        _known[key] = noted(key, compute) if size >= NOTED_FROM else compute()
    return _known[key]


def noted(key: str, compute: Callable[[], Result]) -> Result:
    """The result of `compute`, kept on disk as JSON with a checksum. A damaged note is written anew."""
    note = cache_folder() / f"hash-{key}"
    with suppress(OSError, ValueError, TypeError):
        result, checksum = json.loads(note.read_bytes())
        if checksum == digest([key, result]):
            return cast(Result, result)
    fresh = compute()
    with suppress(OSError):  # a note only saves time
        note.parent.mkdir(parents=True, exist_ok=True)
        write_json(note, [fresh, digest([key, fresh])])
    return fresh
