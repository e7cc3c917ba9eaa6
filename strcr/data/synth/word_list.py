"""A user's word list: a word or phrase a line, with an optional frequency."""

import re
from pathlib import Path

from strcr.errors import StrcrError
from strcr.text_file import read_lines

COUNTED = re.compile(r"(.*?\S) ?([\t,; ]) ?(\d{1,20}(?:\.\d+)?(?:e[-+]?\d\d?)?)", re.IGNORECASE)
HEADER = re.compile(r".+[\t,; ](freq|frequency|counts?|weight)", re.IGNORECASE)


def read_word_list(path: Path, charset: str) -> list[tuple[str, float]]:
    """Each word and its frequency."""
    lines = read_lines(path)
    if len(lines) > 1 and HEADER.fullmatch(lines[0]) and COUNTED.fullmatch(lines[1]):
        del lines[0]
    if not lines:
        raise StrcrError(f"{path} holds no words.")
    rows = [match.groups() if (match := COUNTED.fullmatch(line)) else (line, "", "") for line in lines]
    has_column = _ends_in_frequencies(path, rows, charset)
    return [
        (word, float(count)) if separator == "\t" or (count and has_column) else (line, 1.0)
        for line, (word, separator, count) in zip(lines, rows, strict=True)
    ]


def _ends_in_frequencies(path: Path, rows: list[tuple[str, ...]], charset: str) -> bool:
    """With no tab to tell: `the 5021` has a frequency, but `AB 1234` and `1,50` may be all text."""
    counted = [row for row in rows if row[2]]
    if 2 * len(counted) <= len(rows):
        return False
    words, separators, counts = zip(*counted, strict=True)
    is_repetitive = 2 * len(set(words)) <= len(words)  # as in Room 1, Room 2
    if "\t" in separators or is_repetitive or not any(map(str.isalpha, "".join(words))):
        return False
    if set(separators).isdisjoint(charset):
        return True
    numbers = list(map(float, counts))
    is_ranked = len(numbers) >= 5 and numbers == sorted(numbers, reverse=True)
    is_prose = 2 * sum(word[0].islower() for word in words) >= len(words)
    if len(counted) >= 0.9 * len(rows) and (is_ranked or is_prose):
        return True
    raise StrcrError(
        f"Lines of {path} end in a number, as in '{''.join(counted[0])}'. If that is a frequency, put a tab "
        "before it. If it is part of the text, add a tab and 1 to the first line."
    )
