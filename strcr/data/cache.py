"""Crops decoded or rendered once, kept as uint8 on disk and mapped into memory."""

import hashlib
import json
import logging
import math
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from strcr.config import PAPER_SIZE, Size
from strcr.data.cache_folders import IMAGES, INDEX, Origin, removal_gate, remove_superseded
from strcr.data.crops import Crops, CropSet, Indices, chunks
from strcr.data.file_hashes import hash_file, remembered
from strcr.data.parallel import PARALLEL_FROM
from strcr.data.stored_set import StoredSet
from strcr.errors import StrcrError
from strcr.progress import progress_bar
from strcr.storage import atomic_write, cache_folder, describe_bytes, digest, hold, locked, write_json

CACHE_FORMAT = 2  # part of each folder's name: a cache of another format is not found, and is built anew

log = logging.getLogger(__name__)


class CachedSet:
    def __init__(self, source: CropSet, name: str, size: Size = PAPER_SIZE) -> None:
        self.source, self._name, self.size = source, name, size
        stamps = source.stamps if isinstance(source, StoredSet) else []
        key = [CACHE_FORMAT, source.fingerprint, *stamps, *(() if size == PAPER_SIZE else size)]
        folder = cache_folder() / f"crops-{digest(key)}"
        origin = Origin.of(source, name)
        with locked(folder, removal_gate()):
            origin.record_in(folder)
            index = _intact_index(folder)
            # A set that has only moved finds its cache, so orphans go only when room is needed for another.
            remove_superseded(origin, orphans=index is None)
            index = index or _build(source, name, size, folder)
            with (folder / IMAGES).open("rb") as file:
                hold(file)
                self.images = np.asarray(np.memmap(file, np.uint8, "r", shape=(len(source), *size, 3)))
        self.fingerprint: str = index["fingerprint"]
        self.labels: list[str] = index["labels"]
        self.problems: dict[int, str] = dict(index["problems"])
        self.aspects = np.array(index["aspects"], np.float32)

    def __len__(self) -> int:
        return len(self.labels)

    def read(self, indices: Indices, size: Size = PAPER_SIZE) -> Crops:
        # Another size is for another model.
        sized = self if size == self.size else CachedSet(self.source, self._name, size)
        listed = indices.tolist()
        problems = {row: self.problems[index] for row, index in enumerate(listed) if index in self.problems}
        return Crops(
            sized.images[indices], sized.aspects[indices], [self.labels[index] for index in listed], problems
        )


def _intact_index(folder: Path) -> dict[str, Any] | None:
    """Nothing unless both files still give the fingerprint that they were stored with."""
    if not (folder / INDEX).exists():
        return None
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        index: dict[str, Any] = json.loads((folder / INDEX).read_bytes())
        files = [folder / IMAGES, folder / INDEX]
        if index["fingerprint"] == remembered(
            "cache", files, lambda: _fingerprint(hash_file(files[0]), index)
        ):
            return index
    log.warning("The cache in %s is damaged, and is built again.", folder)
    return None


def _fingerprint(images_hash: str, index: dict[str, Any]) -> str:
    return digest([images_hash, {key: index[key] for key in ("labels", "aspects", "problems")}])


def _build(source: CropSet, name: str, size: Size, folder: Path) -> dict[str, Any]:
    for leftover in (folder / INDEX, folder / IMAGES, *folder.glob(".*.partial")):
        leftover.unlink(missing_ok=True)
    needed, free = len(source) * math.prod(size) * 3, shutil.disk_usage(folder).free
    if needed > free:
        raise StrcrError(
            f"Caching {name} needs {describe_bytes(needed)} in {folder.parent}, which has "
            f"{describe_bytes(free)} free. Run `strcr clean`, lower rendered_words or cache_crops, "
            "or point STRCR_HOME at a larger disk."
        )
    labels: list[str] = []
    aspects: list[float] = []
    problems: list[tuple[int, str]] = []
    hasher = hashlib.sha256()
    with (
        atomic_write(folder / IMAGES) as file,
        progress_bar(f"preparing {name}", len(source), "crop") as bar,
    ):
        for crops in chunks(source, size, parallel=len(source) >= PARALLEL_FROM):
            problems += [(len(labels) + row, reason) for row, reason in crops.problems.items()]
            labels += crops.labels
            aspects += crops.aspects.tolist()
            file.write(crops.images.data)
            hasher.update(crops.images.data)
            bar.update(len(crops))
    index: dict[str, Any] = {"labels": labels, "aspects": aspects, "problems": problems}
    index["fingerprint"] = _fingerprint(hasher.hexdigest(), index)
    write_json(folder / INDEX, index)
    return index
