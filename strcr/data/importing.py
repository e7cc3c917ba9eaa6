"""Any source of crops, checked and stored as an LMDB."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from strcr.data.image_files import files_below, find_lmdbs, is_image_name
from strcr.data.images import MISSING
from strcr.data.lmdb_writer import write_lmdb
from strcr.data.sources import Rejections, Row, Source, read_source
from strcr.data.sources.disputes import DISPUTED
from strcr.data.sources.intact import intact_records
from strcr.data.sources.labels import BOXES, JSON_TEXT, label_problem
from strcr.data.sources.source import refuse_options
from strcr.errors import StrcrError
from strcr.progress import progress_bar

RECORDS_AT_ONCE = 256
SHOWN_LABELS = 5
REMEDIES = {
    MISSING: "Name the images' folder with --images DIR.",
    "no label": "Fill in the labels, or add --unlabeled.",
    "corrupt image": "What it holds as images is damaged, or in an unknown format. Use JPEG or PNG files.",
    BOXES: "strcr needs an image for each word. Export the crops (in PPOCRLabel, Export Recognition Result).",
    JSON_TEXT: "Write just the text as each label, or choose another field with --label-column.",
    DISPUTED: "Keep one row for each image.",
}
REMEDY = "A row needs a word crop's file name, and its text as a label of one line."
NAME_CROPS = "Name a folder of images, or a label file with rows."


@dataclass
class Imported:
    origin: Path  # what was read: for a folder with a label file, that file
    count: int = 0
    first_labels: list[str] = field(default_factory=list)
    rejections: Rejections = field(default_factory=Rejections)
    unused: list[str] = field(default_factory=list)  # notes on what the source holds that was left out


def import_crops(
    path: Path, dest: Path, *, images: Path | None, label_column: str | None, labeled: bool, overwrite: bool
) -> Imported:
    if label_column is not None and not labeled:
        raise StrcrError("--label-column has no effect with --unlabeled. Leave one of them out.")
    source = _listed_source(path, dest, images, label_column, labeled)
    if source is None:
        refuse_options(path, "an LMDB", images, label_column)
    imported = Imported(source.origin if source else path)
    write_lmdb(dest, _records(source or _lmdb_rows(path, labeled), imported), overwrite)
    imported.unused = source.unused() if source else []
    return imported


def _records(rows: Iterable[Row], imported: Imported) -> Iterator[tuple[bytes, str | None]]:
    with progress_bar("Importing", 0, " crops") as bar:
        for image, label in intact_records(rows, imported.rejections):
            if label is not None and len(imported.first_labels) < SHOWN_LABELS:
                imported.first_labels.append(label)
            yield image, label
            imported.count += 1
            if imported.count % 100 == 0:
                bar.update(100)
    if not imported.count and not imported.rejections.counts:
        raise StrcrError(f"{imported.origin} holds no crops. {NAME_CROPS}")
    if not imported.count:
        remedy = REMEDIES.get(imported.rejections.counts.most_common(1)[0][0], REMEDY)
        raise StrcrError(f"No row of {imported.origin} can be used:\n{imported.rejections}\n{remedy}")


def _listed_source(
    path: Path, dest: Path, images: Path | None, label_column: str | None, labeled: bool
) -> Source | None:
    """None for an LMDB, or a tree of them."""
    if path.name != "data.mdb" and not (path / "data.mdb").exists():
        source = read_source(path, images, label_column, labeled)
        if source.label_files:
            return source
        if any(map(is_image_name, files_below(path))):
            if labeled and _stores(path) - {dest.resolve()}:
                raise StrcrError(
                    f"{path} holds both LMDBs and image files. Name an LMDB, or add --unlabeled."
                )
            return source
    stores = _stores(path)
    if not stores:
        raise StrcrError(f"{path} holds no crops. {NAME_CROPS}")
    if dest.resolve() in stores:
        raise StrcrError(f"{dest} is the source, which is never replaced. Choose a new folder.")
    if any(map(dest.resolve().is_relative_to, stores)):
        raise StrcrError(f"{dest} is inside the source, which would then hold each crop twice.")
    return None


def _stores(path: Path) -> set[Path]:
    """The real folders of the LMDBs at or below `path`."""
    folders = [path.parent] if path.name == "data.mdb" else find_lmdbs(path)
    return {(folder / "data.mdb").resolve().parent for folder in folders}


def _lmdb_rows(path: Path, labeled: bool) -> Iterator[Row]:
    # Slow to import, and seldom needed.
    from strcr.data.crops import pieces
    from strcr.data.lmdb_set import LmdbSet

    stored = LmdbSet(path)
    records = itertools.chain.from_iterable(map(stored.records, pieces(len(stored), RECORDS_AT_ONCE)))
    for number, (image, label) in enumerate(records, 1):
        problem = MISSING if image is None else None
        if labeled and label and not problem:
            problem = (
                "label that is not UTF-8" if "\N{REPLACEMENT CHARACTER}" in label else label_problem(label)
            )
        yield Row(number, image, label if labeled else None, problem, "record")
