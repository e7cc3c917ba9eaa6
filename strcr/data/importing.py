"""Any source of crops, checked and stored as an LMDB."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from strcr.data.crops import pieces
from strcr.data.image_files import files_below, find_lmdbs, is_image_name
from strcr.data.images import MISSING
from strcr.data.lmdb_set import LmdbSet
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


@dataclass
class Imported:
    origin: Path  # what was read: for a folder with a label file, that file
    count: int = 0
    first_labels: list[str] = field(default_factory=list)
    rejections: Rejections = field(default_factory=Rejections)
    unused: str | None = None  # what the source holds that was left out


def import_crops(
    path: Path, dest: Path, *, images: Path | None, label_column: str | None, labeled: bool, overwrite: bool
) -> Imported:
    origin, rows = _open(path, dest, images, label_column, labeled)
    imported = Imported(origin)
    write_lmdb(dest, _records(rows, imported), overwrite)
    if path.is_dir() and labeled:
        imported.unused = _unused(path, imported)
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
    if not imported.count:
        remedy = REMEDIES.get(imported.rejections.counts.most_common(1)[0][0], REMEDY)
        raise StrcrError(f"No row of {imported.origin} can be used:\n{imported.rejections}\n{remedy}")


def _unused(folder: Path, imported: Imported) -> str | None:
    """A folder's label file is a guess: it may be mere notes, or the real one may have been missed."""
    rows = imported.count + imported.rejections.counts.total()
    if imported.origin != folder and (images := sum(map(is_image_name, files_below(folder)))) > rows:
        return (
            f"{folder} holds {images:,} images, but {imported.origin.name} has rows for only {rows:,}. "
            "To store them all without labels, add --unlabeled."
        )
    if not imported.first_labels:
        texts = (Path(file) for file in files_below(folder) if file.lower().endswith(TEXT_SUFFIXES))
        if text := next((file for file in texts if not NOT_LABELS.match(file.name)), None):
            return f"{text} gave no labels: it names no image file with its extension."
    return None


def _open(
    path: Path, dest: Path, images: Path | None, label_column: str | None, labeled: bool
) -> tuple[Path, Iterable[Row]]:
    """What is read, and its rows."""
    if path.name != "data.mdb" and not (path / "data.mdb").exists():
        source = read_source(path, images, label_column, labeled)
        rows = iter(source)
        if first := next(rows, None):
            if labeled and not source.label_files and _stores(path) - {dest.resolve()}:
                raise StrcrError(
                    f"{path} holds both LMDBs and image files. Name an LMDB, or add --unlabeled."
                )
            origin = source.label_files[0] if len(source.label_files) == 1 else path
            return origin, itertools.chain([first], rows)
    stores = _stores(path)
    if not stores:
        raise StrcrError(f"{path} holds no crops. Name a folder of images, or a label file with rows.")
    if dest.resolve() in stores:
        raise StrcrError(f"{dest} is the source, which is never replaced. Choose a new folder.")
    if any(map(dest.resolve().is_relative_to, stores)):
        raise StrcrError(f"{dest} is inside the source, which would then hold each crop twice.")
    return path, _lmdb_rows(LmdbSet(path), labeled)


def _stores(path: Path) -> set[Path]:
    """The real folders of the LMDBs at or below `path`."""
    folders = [path.parent] if path.name == "data.mdb" else find_lmdbs(path)
    return {(folder / "data.mdb").resolve().parent for folder in folders}


def _lmdb_rows(stored: LmdbSet, labeled: bool) -> Iterator[Row]:
    records = itertools.chain.from_iterable(map(stored.records, pieces(len(stored), RECORDS_AT_ONCE)))
    for number, (image, label) in enumerate(records, 1):
        problem = MISSING if image is None else None
        if labeled and label and "\N{REPLACEMENT CHARACTER}" in label:
            problem = "label that is not UTF-8"
        yield Row(number, image, label if labeled else None, problem, "record")
