"""Label files with a row a line: the toolkits' own, in which a quote is text, and spreadsheets' CSV."""

import csv
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from strcr.data.image_files import SUFFIXES, is_image_name
from strcr.data.sources.columns import NO_LABELS, image_column, is_label_name, label_column
from strcr.data.sources.rows import NO_NAME, Row
from strcr.errors import StrcrError

SAMPLE = 1000  # lines that decide the layout
SUFFIX = rf"(?i:{'|'.join(map(re.escape, SUFFIXES))})"
NAMES_IMAGE = re.compile(rf"""{SUFFIX}(?=$|[\s"',;|])""")
AFTER_NAME = re.compile(rf"""{SUFFIX}(?!"[^\t]*"\]\t)(?:"\]|["'])?(?: *([\t,;|])|( )+\S)""")
BEFORE_NAME = re.compile(rf"""([\t,;|])(?:[^\t,;|]*{SUFFIX}| *"[^"]*{SUFFIX}")\s*$""")
ICDAR = re.compile(rf'\s*([^"\t]+?{SUFFIX})\s*, +"(.*)"\s*')
SPACED = re.compile(rf"\s*(.+?{SUFFIX})(?:\s+(.*))?")
MJSYNTH = re.compile(rf"(?:.*[/\\])?\d+_(.+)_(\d+){SUFFIX}")
NO_ROWS = "no line names an image. A row needs a file name with its extension, and a label."
EXTRA_FIELDS = "more fields than the other rows"


def numbered_lines(file: Path) -> Iterator[tuple[int, str]]:
    with file.open(encoding="utf-8") as text:
        for number, line in enumerate(text, 1):
            yield number, line.rstrip("\n").removeprefix("\N{BYTE ORDER MARK}")  # joined files have several


def read_delimited(file: Path, column: str | None) -> Iterator[Row]:
    filled = ((number, line) for number, line in numbered_lines(file) if line.strip())
    sample = list(itertools.islice(filled, SAMPLE))
    named = [line for _, line in sample if NAMES_IMAGE.search(line)]
    if not named:
        raise StrcrError(NO_ROWS)
    separator = _separator(named)
    if separator == " ":
        return _read_spaced(file, sample)
    if _is_icdar(file, named):
        return _read_icdar(file, sample)
    table = _find_table(file, separator, sample, column)
    if (table.image, table.label, table.width) == (0, 1, 2) and not _is_csv(file, table):
        return _read_pairs(file, table)
    return _read_csv(file, table)


def _separator(named: list[str]) -> str:
    """Labels may hold any character, so only the one next to the file name counts."""
    matches = (AFTER_NAME.search(line) or BEFORE_NAME.search(line) for line in named)
    found = Counter(match[match.lastindex or 0] for match in matches if match)
    if not found:
        raise StrcrError(NO_LABELS)
    return found.most_common(1)[0][0]


def _is_icdar(file: Path, named: list[str]) -> bool:
    labels = [match[2] for match in map(ICDAR.fullmatch, named) if match]
    # A CSV with a space after its commas looks the same, but doubles its quotes or has more columns.
    is_csv = file.suffix.lower() == ".csv" and any('"' in re.sub(r"\\.", "", label) for label in labels)
    return 2 * len(labels) > len(named) and not is_csv


def _body(file: Path, sample: list[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """The filled lines, without a header and any title above it."""
    above = itertools.takewhile(lambda entry: not NAMES_IMAGE.search(entry[1]), sample)
    named = ((number, line.split()[0].rstrip(",")) for number, line in above if is_label_name(line))
    header = max((number for number, first in named if _may_head(first)), default=0)
    return ((number, line) for number, line in numbered_lines(file) if number > header and line.strip())


def _read_icdar(file: Path, sample: list[tuple[int, str]]) -> Iterator[Row]:
    for number, line in _body(file, sample):
        if match := ICDAR.fullmatch(line):
            yield Row(number, match[1], re.sub(r'\\(["\\])', r"\1", match[2]))
        else:
            name, _, label = line.partition(",")  # some writers quote only where they must
            yield Row(number, name, label)


def _read_spaced(file: Path, sample: list[tuple[int, str]]) -> Iterator[Row]:
    def word_in_name(match: re.Match[str]) -> str | None:
        """MJSynth writes `1_Word_55044.jpg 55044`: the number is the word's place in its lexicon."""
        parts = MJSYNTH.fullmatch(match[1])
        return parts[1] if parts and parts[2] == (match[2] or "").strip() else None

    matches = [match for _, line in sample if (match := SPACED.fullmatch(line))]
    is_mjsynth = 2 * sum(word_in_name(match) is not None for match in matches) > len(matches)
    for number, line in _body(file, sample):
        if match := SPACED.fullmatch(line):
            yield Row(number, match[1], word_in_name(match) if is_mjsynth else match[2])
        else:
            yield Row(number, problem=NO_NAME)


@dataclass(frozen=True)
class _Table:
    separator: str
    header: list[str]  # empty if there is none
    start: int  # the last line above the rows
    image: int
    label: int
    width: int
    from_toolkit: bool  # such a file has no quoting, unless a spreadsheet has saved it since


def _find_table(file: Path, separator: str, sample: list[tuple[int, str]], column: str | None) -> _Table:
    lines = [(number, [cell.strip() for cell in cells]) for number, cells in _split(sample, separator)]
    rows = [cells for _, cells in lines if any(map(_is_image_cell, cells))]
    if not rows:
        raise StrcrError(NO_ROWS)
    start, header = _find_header(lines, list(map(_is_image_cell, rows[0])).index(True))
    from_toolkit = header == ["filename", "words"] or (separator == "\t" and not header)
    spare = min(map(len, rows)) - len(header)
    if header and spare > 0 and len(rows) > 1 and not from_toolkit:
        if any(any(cells[len(header) :]) for cells in rows):
            raise StrcrError(f"every row has more fields than the header in line {start}. Name them all.")
        header = header + [""] * spare

    width = len(header) or max(2, Counter(map(len, rows)).most_common(1)[0][0])
    columns = [[cells[index] for cells in rows if index < len(cells)] for index in range(width)]
    names = [name or f"unnamed {index + 1}" for index, name in enumerate(header or [""] * width)]
    counts = [sum(map(_is_image_cell, cells)) for cells in columns]
    image = names.index(image_column([names[i] for i in range(width) if 2 * counts[i] >= max(counts)]))
    others = [index for index in range(width) if index != image]
    filled = [index for index in others if any(columns[index]) or is_label_name(names[index])] or others[:1]
    if not header and len(filled) > 1:
        raise StrcrError(f"it has {width} columns and no header. Add one, with `label` above the labels.")
    label = names.index(label_column([names[index] for index in filled], column)) if header else filled[0]
    return _Table(separator, header, start, image, label, width, from_toolkit)


def _find_header(lines: list[tuple[int, list[str]]], image: int) -> tuple[int, list[str]]:
    """The last line above the rows that names a label column or, failing that, has several cells."""
    above = list(itertools.takewhile(lambda line: not any(map(_is_file_name, line[1])), lines))
    hints = [line for line in above if line[1][0].lower().startswith("sep=")]
    headers = [line for line in above if sum(map(bool, line[1])) > 1 and line not in hints]
    headers = [line for line in headers if all(map(_may_head, line[1][image : image + 1]))]
    named = [line for line in headers if any(map(is_label_name, line[1]))]
    return (named or headers or [(hints[0][0] if hints else 0, [])])[-1]


def _may_head(cell: str) -> bool:
    """Above the file names, `word_1` or `a.pgn` is a faulty row, which must not vanish as a header."""
    return not (re.search(r"\d", cell) or _is_file_name(cell))


def _is_image_cell(cell: str) -> bool:
    return is_image_name(cell.removesuffix('"]'))


def _split(sample: list[tuple[int, str]], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record's last line number and cells. From a stray quote on, every line is a record."""
    lines = (line + "\n" for _, line in sample)
    reader, done = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 0
    with suppress(csv.Error):
        for cells in reader:
            done = reader.line_num
            yield sample[done - 1][0], cells
    for number, line in sample[done:]:
        yield number, next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _is_file_name(cell: str) -> bool:
    """With any extension, so that a first row with a mistyped one is not taken for a header."""
    return _is_image_cell(cell) or bool(re.fullmatch(r"\S+\.[a-zA-Z]{3,4}", cell) and not is_label_name(cell))


def _records(file: Path, table: _Table) -> Iterator[tuple[int, list[str], str]]:
    """The first line's number, the cells and the text as written, of each record under the header."""
    written: list[str] = []

    def lines() -> Iterator[str]:
        for _, line in itertools.islice(numbered_lines(file), table.start, None):
            written.append(line)
            yield line.rstrip(" ") + "\n"

    number = table.start + 1
    try:
        for cells in csv.reader(lines(), delimiter=table.separator, skipinitialspace=True, strict=True):
            yield number, cells, "\n".join(written)
            number += len(written)
            written.clear()
    except csv.Error:
        raise StrcrError(
            f'line {number} has a stray quote. Put the field in quotes and double those inside: "a ""b""".'
        ) from None


def _is_csv(file: Path, table: _Table) -> bool:
    """Whether a CSV writer made these two columns. If not, `a,b` and `"a"` are labels as they stand."""
    try:
        for _, cells, text in _records(file, table):
            if len(cells) > 2 or ("\n" in text and NAMES_IMAGE.search(text.partition("\n")[2])):
                return False
            if table.from_toolkit and len(cells) == 2 and text == f'{cells[0]}{table.separator}"{cells[1]}"':
                if table.separator not in cells[1] and "\n" not in cells[1]:
                    return False  # no writer quotes a label that does not need it, and leaves the name bare
            elif text.startswith("["):
                return False
    except StrcrError:
        return False
    return True


def _read_csv(file: Path, table: _Table) -> Iterator[Row]:
    # A spreadsheet that opens EasyOCR's file splits labels at their commas, into columns without a name.
    width = 2 if table.header[:3] == ["filename", "words", ""] and table.label == 1 else table.width
    mark = "'" if "character_confidences" in table.header else ""  # `strcr read` shields 007 as '007
    for number, cells, _ in _records(file, table):
        cells = [cell.strip().removeprefix(mark) for cell in cells]
        if any(cells) and cells != table.header:  # joined files repeat their header
            cells += [""] * (table.width - len(cells))
            problem = EXTRA_FIELDS if any(cells[width:]) else None
            yield Row(number, cells[table.image], cells[table.label], problem)


def _read_pairs(file: Path, table: _Table) -> Iterator[Row]:
    for number, line in itertools.islice(numbered_lines(file), table.start, None):
        name, _, label = (part.strip() for part in line.partition(table.separator))
        if not line.strip(f" {table.separator}") or [name, label] == table.header:
            continue
        quoting = not table.from_toolkit or name.startswith('"') or '""' in label[1:-1]
        problem = EXTRA_FIELDS if "\t" in label else None
        if quoting and re.fullmatch(r'"([^"]|"")*"', label):
            label = label[1:-1].replace('""', '"')
        elif name.startswith('"') and f'"{table.separator}' in label:
            problem = EXTRA_FIELDS
        for each in _names(name):
            yield Row(number, each, label, problem)


def _names(cell: str) -> list[str]:
    """PaddleOCR may give several images of one word, as a JSON list."""
    if re.fullmatch(r'\[\s*"[^"\\]*"(\s*,\s*"[^"\\]*")*\s*\]', cell):
        return list(json.loads(cell, strict=False))
    return [cell.strip('"')]
