"""The output of `strcr read`, which looks like a label file but holds a model's guesses."""

import re
from pathlib import Path

from strcr.data.sources.columns import READINGS_FIELD, label_column
from strcr.data.sources.delimited import EXTRA_FIELDS, numbered_lines
from strcr.data.sources.rows import Listing, Row

UNCHECKED = (
    "it holds a model's readings, as `strcr read` writes them, and not labels. "
    "Once you have corrected them, store them with `strcr import --label-column text`."
)
_TSV_COLUMNS = ("text", "confidence")
IN_PHOTOS = (
    "it holds a model's readings of whole photos, as `strcr read --photos` writes them, and not the labels "
    "of crops. To get crops, use `strcr harvest`."
)
BY_PLACE = (
    "it holds a model's scored readings, as `strcr eval --readings` writes them. "
    "Its crop numbers are places in a set, and not the names of images."
)
_PHOTO_READING = re.compile(r"box_in_photo|\t[01]\.\d{4}\t(-?\d+,-?\d+ ?){4}")
_TSV_LINE = re.compile(r"[^\t\n]+\t[^\t\n]*\t[01]\.\d{4}\r?$", re.MULTILINE)


def holds_readings(head: str) -> bool:
    return bool(READINGS_FIELD.search(head)) or holds_tsv_readings(head) or holds_photo_readings(head)


def holds_outcomes(head: str) -> bool:
    """As `strcr eval --readings` and a run write them."""
    return all(f'"{field}"' in head.partition("\n")[0] for field in ("set", "crop", "similarity"))


def holds_photo_readings(head: str) -> bool:
    return bool(_PHOTO_READING.search(head.partition("\n")[0]))


def holds_tsv_readings(head: str) -> bool:
    return bool(_TSV_LINE.match(head))


def read_tsv_readings(file: Path, column: str | None) -> Listing:
    """They have no header, and a quote in them is text."""
    at = 2 if column == "confidence" else 1
    label_column(_TSV_COLUMNS, "text" if column == "2" else column)
    lines = ((number, line.split("\t")) for number, line in numbered_lines(file) if line.strip())
    rows = (
        Row(number, cells[0], "".join(cells[at : at + 1]), EXTRA_FIELDS if any(cells[3:]) else None)
        for number, cells in lines
    )
    return Listing(rows, "text", columns=_TSV_COLUMNS)
