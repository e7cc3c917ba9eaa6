"""Any two models, or files of readings, on the same labeled sets."""

import itertools
import os
from collections.abc import Mapping
from pathlib import Path

from strcr.data.sources.layout import LABEL_SUFFIXES
from strcr.data.stored_set import StoredSet
from strcr.evaluation.protocols import strictest
from strcr.evaluation.readings_file import NO_ROW, FileReadings, read_readings
from strcr.evaluation.recognizer import Recognizer
from strcr.evaluation.scoring import Results, evaluate, protocol_for, score_readings
from strcr.evaluation.verdict import Side, Verdict

Name = str | os.PathLike[str]


def compare(
    before: Name,
    after: Name,
    sets: Mapping[str, StoredSet],
    protocol: str = "auto",
    device: str = "auto",
    precision: str = "auto",
) -> Verdict:
    """`auto` is the stricter of the protocols that each side would get alone."""
    opened = [(os.fspath(name), _open(name, sets, device, precision)) for name in (before, after)]
    if protocol == "auto":
        charsets = (each.description.charset if isinstance(each, Recognizer) else None for _, each in opened)
        protocol = strictest(protocol_for(protocol, charset, sets.values()) for charset in charsets)
    sides = [Side(name, _score(each, sets, protocol)) for name, each in opened]
    return Verdict(sides, [note for name, each in opened for note in _notes(name, each)])


def _open(
    name: Name, sets: Mapping[str, StoredSet], device: str, precision: str
) -> Recognizer | FileReadings:
    path = Path(name).expanduser()
    if path.suffix.lower() in LABEL_SUFFIXES and not path.is_dir():
        return read_readings(path, sets)
    return Recognizer.load(name, device, precision)


def _score(side: Recognizer | FileReadings, sets: Mapping[str, StoredSet], protocol: str) -> Results:
    if isinstance(side, Recognizer):
        return evaluate(side, sets, protocol)
    words = iter(side.words)
    return score_readings(lambda crops: list(itertools.islice(words, len(crops))), sets, protocol)


def _notes(name: str, side: Recognizer | FileReadings) -> list[str]:
    notes = []
    if isinstance(side, FileReadings):
        if missing := side.words.count(NO_ROW):
            notes.append(
                f"{name} has no row for {missing:,} of {len(side.words):,} crops, which count as wrong."
            )
        if side.unused_rows:
            notes.append(f"Rows of {name} that name none of these crops are left out: {side.unused_rows:,}.")
    return notes
