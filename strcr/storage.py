"""Where runs live, and how files are written so that a crash leaves none half done."""

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import filelock

from strcr.errors import StrcrError


def workspace() -> Path:
    """The folder that holds runs/ and reports/: the same from a project's root and from its notebooks/."""
    if home := os.environ.get("STRCR_HOME"):
        return Path(home).expanduser().resolve()
    here = Path.cwd()
    return here.parent if here.name == "notebooks" else here


def runs_folder() -> Path:
    return workspace() / "runs"


def reports_folder() -> Path:
    return Path(os.environ.get("STRCR_REPORTS") or workspace() / "reports")


def cache_folder() -> Path:
    folder = runs_folder() / "cache"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Readers see the old file or the new one, never a part. Writers must hold the folder's lock."""
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def write_json(path: Path, content: object) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(content, indent=1).encode())


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One process at a time. The system releases the lock of a killed one."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=1)
    except filelock.Timeout:
        print(f"Waiting for another process that is working on {folder}", file=sys.stderr)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def check_format(path: Path, found: int, newest: int) -> None:
    if found > newest:
        raise StrcrError(f"{path} has format {found}; this strcr reads up to {newest}. Upgrade strcr.")
