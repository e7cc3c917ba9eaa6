"""A file of readings, from another tool or from strcr, as a word for each test crop."""

import codecs
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from strcr.data.crops import pieces
from strcr.data.sources.columns import NUMBERING, names_other_content
from strcr.data.sources.labels import refuse_joined_column
from strcr.data.sources.locator import Locator
from strcr.data.sources.readings import holds_outcomes
from strcr.data.sources.rows import NO_NAME, Row
from strcr.data.sources.source import naming_faults, read_listing
from strcr.data.stored_set import StoredSet
from strcr.errors import StrcrError
from strcr.evaluation.crop_names import CropNames
from strcr.evaluation.scoring import Outcome, parse_outcomes
from strcr.portable.words import Word

NO_ROW = Word("", 0.0, "no row")
_CONFIDENCE = re.compile(r"(?!char).*?(?<![a-z])(conf(idence)?|score|prob(ability)?)(?![a-z])", re.IGNORECASE)
_PREDICTED = re.compile(r"pred|reading|hypothes|recogni[sz]ed|ocr|output|result", re.IGNORECASE)


class FileReadings(NamedTuple):
    words: list[Word]  # one for each crop of each set, in order; NaN stands for no confidence
    unused_rows: int


def read_readings(file: Path, sets: Mapping[str, StoredSet]) -> FileReadings:
    if not file.is_file():
        raise StrcrError(f"There is no file of readings at {file}.")
    with naming_faults(file):
        outcomes = _outcomes(file)
        readings = _by_place(outcomes, sets) if outcomes else _by_name(file, CropNames(sets))
        if all(word is NO_ROW for word in readings.words):
            raise StrcrError(
                f"no row names a crop of {', '.join(sets)}. Name a crop by its image file or, in an LMDB, "
                "as FILE#NUMBER or by its number from 1."
            )
    return readings


def _outcomes(file: Path) -> list[Outcome]:
    """If `strcr eval --readings` or a run wrote the file."""
    content = file.read_bytes().removeprefix(codecs.BOM_UTF8).lstrip()
    if not holds_outcomes(content.decode(errors="replace")):
        return []
    try:
        return parse_outcomes(content)
    except (ValueError, TypeError):
        raise StrcrError("it is damaged, or not as `strcr eval --readings` wrote it.") from None


def _by_place(outcomes: list[Outcome], sets: Mapping[str, StoredSet]) -> FileReadings:
    rows = {(each.set, each.crop): each for each in outcomes}
    if len(rows) < len(outcomes):
        raise StrcrError("it has several rows for one crop.")
    words = []
    for name, crops in sets.items():
        for crop, label in enumerate(label for piece in pieces(len(crops)) for label in crops.labels(piece)):
            if (row := rows.pop((name, crop), None)) and row.label != label:
                raise StrcrError(
                    f"it is of other crops or labels: {name}#{crop + 1} is {label!r}, not {row.label!r}."
                )
            words.append(Word(row.text, row.confidence, row.problem) if row else NO_ROW)
    return FileReadings(words, len(rows))


def _by_name(file: Path, names: CropNames) -> FileReadings:
    """Of several rows that fit a crop, the one that has the most of its path counts."""
    fitting: dict[str, dict[int, list[tuple[Row, Word]]]] = {}
    unused = 0
    for row, word in _rows(file, _NamedCrops(file, names)):
        unused += 1
        if found := names.find(str(row.image or "").strip()):
            fitting.setdefault(found[0], {}).setdefault(found[1], []).append((row, word))
    words = {}
    for address, by_fit in fitting.items():
        (first, words[address]), *others = by_fit[max(by_fit)]
        unused -= 1 + len(others)
        for row, word in others:
            if word.text != words[address].text:
                raise StrcrError(f"{first.place} and {row.place} give different texts for {address}.")
    return FileReadings([words.get(address, NO_ROW) for address in names.addresses], unused)


class _NamedCrops(Locator):
    """Lets the readers of label files recognize names that are no files, such as the numbers in an LMDB."""

    def __init__(self, file: Path, names: CropNames) -> None:
        super().__init__(file)
        self._names = names

    def finds_most(self, names: list[str]) -> bool:
        return 2 * sum(self._names.may_know(name.strip()) for name in names) >= len(names) > 0


def _rows(file: Path, locator: Locator) -> Iterator[tuple[Row, Word]]:
    def cells(column: str | None) -> list[str]:
        if column not in columns:
            return [""] * len(rows)
        return [(row.label or "").strip() for row in read_listing(file, column, True, locator).rows]

    columns = read_listing(file, None, False, locator).columns
    text, confidence = _choose(columns)
    listing = read_listing(file, text, True, locator)
    rows = list(listing.rows)
    if listing.separator:
        refuse_joined_column([row.label for row in rows if row.label], listing.separator)
    for row, score, problem in zip(rows, cells(confidence), cells("problem"), strict=True):
        if row.problem and row.problem != NO_NAME:
            raise StrcrError(f"{row.place}: {row.problem}.")
        yield row, Word((row.label or "").strip(), _number(score, row), problem or None)


def _choose(columns: Sequence[str]) -> tuple[str | None, str | None]:
    """The columns of the text and the confidence. Beside a `label`, the other text is the reading."""
    if not (named := [name for name in columns if not name.isdigit()]):
        if len(columns) > 2:
            raise StrcrError("it has more columns than name, text and confidence. Add a header with `text`.")
        text, confidence, *_ = *columns, None, None
        return text, confidence
    scores = list(filter(_CONFIDENCE.match, named))
    others = [name for name in named if name not in scores and name.lower() not in NUMBERING]
    tiers = [
        list(filter(_PREDICTED.search, others)),
        [name for name in others if name.lower() == "text"],
        [name for name in others if not names_other_content(name)],
    ]
    if len(texts := next(filter(None, tiers), [])) != 1:
        found = ", ".join(map(repr, texts or named))
        raise StrcrError(f"which of {found} holds the readings? Keep just that one, and call it `text`.")
    if len(scores) > 1:
        raise StrcrError(f"which of {', '.join(map(repr, scores))} is the confidence? Keep just that one.")
    return texts[0], next(iter(scores), None)


def _number(cell: str, row: Row) -> float:
    """On the tool's own scale, which may be percent, log-probability, or -1 for no reading."""
    if cell.lower() in ("", "nan", "na", "n/a", "none", "null"):
        return math.nan
    try:
        if (number := float(cell.removesuffix("%").replace(",", "."))) <= 100 and number > -1e9:
            return number
    except ValueError:
        pass
    raise StrcrError(
        f"{row.place} has {cell!r} in the place of a confidence. Name the columns in a header, with `text` "
        "above the readings."
    )
