"""The images that the arguments of `strcr read` stand for, listed afresh each time so that memory is flat."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from strcr.data.crops import pieces
from strcr.data.image_files import files_below, find_lmdbs, images_below, is_image_name
from strcr.errors import StrcrError

DATASET_SUFFIXES = (".txt", ".tsv", ".csv", ".json", ".jsonl", ".ndjson", ".parquet", ".mdb")

log = logging.getLogger(__name__)


class Input(NamedTuple):
    name: str  # the image's path or, for one inside a file, FILE#NUMBER
    image: str | bytes | None
    problem: str | None = None


def list_inputs(paths: list[Path]) -> tuple[int, Iterator[Input]]:
    """How many there are, and the inputs in order."""
    parts = []
    for path in paths:
        if not path.exists():
            raise StrcrError(f"{path} does not exist.")
        try:
            parts.append(_inputs(path))
        except StrcrError as error:
            if len(paths) == 1:
                raise
            parts.append((1, [Input(str(path), None, str(error).rstrip("."))]))  # as from `crops/*`
    return sum(count for count, _ in parts), (each for _, inputs in parts for each in inputs)


def _inputs(path: Path) -> tuple[int, Iterable[Input]]:
    if not path.is_dir():
        return (
            _dataset(path) if path.suffix.lower() in DATASET_SUFFIXES else (1, [Input(str(path), str(path))])
        )
    if count := sum(map(is_image_name, files_below(path))):
        if store := next(find_lmdbs(path), None):
            log.warning("%s holds image files, so LMDBs such as %s are not read.", path, store)
        return count, (Input(file, file) for file in images_below(path))
    return _dataset(path)


def _dataset(path: Path) -> tuple[int, Iterable[Input]]:
    # Imported here, since reading one image should not wait for them.
    from strcr.data.sources import read_source
    from strcr.data.sources.rows import NO_NAME
    from strcr.data.stored import open_set

    if path.suffix == ".mdb" or any(find_lmdbs(path)):
        stored = open_set(path)
        images = (image for indices in pieces(len(stored)) for image, _ in stored.records(indices))
        return len(stored), (Input(f"{path}#{number}", image) for number, image in enumerate(images, 1))
    source = read_source(path, labeled=False)
    if not (count := sum(1 for _ in source)):
        raise StrcrError(f"{path} holds no image files, no LMDB and no rows of a label file.")
    return count, (
        Input(f"{path}, {row.place}", None, row.problem)
        if row.problem == NO_NAME or not row.image
        else Input(row.image if isinstance(row.image, str) else f"{path}#{number}", row.image)
        for number, row in enumerate(source, 1)
    )
