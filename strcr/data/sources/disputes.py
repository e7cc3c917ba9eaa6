"""Images that a label file gives two different labels."""

import itertools
import os
import pickle
import tempfile
from array import array
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from strcr.data.sources.rows import Row

DISPUTED = "image that has two different labels"
ROWS_AT_ONCE = 1000


def with_disputes_rejected(rows: Iterator[Row]) -> Iterator[Row]:
    """Nothing shows which label is right, so all go. The rows wait on disk, and only hashes in memory."""
    hashes, batches = array("q"), 0
    with tempfile.TemporaryFile() as spool:
        while batch := list(itertools.islice(rows, ROWS_AT_ONCE)):
            pickle.dump(list(map(tuple, batch)), spool)
            batches += 1
            for row in batch:
                if not row.problem:
                    hashes.extend((_image_hash(row), hash(row.label)))
        disputed = _with_several_labels(*np.array(hashes).reshape(-1, 2).T)
        spool.seek(0)
        for _ in range(batches):
            for row in map(Row._make, pickle.load(spool)):
                is_disputed = disputed and not row.problem and _image_hash(row) in disputed
                yield row._replace(problem=DISPUTED) if is_disputed else row


def _image_hash(row: Row) -> int:
    return hash(os.path.normpath(row.image or ""))


def _with_several_labels(images: NDArray[np.int64], labels: NDArray[np.int64]) -> set[int]:
    order = images.argsort()
    images, labels = images[order], labels[order]
    return set(images[1:][(images[1:] == images[:-1]) & (labels[1:] != labels[:-1])].tolist())
