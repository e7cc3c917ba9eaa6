"""A source's format is recognized, and its rows come out alike whatever it was."""

import csv
import itertools
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from strcr.data.image_files import images_below, is_image_name
from strcr.data.sources.delimited import read_delimited
from strcr.data.sources.layout import WORKBOOKS, image_locator, label_files
from strcr.data.sources.rows import NO_NAME, Row
from strcr.data.sources.structured import read_json, read_json_lines, read_parquet
from strcr.errors import StrcrError

LOCATING_ROWS = 100
# Line breaks and other control characters, and the halves of a pair that JSON's \u can spell.
NOT_TEXT = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True)
class Source:
    """Iterating reads the rows afresh, rejected ones included, and opens no image."""

    path: Path
    label_files: list[Path]  # none for a folder of crops; several for parquet shards
    images: Path | None = None
    label_column: str | None = None
    labeled: bool = True

    def __iter__(self) -> Iterator[Row]:
        if not self.label_files:
            for number, image in enumerate(images_below(self.path), 1):
                yield Row(number, image, unit="file")
        for file in self.label_files:
            try:
                yield from self._rows(file)
            except UnicodeDecodeError:
                raise StrcrError(
                    f'{file} is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8").'
                ) from None
            except (StrcrError, csv.Error) as error:
                raise StrcrError(f"Cannot use {file}: {error}") from None

    def _rows(self, file: Path) -> Iterator[Row]:
        if file.suffix.lower() == ".parquet":
            rows = (_checked(row) for row in read_parquet(file, self.label_column, self.labeled))
        else:
            rows = (_checked(row, self.labeled) for row in _read_text(file, self.label_column))
        head = list(itertools.islice(rows, LOCATING_ROWS))
        names = [row.image for row in head if isinstance(row.image, str) and row.problem != NO_NAME]
        locate = image_locator(file, names, self.images)
        for number, image, label, problem, unit in itertools.chain(head, rows):
            path = locate(image) if isinstance(image, str) and problem != NO_NAME else image
            yield Row(number, path, label if self.labeled else None, problem, unit)


def read_source(
    path: Path, images: Path | None = None, label_column: str | None = None, labeled: bool = True
) -> Source:
    """A folder that holds a label file stands for that file, unless labels are not wanted."""
    if not path.exists():
        raise StrcrError(f"{path} does not exist.")
    if not path.is_dir():
        files = [path]
    elif not labeled and next(images_below(path), None):
        files = []
    else:
        files = label_files(path)
    return Source(path, files, images, label_column, labeled)


def _read_text(file: Path, column: str | None) -> Iterator[Row]:
    if file.suffix.lower() in WORKBOOKS:
        raise StrcrError('it is a workbook. Save it as "CSV UTF-8".')
    if is_image_name(file.name):
        raise StrcrError("it is one image. Name its folder, or a label file.")
    with file.open(encoding="utf-8-sig") as text:
        head = text.read(2**16).lstrip()
    if not head:
        raise StrcrError("it is empty.")
    if "\0" in head[:16]:
        raise StrcrError("it is not UTF-8 text. Save it as UTF-8.")
    if re.match(r"\[\s*\{", head):
        return read_json(file, column)
    if file.suffix.lower() in (".jsonl", ".ndjson") or re.match(r"\{.*\}\s*\n\s*\{", head):
        return read_json_lines(file, column)
    return read_json(file, column) if file.suffix.lower() == ".json" else read_delimited(file, column)


def _checked(row: Row, needs_label: bool = False) -> Row:
    image, label, problem = row.image, row.label, row.problem
    if isinstance(image, str):
        image = image.strip().replace("\\", "/")
    if label is not None or needs_label:
        label = unicodedata.normalize("NFC", (label or "").strip())
    if not problem:
        if not image or (isinstance(image, str) and (NOT_TEXT.search(image) or not is_image_name(image))):
            problem = NO_NAME
        elif label == "":
            problem = "no label"
        elif label and NOT_TEXT.search(label):
            problem = "line break or control character in the label"
        elif label and label.startswith('[{"transcription"'):
            problem = "boxes in a photo, not a crop's label"
    return Row(row.number, image, label, problem, row.unit)
