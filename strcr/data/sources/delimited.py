"""Label files with a row a line: the toolkits' own, in which a quote is text, and spreadsheets' CSV."""

import csv
import functools
import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from strcr.data.image_files import SUFFIXES, is_image_name
from strcr.data.sources import columns
from strcr.data.sources.bare_names import STAND_IN, bare_name_pattern, last_header_line, with_stand_in
from strcr.data.sources.columns import NO_LABELS, image_column, is_label_name, label_column
from strcr.data.sources.label_studio import REGIONS
from strcr.data.sources.labels import BOXES
from strcr.data.sources.locator import Locator
from strcr.data.sources.rows import NO_NAME, Listing, Row
from strcr.errors import StrcrError

SAMPLE = 1000  # lines that decide the layout
SUFFIX = rf"(?i:{'|'.join(map(re.escape, SUFFIXES))})"
NAMES_IMAGE = re.compile(rf"""{SUFFIX}(?=$|[\s"',;|])""")
AFTER_NAME = re.compile(rf"""{SUFFIX}(?!"[^\t]*"\]\t)(?:"\]|["'])?(?: *([\t,;|])|( )+\S)""")
BEFORE_NAME = re.compile(rf"""([\t,;|])(?:[^\t,;|]*{SUFFIX}| *"[^"]*{SUFFIX}")\s*$""")
ICDAR = re.compile(rf'\s*([^"\t]+?{SUFFIX})\s*, +"(.*)"\s*')
RESAVED_ICDAR = re.compile(rf'{SUFFIX}"?[\t,;]" +""')
SPACED = re.compile(rf"\s*(.+?{SUFFIX})(?:\s+(.*))?")
MJSYNTH = re.compile(rf"(?:.*[/\\])?\d+_(.+)_(\d+){SUFFIX}")
NO_ROWS = (
    "no line names an image. A row needs a label, and a file name with its extension. A name without one "
    "must begin the row, and its image must be near the label file or in `strcr import --images DIR`."
)
EXTRA_FIELDS = "more fields than the other rows"

Lines = Callable[[], Iterator[tuple[int, str]]]  # numbered, and read afresh by each call
Sample = list[tuple[int, str]]

csv.field_size_limit(2**31 - 1)  # an over-long label is rejected by its line, not with the whole file


def numbered_lines(file: Path) -> Iterator[tuple[int, str]]:
    with file.open(encoding="utf-8") as text:
        for number, line in enumerate(text, 1):
            yield number, line.rstrip("\n").removeprefix("\N{BYTE ORDER MARK}")  # joined files have several


def read_delimited(file: Path, column: str | None, labeled: bool, locator: Locator) -> Listing:
    lines, is_csv = functools.partial(numbered_lines, file), file.suffix.lower() == ".csv"
    sample = [line for _, line in _sample(lines)]
    if any(map(NAMES_IMAGE.search, sample)):
        return _read(lines, is_csv, column, labeled)
    if not (pattern := bare_name_pattern(sample, locator)):
        raise StrcrError(NO_ROWS)
    start = last_header_line(_sample(lines), pattern, locator)
    listing = _read(lambda: with_stand_in(lines(), pattern, start), is_csv, column, labeled)
    rows = (row._replace(image=str(row.image or "").removesuffix(STAND_IN)) for row in listing.rows)
    return listing._replace(rows=rows, has_bare_names=True)


def _sample(lines: Lines) -> Sample:
    return list(itertools.islice(((number, line) for number, line in lines() if line.strip()), SAMPLE))


def _read(lines: Lines, is_csv: bool, column: str | None, labeled: bool) -> Listing:
    sample = _sample(lines)
    named = [line for _, line in sample if NAMES_IMAGE.search(line)]
    separator = _separator(named)
    if separator == " ":
        start, header = _spaced_header(sample, labeled)
        rows = _read_spaced(_filled(lines, start), sample, as_written=column is not None)
        return Listing(rows, columns.second_column(header, column), separator)
    if _is_icdar(named, is_csv):
        start, header = _spaced_header(sample, labeled)
        return Listing(_read_icdar(_filled(lines, start)), columns.second_column(header, column))
    if labeled and 2 * sum(1 for line in named if RESAVED_ICDAR.search(line)) > len(named):
        raise StrcrError(
            "a spreadsheet has saved ICDAR's format again, which made its quotes part of the labels. "
            "Use the original file, or delete the quotes in the cells."
        )
    table = _find_table(separator, sample, column, labeled)
    name = (table.header[table.label] if table.header else "") or str(table.label + 1)
    if (table.image, table.label, table.width) == (0, 1, 2) and not _is_csv(lines, table):
        return Listing(_read_pairs(lines, table), name, separator, columns=table.columns)
    return Listing(_read_csv(lines, table), name, columns=table.columns)


def _separator(named: list[str]) -> str:
    """Labels may hold any character, so only the one next to the file name counts."""
    matches = (AFTER_NAME.search(line) or BEFORE_NAME.search(line) for line in named)
    found = Counter(match[match.lastindex or 0] for match in matches if match)
    if not found:
        raise StrcrError(NO_LABELS)
    return found.most_common(1)[0][0]


def _is_icdar(named: list[str], is_csv: bool) -> bool:
    labels = [match[2] for match in map(ICDAR.fullmatch, named) if match]
    # A CSV with a space after its commas looks the same, but doubles its quotes or has more columns.
    is_csv = is_csv and any('"' in re.sub(r"\\.", "", label) for label in labels)
    return 2 * len(labels) > len(named) and not is_csv


def _spaced_header(sample: Sample, labeled: bool) -> tuple[int, list[str]]:
    """The last line above the rows, and its words, in a format that has room for only a name and a label."""
    start, header = 0, []
    for number, line in itertools.takewhile(lambda entry: not NAMES_IMAGE.search(entry[1]), sample):
        words = line.replace(",", " ").replace('"', " ").split()
        if words and _may_head(words[0]) and (is_label_name(line) or columns.names_other_content(line)):
            start, header = number, words
    names = list(itertools.dropwhile(columns.is_image_column, header))
    extra = [name for name in names if columns.names_other_content(name) or not is_label_name(name)]
    extra = [name for name in extra if name.lower() != "ground"]  # as in "ground truth"
    if labeled and extra and columns.is_image_column(header[0]):
        raise StrcrError(
            f"line {start} names the column {extra[0]!r}, which could end up in the labels. "
            "Separate the columns with tabs, and put `label` above the labels."
        )
    return start, header


def _filled(lines: Lines, start: int) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in lines() if number > start and line.strip())


def _read_icdar(body: Iterator[tuple[int, str]]) -> Iterator[Row]:
    for number, line in body:
        if match := ICDAR.fullmatch(line):
            yield Row(number, match[1], re.sub(r'\\(["\\])', r"\1", match[2]))
        else:
            name, _, label = line.partition(",")  # some writers quote only where they must
            yield Row(number, name, label, EXTRA_FIELDS if re.match(r'\s*".*"\s*,', label) else None)


def _read_spaced(body: Iterator[tuple[int, str]], sample: Sample, as_written: bool) -> Iterator[Row]:
    def word_in_name(match: re.Match[str]) -> str | None:
        """MJSynth writes `1_Word_55044.jpg 55044`: the number is the word's place in its lexicon."""
        parts = MJSYNTH.fullmatch(match[1])
        return parts[1] if parts and parts[2] == (match[2] or "").strip() else None

    matches = [match for _, line in sample if (match := SPACED.fullmatch(line))]
    is_mjsynth = not as_written and 2 * sum(word_in_name(match) is not None for match in matches) > len(
        matches
    )
    for number, line in body:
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
    columns: list[str]  # besides the images': by name or, without a header, the filled ones by number


def _find_table(separator: str, sample: Sample, column: str | None, labeled: bool) -> _Table:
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
    values = [[cells[index] for cells in rows if index < len(cells)] for index in range(width)]
    names = [name or f"unnamed {index + 1}" for index, name in enumerate(header or [""] * width)]
    counts = [sum(map(_is_image_cell, cells)) for cells in values]
    image = names.index(image_column([names[i] for i in range(width) if 2 * counts[i] >= max(counts)]))
    others = [index for index in range(width) if index != image]
    filled = [index for index in others if any(values[index]) or is_label_name(names[index])] or others[:1]
    filled = [index for index in filled if not any(map(REGIONS.match, values[index]))] or filled
    numbered = {str(index + 1): index for index in others}
    if column in numbered and column not in header:
        label = numbered[column]
    elif header and labeled:
        label = names.index(label_column([names[index] for index in (others if column else filled)], column))
    elif column is not None:
        raise StrcrError(f"it has no header, so give --label-column a number: {' or '.join(numbered)}.")
    elif labeled and len(filled) > 1:
        raise StrcrError(
            f"it has {width} columns and no header. Add one, with `label` above the labels, "
            "or give their column's number to `strcr import --label-column`."
        )
    else:
        label = filled[0] if filled else image
    offered = [header[at] for at in others if header and header[at]] or [str(at + 1) for at in filled]
    return _Table(separator, header, start, image, label, width, from_toolkit, offered)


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


def _split(sample: Sample, separator: str) -> Iterator[tuple[int, list[str]]]:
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


def _records(lines: Lines, table: _Table) -> Iterator[tuple[int, list[str], str]]:
    """The first line's number, the cells and the text as written, of each record under the header."""
    written: list[str] = []

    def noted() -> Iterator[str]:
        for _, line in itertools.islice(lines(), table.start, None):
            written.append(line)
            yield line.rstrip(" ") + "\n"

    number = table.start + 1
    try:
        for cells in csv.reader(noted(), delimiter=table.separator, skipinitialspace=True, strict=True):
            yield number, cells, "\n".join(written)
            number += len(written)
            written.clear()
    except csv.Error:
        raise StrcrError(
            f'line {number} has a stray quote. Put the field in quotes and double those inside: "a ""b""".'
        ) from None


def _is_csv(lines: Lines, table: _Table) -> bool:
    """Whether a CSV writer made these two columns. If not, `a,b` and `"a"` are labels as they stand."""
    if not any('"' in line for _, line in lines()):
        return False  # both readings agree, and the plain one is faster
    try:
        for _, cells, text in _records(lines, table):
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


def _read_csv(lines: Lines, table: _Table) -> Iterator[Row]:
    # A spreadsheet that opens EasyOCR's file splits labels at their commas, into columns without a name.
    width = 2 if table.header[:3] == ["filename", "words", ""] and table.label == 1 else table.width
    is_readings = any(map(columns.READINGS_FIELD.fullmatch, table.header))
    mark = "'" if is_readings else ""  # `strcr read` shields 007 as '007
    for number, cells, text in _records(lines, table):
        cells = [cell.strip().removeprefix(mark) for cell in cells]
        if any(cells) and cells != table.header:  # joined files repeat their header
            cells += [""] * (table.width - len(cells))
            problem = EXTRA_FIELDS if any(cells[width:]) else None
            if "{" in text and any(map(REGIONS.match, cells)):
                problem = BOXES
            yield Row(number, cells[table.image], cells[table.label], problem)


def _read_pairs(lines: Lines, table: _Table) -> Iterator[Row]:
    for number, line in itertools.islice(lines(), table.start, None):
        name, _, label = map(str.strip, line.partition(table.separator))
        if not line.strip(f" {table.separator}") or [name, label] == table.header:
            continue
        quoting = not table.from_toolkit or name.startswith('"') or '""' in label[1:-1]
        problem = EXTRA_FIELDS if "\t" in label else None
        if quoting and re.fullmatch(r'"(?:[^"]++|"")*+"', label):
            label = label[1:-1].replace('""', '"')
        elif name.startswith('"') and f'"{table.separator}' in label:
            problem = EXTRA_FIELDS
        for each in _names(name):
            yield Row(number, each, label, problem)


def _names(cell: str) -> list[str]:
    """PaddleOCR may give several images of one word, as a JSON list."""
    if cell.startswith("[") and re.fullmatch(r'\[\s*"[^"\\]*"(\s*,\s*"[^"\\]*")*\s*\]', cell):
        return list(json.loads(cell, strict=False))
    return [cell.strip('"')]
