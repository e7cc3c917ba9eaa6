"""`strcr import`."""

import itertools
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from strcr.data.image_files import files_below, find_lmdbs, is_image_name
from strcr.data.images import MISSING
from strcr.data.lmdb_writer import write_lmdb
from strcr.data.sources import Rejections, Row, read_source
from strcr.data.sources.intact import intact_records
from strcr.data.sources.layout import NOT_LABELS, TEXT_SUFFIXES
from strcr.errors import StrcrError
from strcr.progress import progress_bar

RECORDS_AT_ONCE = 256
SHOWN_LABELS = 5
REMEDIES = {
    MISSING: "Name the images' folder with --images DIR.",
    "no label": "Fill in the labels, or add --unlabeled.",
    "corrupt image": "What it holds as images is damaged, or in an unknown format. Use JPEG or PNG files.",
}
REMEDY = "A row needs a word crop's file name, with its extension, and a label of one line."


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="SOURCE", help="a folder of crops, or a label file")
    parser.add_argument("dest", type=Path, metavar="DEST", help="the folder of the new LMDB")
    parser.add_argument("--images", type=Path, metavar="DIR", help="where the label file's images are")
    parser.add_argument("--label-column", metavar="NAME", help="the column or field that holds the labels")
    parser.add_argument("--unlabeled", action="store_true", help="store the images only")
    parser.add_argument("--overwrite", action="store_true", help="replace the LMDB in DEST")


def run(arguments: Namespace) -> int:
    origin, rows = _open(arguments)
    rejections = Rejections()
    labels: list[str] = []

    def records() -> Iterator[tuple[bytes, str | None]]:
        count = 0
        with progress_bar("Importing", 0, " crops") as bar:
            for count, record in enumerate(intact_records(rows, rejections), 1):
                if record[1] is not None and len(labels) < SHOWN_LABELS:
                    labels.append(record[1])
                yield record
                if count % 100 == 0:
                    bar.update(100)
        if not count:
            remedy = REMEDIES.get(rejections.counts.most_common(1)[0][0], REMEDY)
            raise StrcrError(f"No row of {origin} can be used:\n{rejections}\n{remedy}")

    count = write_lmdb(arguments.dest, records(), arguments.overwrite)
    kind = "labeled" if labels else "unlabeled"
    print(f"Stored {count:,} {kind} crops from {origin} in {arguments.dest}.")
    if labels:
        print(f"The first labels: {', '.join(map(repr, labels))}")
    if rejections.counts:
        print(f"Rejected {rejections.counts.total():,}:\n{rejections}", file=sys.stderr)
    if arguments.source.is_dir() and not arguments.unlabeled:
        _name_unused(arguments.source, origin, count + rejections.counts.total(), bool(labels))
    return 0


def _name_unused(folder: Path, origin: Path, rows: int, labeled: bool) -> None:
    """A folder's label file is a guess: it may be mere notes, or the real one may have been missed."""
    if origin != folder and (images := sum(map(is_image_name, files_below(folder)))) > rows:
        print(
            f"{folder} holds {images:,} images, but {origin.name} has rows for only {rows:,}. "
            "To store them all without labels, add --unlabeled.",
            file=sys.stderr,
        )
    elif not labeled:
        texts = (Path(file) for file in files_below(folder) if file.lower().endswith(TEXT_SUFFIXES))
        if text := next((file for file in texts if not NOT_LABELS.match(file.name)), None):
            print(f"{text} gave no labels: it names no image file with its extension.", file=sys.stderr)


def _open(arguments: Namespace) -> tuple[Path, Iterable[Row]]:
    """What is read, and its rows."""
    path, labeled = arguments.source, not arguments.unlabeled
    dest = (arguments.dest / "data.mdb").resolve()
    first = None
    if path.name != "data.mdb" and not (path / "data.mdb").exists():
        source = read_source(path, arguments.images, arguments.label_column, labeled)
        rows = iter(source)
        first = next(rows, None)
        if first and (source.label_files or not labeled or not set(_stores(path)) - {dest}):
            origin = source.label_files[0] if len(source.label_files) == 1 else path
            return origin, itertools.chain([first], rows)
    if first:
        raise StrcrError(f"{path} holds both LMDBs and image files. Name an LMDB, or add --unlabeled.")
    stores = _stores(path)
    if not stores:
        raise StrcrError(f"{path} holds no crops. Name a folder of images, or a label file with rows.")
    if dest in stores:
        raise StrcrError(f"{arguments.dest} is the source, which is never replaced. Choose a new folder.")
    if any(dest.is_relative_to(store.parent) for store in stores):
        raise StrcrError(f"{arguments.dest} is inside the source, which would then hold each crop twice.")
    return path, _lmdb_rows(path, labeled)


def _stores(path: Path) -> list[Path]:
    folders = [path.parent] if path.name == "data.mdb" else find_lmdbs(path)
    return [(folder / "data.mdb").resolve() for folder in folders]


def _lmdb_rows(path: Path, labeled: bool) -> Iterator[Row]:
    from strcr.data.lmdb_set import LmdbSet  # slow to import, and seldom needed

    stored = LmdbSet(path)
    for start in range(0, len(stored), RECORDS_AT_ONCE):
        records = stored.records(np.arange(start, min(start + RECORDS_AT_ONCE, len(stored))))
        for number, (image, label) in enumerate(records, start + 1):
            problem = MISSING if image is None else None
            if labeled and label and "\ufffd" in label:
                problem = "label that is not UTF-8"
            yield Row(number, image, label if labeled else None, problem, "record")
