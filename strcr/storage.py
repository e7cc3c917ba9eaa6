"""Where runs live, and how files are written so that a crash leaves none half done."""

import glob
import hashlib
import itertools
import json
import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

import filelock

from strcr.errors import StrcrError

if sys.platform != "win32":
    import fcntl

LOCK = ".lock"


def _project_root() -> Path:
    here = Path.cwd()
    return here.parent if here.name in ("notebooks", "reports") else here


def workspace() -> Path:
    """The folder that holds runs/ and reports/: the same from a project's root, notebooks/ and reports/."""
    if home := os.environ.get("STRCR_HOME"):
        return Path(home).expanduser().resolve()
    return _project_root()


def located(path: str | os.PathLike[str]) -> Path:
    """The user's input, which may be named from the current folder, the workspace or its notebooks/."""
    given, here, root = Path(path).expanduser(), Path.cwd(), _project_root()
    notebooks = root / "notebooks"
    # reports/ comes last, because its folders of figures have names like those of data, such as train/.
    for base in (root if here == root else notebooks, root, workspace(), notebooks, here):
        found = given if base == here else Path(os.path.normpath(base / given))
        if os.path.exists(found):  # noqa: PTH110 - Path.exists raises without permission
            return found
    return given if here == root or ".." in given.parts else root / given


def runs_folder() -> Path:
    return workspace() / "runs"


def reports_folder() -> Path:
    return Path(os.environ.get("STRCR_REPORTS") or workspace() / "reports")


def answers_folder() -> Path:
    """For the labels of data that has no room for them. Unlike runs/, it cannot be made again."""
    return workspace() / "own_data"


def place_name(path: Path) -> str:
    """A folder name that stands for `path`, and stays the same if the workspace moves with `path` in it."""
    real = path.resolve()
    known_as = real.relative_to(workspace()) if real.is_relative_to(workspace()) else real
    return f"{real.stem}-{digest(str(known_as))[:8]}"


def cache_folder() -> Path:
    return runs_folder() / "cache"


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Readers see the old file or the new one, never a part. Of two writers, the last to finish wins."""
    for abandoned in path.parent.glob(f".{glob.escape(path.name)}.*partial"):  # by a killed process
        with suppress(OSError):
            if abandoned.stat().st_size:  # the writer of an empty one may be about to hold it
                remove_unless_held(abandoned)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("w+b") as file:
            hold(file)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":  # which renames no open file
                file.close()
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def hold(file: BinaryIO) -> None:
    """Mark a file as in use for as long as it is open or mapped. Windows does so by itself."""
    if sys.platform != "win32":
        with suppress(OSError):  # a file system without locks, where nothing is removed either
            fcntl.flock(file, fcntl.LOCK_SH)


def remove_unless_held(path: Path) -> None:
    """Raises OSError if the file is in use."""
    if sys.platform != "win32":
        with path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    path.unlink()


def write_json(path: Path, content: object) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(content, indent=1).encode())


@contextmanager
def locked(folder: Path, gate: AbstractContextManager[object] | None = None) -> Iterator[None]:
    """One process at a time. The system releases the lock of a killed one.

    Whoever deletes the folder, and its lock with it, must hold `gate` meanwhile.
    """
    lock = filelock.FileLock(folder / LOCK)
    for attempt in itertools.count():
        with gate or nullcontext(), suppress(filelock.Timeout):
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=0)
            break
        if attempt == 20:
            print(f"Waiting for another process that is working on {folder}", file=sys.stderr)
        time.sleep(0.05)
    try:
        yield
    finally:
        lock.release()


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def describe_bytes(count: int) -> str:
    for unit, size in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count} bytes"


def check_format(path: Path, found: int, newest: int) -> None:
    if found > newest:
        raise StrcrError(f"{path} has format {found}; this strcr reads up to {newest}. Upgrade strcr.")
