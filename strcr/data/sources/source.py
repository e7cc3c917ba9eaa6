"""A source's format is recognized, and its rows come out alike whatever it was."""

import csv
import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from strcr.data.image_files import files_below, images_below, is_image_name
from strcr.data.images import MISSING
from strcr.data.sources import readings
from strcr.data.sources.columns import is_label_name
from strcr.data.sources.delimited import read_delimited
from strcr.data.sources.disputes import with_disputes_rejected
from strcr.data.sources.labels import BOXES, label_problem, refuse_joined_column, refuse_other_content
from strcr.data.sources.layout import HEAD_BYTES, WORKBOOKS, holds_answers, label_files
from strcr.data.sources.locator import Locator
from strcr.data.sources.pairs import image_pairs, read_pairs
from strcr.data.sources.rows import NO_NAME, Listing, Row
from strcr.data.sources.structured import read_json, read_json_lines, read_parquet
from strcr.data.sources.unused import images_without_rows, unread_texts
from strcr.errors import StrcrError

JUDGED_ROWS = 1000
# Line breaks and other control characters, and the halves of a pair that JSON's \u can spell.
NOT_TEXT = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


@dataclass
class Source:
    """Iterating reads the rows afresh, rejected ones included, and opens no image."""

    path: Path
    label_files: list[Path]  # none for a folder of crops; several for parquet shards or NAME.gt.txt files
    images: Path | None = None
    label_column: str | None = None
    labeled: bool = True
    _count: int = field(default=0, init=False)  # of the rows read last
    _folders: set[str] = field(default_factory=set, init=False)  # of their images

    @property
    def origin(self) -> Path:
        return self.label_files[0] if len(self.label_files) == 1 else self.path

    def __iter__(self) -> Iterator[Row]:
        self._count = 0
        for row in self._all_rows():
            self._count += 1
            if isinstance(row.image, str) and row.problem != NO_NAME:
                self._folders.add(row.image.rpartition("/")[0] or ".")
            yield row

    def unused(self) -> list[str]:
        """Notes on the images and text files that the rows, once they have been read, left out."""
        notes = []
        if self.labeled and self.label_files:
            notes += images_without_rows(self.path, self.origin, self._count, self._folders)
        if self.labeled and self.path.is_dir():
            notes += unread_texts(self.path, files_below(self.path), self.label_files)
        return notes

    def _all_rows(self) -> Iterator[Row]:
        if not self.label_files:
            refuse_options(self.path, "read as a folder of images", self.images, self.label_column)
            yield from (Row(n, image, unit="file") for n, image in enumerate(images_below(self.path), 1))
        elif pairs := image_pairs(map(str, self.label_files)):
            refuse_options(self.path, "read as a text file for each image", self.images, self.label_column)
            yield from (self._checked(row, str) for row in read_pairs(pairs))
        else:
            for file in self.label_files:
                with naming_faults(file):
                    yield from self._rows(file)

    def _rows(self, file: Path) -> Iterator[Row]:
        locator = Locator(file, self.images)
        listing = read_listing(file, self.label_column, self.labeled, locator)
        written = list(itertools.islice(listing.rows, JUDGED_ROWS))
        names = [_name(row.image) for row in written if isinstance(row.image, str)]
        locate = locator.for_names([name for name in names if is_image_name(name)] or names)
        embeds = any(isinstance(row.image, bytes) for row in written)
        if embeds:
            refuse_options(file, "a file that holds its own images", self.images, None)
        may_lack_labels = file.suffix.lower() == ".parquet" and not listing.column

        checked = functools.partial(
            self._checked,
            locate=locate,
            has_bare_names=listing.has_bare_names,
            may_lack_labels=may_lack_labels,
        )
        head = list(map(checked, written))
        rows = itertools.chain(head, map(checked, listing.rows))
        if not self.labeled:
            return rows
        labels = [row.label for row in head if row.label and not row.problem]
        if listing.separator:
            refuse_joined_column(labels, listing.separator)
        if self.label_column is None and not holds_answers(file.parent):
            refuse_other_content(labels, listing.column, is_label_name(listing.column))
        return rows if embeds else with_disputes_rejected(rows)

    def _checked(
        self,
        row: Row,
        locate: Callable[[str], str | None],
        has_bare_names: bool = False,
        may_lack_labels: bool = False,
    ) -> Row:
        number, image, label, problem, unit = row
        if isinstance(image, str) and problem != NO_NAME:
            image = _name(image) if unit != "file" else image
            path = None if not image or NOT_TEXT.search(image) else locate(image)
            if path is None:
                problem = problem or (MISSING if has_bare_names and image else NO_NAME)
            image = path or image
        if not image:
            problem = problem or NO_NAME
        if not self.labeled or may_lack_labels:
            return Row(number, image, None, BOXES if label_problem(label or "") == BOXES else problem, unit)
        label = unicodedata.normalize("NFC", (label or "").strip().replace("\N{NO-BREAK SPACE}", " "))
        return Row(number, image, label, problem or text_problem(label), unit)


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


@contextmanager
def naming_faults(file: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise StrcrError(f'{file} is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8").') from None
    except (StrcrError, csv.Error) as error:
        raise StrcrError(f"Cannot use {file}: {error}") from None


def refuse_options(path: Path, kind: str, images: Path | None, label_column: str | None) -> None:
    if images is not None or label_column is not None:
        option = "--label-column" if images is None else "--images"
        raise StrcrError(
            f"{option} has no effect, since {path} is {kind}. Leave it out, or name a label file."
        )


def read_listing(file: Path, column: str | None, labeled: bool, locator: Locator) -> Listing:
    suffix = file.suffix.lower()
    if suffix == ".parquet":
        return read_parquet(file, column, labeled)
    if suffix in WORKBOOKS:
        raise StrcrError('it is a workbook. Save it as "CSV UTF-8".')
    if is_image_name(file.name):
        raise StrcrError("it is one image. Name its folder, or a label file.")
    with file.open(encoding="utf-8-sig") as text:
        head = text.read(HEAD_BYTES).lstrip()
    if not head:
        raise StrcrError("it is empty.")
    if "\0" in head[:16]:
        raise StrcrError("it is not UTF-8 text. Save it as UTF-8.")
    if readings.holds_outcomes(head):
        raise StrcrError(readings.BY_PLACE)
    if labeled and readings.holds_photo_readings(head):
        raise StrcrError(readings.IN_PHOTOS)
    if labeled and column is None and readings.holds_readings(head):
        raise StrcrError(readings.UNCHECKED)
    if readings.holds_tsv_readings(head):
        return readings.read_tsv_readings(file, column)
    if re.match(r"\[\s*\{", head):
        return read_json(file, column, labeled, locator)
    if suffix in (".jsonl", ".ndjson") or re.match(r"\{.*\}\s*\n\s*\{", head):
        return read_json_lines(file, column, labeled, locator)
    return (read_json if suffix == ".json" else read_delimited)(file, column, labeled, locator)


def _name(written: str) -> str:
    return written.strip().replace("\\", "/")


def text_problem(label: str) -> str | None:
    if not label:
        return "no label"
    return label_problem(label) or (
        "line break or control character in the label" if NOT_TEXT.search(label) else None
    )
