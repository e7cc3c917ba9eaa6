"""Crops decoded or rendered once, kept as uint8 on disk and mapped into memory."""

import hashlib
import json
import math
import shutil
from pathlib import Path

import numpy as np

from strcr.config import PAPER_SIZE, Size
from strcr.data.crops import Crops, CropSet, Indices, chunks
from strcr.data.parallel import PARALLEL_FROM
from strcr.data.stored_set import StoredSet
from strcr.errors import StrcrError
from strcr.progress import progress_bar
from strcr.storage import atomic_write, cache_folder, digest, locked, write_json

CACHE_FORMAT = 2  # part of each folder's name: a cache of another format is not found, and is built anew


class CachedSet:
    def __init__(self, source: CropSet, name: str, size: Size = PAPER_SIZE) -> None:
        self._source, self._name, self.size = source, name, size
        stamps = source.stamps if isinstance(source, StoredSet) else []
        key = [CACHE_FORMAT, source.fingerprint, *stamps, *(() if size == PAPER_SIZE else size)]
        folder = cache_folder() / f"crops-{digest(key)}"
        with locked(folder):
            if not ((folder / "index.json").exists() and (folder / "images.u8").exists()):
                _build(source, name, size, folder)
        index = json.loads((folder / "index.json").read_bytes())
        self.fingerprint: str = index["fingerprint"]
        self.labels: list[str] = index["labels"]
        self.problems: dict[int, str] = dict(index["problems"])
        self.aspects = np.array(index["aspects"], np.float32)
        self.images = np.asarray(np.memmap(folder / "images.u8", np.uint8, "r", shape=(len(self), *size, 3)))

    def __len__(self) -> int:
        return len(self.labels)

    def read(self, indices: Indices, size: Size = PAPER_SIZE) -> Crops:
        if size != self.size:  # for a model of another size
            return CachedSet(self._source, self._name, size).read(indices, size)
        listed = indices.tolist()
        problems = {row: self.problems[index] for row, index in enumerate(listed) if index in self.problems}
        return Crops(
            self.images[indices], self.aspects[indices], [self.labels[index] for index in listed], problems
        )


def _build(source: CropSet, name: str, size: Size, folder: Path) -> None:
    needed, free = len(source) * math.prod(size) * 3, shutil.disk_usage(folder).free
    if needed > free:
        raise StrcrError(
            f"Caching {name} needs {needed / 1e9:.1f} GB in {folder.parent}, but {free / 1e9:.1f} are free. "
            "Lower rendered_words or cache_crops, or point STRCR_HOME at a larger disk."
        )
    labels: list[str] = []
    aspects: list[float] = []
    problems: list[tuple[int, str]] = []
    hasher = hashlib.sha256()
    with (
        atomic_write(folder / "images.u8") as file,
        progress_bar(f"preparing {name}", len(source), "crop") as bar,
    ):
        for crops in chunks(source, size, parallel=len(source) >= PARALLEL_FROM):
            problems += [(len(labels) + row, reason) for row, reason in crops.problems.items()]
            labels += crops.labels
            aspects += crops.aspects.tolist()
            file.write(crops.images.data)
            hasher.update(crops.images.data)
            bar.update(len(crops))
    index = {"labels": labels, "aspects": aspects, "problems": problems}
    write_json(folder / "index.json", {"fingerprint": digest([hasher.hexdigest(), index]), **index})
