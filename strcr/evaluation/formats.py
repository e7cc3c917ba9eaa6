"""Words as lines of tab-separated text, JSON Lines or CSV."""

import csv
import io
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from strcr.evaluation.spreadsheet import as_text

if TYPE_CHECKING:  # it imports NumPy and Pillow, for which `strcr read --help` should not wait
    from strcr.portable.words import Word

_ONE_LINE = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})


class Format(NamedTuple):
    line: Callable[["Word"], str]
    header: str = ""


def _tsv(word: "Word") -> str:
    return (
        "" if word.problem else f"{str(word.path).translate(_ONE_LINE)}\t{word.text}\t{word.confidence:.4f}\n"
    )


def _json(word: "Word") -> str:
    fields = {
        "path": word.path,
        "text": word.text,
        "confidence": round(word.confidence, 4),
        "character_confidences": [round(confidence, 4) for confidence in word.character_confidences],
        "problem": word.problem,
    }
    return json.dumps(fields, ensure_ascii=False) + "\n"


def _csv(word: "Word") -> str:
    characters = " ".join(f"{confidence:.4f}" for confidence in word.character_confidences)
    path, text, problem = (as_text(cell or "") for cell in (word.path, word.text, word.problem))
    line = io.StringIO()
    csv.writer(line).writerow([path, text, f"{word.confidence:.4f}", characters, problem])
    return line.getvalue()


FORMATS = {
    "tsv": Format(_tsv),
    "jsonl": Format(_json),
    # Without the byte-order mark, Excel takes UTF-8 for a local code page.
    "csv": Format(_csv, "\N{BYTE ORDER MARK}path,text,confidence,character_confidences,problem\r\n"),
}
