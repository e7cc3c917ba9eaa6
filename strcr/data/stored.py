"""Any dataset that a user names, opened as a set of crops."""

from pathlib import Path

from strcr.data.lmdb_set import LmdbSet
from strcr.data.stored_set import StoredSet

__all__ = ["StoredSet", "open_set"]


def open_set(path: Path) -> StoredSet:
    return LmdbSet(path)
