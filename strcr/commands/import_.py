"""`strcr import`."""

import itertools
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from strcr.data.crops import CHUNK
from strcr.data.lmdb_set import LmdbSet, find_lmdbs
from strcr.data.lmdb_writer import write_lmdb
from strcr.data.sources import Rejections, Row, read_source
from strcr.data.sources.intact import MISSING, intact_records
from strcr.errors import StrcrError
from strcr.progress import progress_bar

REMEDIES = {
    MISSING: "Name the images' folder with --images DIR.",
    "no label": "Fill in the labels, or add --unlabeled.",
    "corrupt image": "Convert the images to JPEG or PNG.",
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
    labeled = False

    def records() -> Iterator[tuple[bytes, str | None]]:
        nonlocal labeled
        count = 0
        with progress_bar("Importing", 0, "crop") as bar:
            for count, record in enumerate(intact_records(rows, rejections), 1):
                labeled |= record[1] is not None
                yield record
                if count % 100 == 0:
                    bar.update(100)
        if not count:
            remedy = REMEDIES.get(rejections.counts.most_common(1)[0][0], REMEDY)
            raise StrcrError(f"No row of {origin} can be used:\n{rejections}\n{remedy}")

    count = write_lmdb(arguments.dest, records(), arguments.overwrite)
    kind = "labeled" if labeled else "unlabeled"
    print(f"Stored {count:,} {kind} crops from {origin} in {arguments.dest}.")
    if rejections.counts:
        print(f"Rejected {rejections.counts.total():,}:\n{rejections}", file=sys.stderr)
    return 0


def _open(arguments: Namespace) -> tuple[Path, Iterable[Row]]:
    """What is read, and its rows."""
    path, wanted = arguments.source, not arguments.unlabeled
    if path.name != "data.mdb" and not (path / "data.mdb").exists():
        source = read_source(path, arguments.images, arguments.label_column, wanted)
        rows = iter(source)
        if first := next(rows, None):
            origin = source.label_files[0] if len(source.label_files) == 1 else path
            return origin, itertools.chain([first], rows)
        if not any(find_lmdbs(path)):
            raise StrcrError(f"{path} holds no crops. Name a folder of images, or a label file with rows.")
    stored = LmdbSet(path)
    if arguments.dest.resolve() in (folder.resolve() for folder in find_lmdbs(stored.path)):
        raise StrcrError(f"{arguments.dest} is the source, which is never replaced. Choose a new folder.")
    return path, _lmdb_rows(stored, wanted)


def _lmdb_rows(stored: LmdbSet, labeled: bool) -> Iterator[Row]:
    for start in range(0, len(stored), CHUNK):
        records = stored.records(np.arange(start, min(start + CHUNK, len(stored))))
        for number, (image, label) in enumerate(records, start + 1):
            problem = MISSING if image is None else None
            if labeled and label and "\ufffd" in label:
                problem = "label that is not UTF-8"
            yield Row(number, image, label if labeled else None, problem, "record")
