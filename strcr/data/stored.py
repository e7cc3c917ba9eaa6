"""Any dataset that a user names, opened as a set of crops."""

import itertools
import logging
from pathlib import Path

from strcr.data.crops import CropSet, evenly_spaced
from strcr.data.image_files import files_below, find_lmdbs, is_image_name
from strcr.data.listed_set import ListedSet
from strcr.data.lmdb_set import LmdbSet
from strcr.data.sources import read_source
from strcr.data.sources.layout import holds_answers
from strcr.data.stored_set import PROBED, StoredSet
from strcr.errors import StrcrError

__all__ = ["StoredSet", "has_labels", "is_answers", "open_set"]

log = logging.getLogger(__name__)


def open_set(path: Path, labeled: bool = True) -> StoredSet:
    """An LMDB, a tree of them, a folder of crops or a label file. Unless `labeled`, rows need no label."""
    if _is_lmdb(path):
        is_tree = path.is_dir() and not (path / "data.mdb").exists()
        if is_tree and (loose := next(filter(is_image_name, files_below(path)), None)):
            log.warning("%s holds LMDBs, so image files such as %s are not used.", path, loose)
        return LmdbSet(path).require_images()
    source = read_source(path, labeled=labeled)
    listed = ListedSet(source)
    if listed.rejections.counts:
        log.warning("Some rows of %s cannot be used:\n%s", path, listed.rejections)
    for note in source.unused():
        log.warning("%s", note)
    return listed.require_images()


def has_labels(path: Path) -> bool:
    if _is_lmdb(path):
        stored = LmdbSet(path)
        return any(stored.labels(evenly_spaced(len(stored), PROBED)))
    try:
        source = read_source(path)
        return bool(source.label_files) and any(row.label for row in itertools.islice(source, PROBED))
    except StrcrError:  # labels in a form that cannot be read do not keep the crops from being used
        return False


def is_answers(crops: CropSet) -> bool:
    """Whether the labelling loop drew these crops from the unlabeled set, where they still are."""
    return isinstance(crops, ListedSet) and holds_answers(crops.path)


def _is_lmdb(path: Path) -> bool:
    return path.name == "data.mdb" or any(find_lmdbs(path))
