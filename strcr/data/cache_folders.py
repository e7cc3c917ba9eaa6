"""What each cache was made from, and the removal of those that are no longer needed."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import filelock

from strcr.data.crops import CropSet
from strcr.data.file_hashes import NOTE_NAME
from strcr.data.rendered import RenderedSet, generator_hash
from strcr.data.stored_set import StoredSet
from strcr.storage import LOCK, cache_folder, digest, remove_unless_held, write_json

IMAGES, INDEX = "images.u8", "index.json"
_CACHE_NAME = re.compile(r"crops-[0-9a-f]{16}")
_OWN_FILES = (INDEX, "origin-*.json", ".*.partial", LOCK)


class Origin(NamedTuple):
    """A set at one time. Copies of a set share a cache, which then has several origins."""

    name: str  # stays when the set is edited
    version: str
    path: str | None = None  # of a stored set
    generator: str | None = None  # of a rendered one

    @classmethod
    def of(cls, source: CropSet, title: str) -> Self:
        if isinstance(source, StoredSet):
            path = str(source.path.resolve())
            return cls(digest([path, title]), digest([source.fingerprint, source.stamps]), path=path)
        if isinstance(source, RenderedSet):
            return cls(digest(source.settings), source.fingerprint, generator=generator_hash())
        return cls(source.fingerprint, source.fingerprint)

    def record_in(self, folder: Path) -> None:
        if _read_origin(file := folder / f"origin-{self.name}.json") != self:
            write_json(file, self._asdict())

    def supersedes(self, other: "Origin") -> bool:
        return other.name == self.name and other.version != self.version

    @property
    def is_gone(self) -> bool:
        if self.generator:
            return self.generator != generator_hash()
        return not os.path.exists(self.path or "")  # noqa: PTH110 - Path.exists raises without permission


class Cleaned(NamedTuple):
    freed_bytes: int
    in_use: int  # caches that were kept


def remove_superseded(current: Origin, orphans: bool = False) -> None:
    """Caches of the set's other versions, and with `orphans` those of sets that are gone."""
    for folder in _caches():
        origins = {file: _read_origin(file) for file in folder.glob("origin-*.json")}
        stale = [
            file
            for file, origin in origins.items()
            if not origin or current.supersedes(origin) or (orphans and origin.is_gone)
        ]
        if len(stale) < len(origins):
            for file in stale:
                with suppress(OSError):
                    file.unlink()
        elif stale or orphans:
            _remove(folder)


def clean() -> Cleaned:
    """Remove every cache that is not in use, and the notes of hashes."""
    freed = in_use = 0
    for folder in _caches():
        size = _bytes_in(folder)
        in_use += not _remove(folder)
        freed += max(size - _bytes_in(folder), 0)
    for note in cache_folder().glob("hash-*"):
        if NOTE_NAME.fullmatch(note.name):
            with suppress(FileNotFoundError):
                size = note.stat().st_size
                note.unlink()
                freed += size
    return Cleaned(freed, in_use)


def removal_gate() -> filelock.BaseFileLock:
    """While it is held, no cache is removed."""
    return filelock.FileLock(cache_folder() / LOCK)


def _caches() -> list[Path]:
    folders = cache_folder().glob("crops-*/")
    return [folder for folder in folders if _CACHE_NAME.fullmatch(folder.name) and not folder.is_symlink()]


def _read_origin(file: Path) -> Origin | None:
    try:
        return Origin(**json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _remove(folder: Path) -> bool:
    """False if a process is building the cache or has it mapped."""
    with removal_gate():
        try:
            with filelock.FileLock(folder / LOCK, timeout=0), suppress(FileNotFoundError):
                remove_unless_held(folder / IMAGES)
        except OSError:  # which includes the lock's Timeout
            return False
        with suppress(OSError):  # a file that is not ours keeps the folder
            for pattern in _OWN_FILES:
                for file in folder.glob(pattern):
                    file.unlink()
            folder.rmdir()
    return True


def _bytes_in(folder: Path) -> int:
    size = 0
    for file in folder.glob("*"):
        with suppress(FileNotFoundError):
            size += file.stat().st_size
    return size
