"""Lists of words as people save them."""

import re
import unicodedata
from pathlib import Path

from strcr.errors import StrcrError

MAX_BYTES = 100_000_000


def read_lines(path: Path) -> list[str]:
    if path.stat().st_size > MAX_BYTES:
        raise StrcrError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB for a word list.")
    try:
        return tidy_lines(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise StrcrError(f"{path} is not UTF-8 text. Save it as UTF-8, one word a line.") from None


def tidy_lines(text: str) -> list[str]:
    """In NFC, with single plain spaces, and without empty lines or a spreadsheet's empty rows."""
    text = re.sub(r"[^\S\t\n]+", " ", unicodedata.normalize("NFC", text))
    return [line for line in map(str.strip, text.split("\n")) if line.strip(",;")]
