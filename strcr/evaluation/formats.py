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
# Without the byte-order mark, Excel takes UTF-8 for a local code page.
_COLUMNS = "\N{BYTE ORDER MARK}path,text,confidence,character_confidences,problem"


Corners = list[list[int]] | None  # of a word that was found in a photo


class Format(NamedTuple):
    line: Callable[["Word", Corners], str]
    header: str = ""
    photo_header: str = ""


def _box_cells(box: Corners) -> list[str]:
    return [] if box is None else [" ".join(f"{x},{y}" for x, y in box)]


def _tsv(word: "Word", box: Corners = None) -> str:
    cells = [str(word.path).translate(_ONE_LINE), word.text, f"{word.confidence:.4f}", *_box_cells(box)]
    return "" if word.problem else "\t".join(cells) + "\n"


def _json(word: "Word", box: Corners = None) -> str:
    fields = {
        "path": word.path,
        "text": word.text,
        "confidence": round(word.confidence, 4),
        "character_confidences": [round(confidence, 4) for confidence in word.character_confidences],
        "problem": word.problem,
    }
    return json.dumps(fields if box is None else fields | {"box_in_photo": box}, ensure_ascii=False) + "\n"


def _csv(word: "Word", box: Corners = None) -> str:
    characters = " ".join(f"{confidence:.4f}" for confidence in word.character_confidences)
    path, text, problem = (as_text(cell or "") for cell in (word.path, word.text, word.problem))
    line, boxes = io.StringIO(), map(as_text, _box_cells(box))
    csv.writer(line).writerow([path, text, f"{word.confidence:.4f}", characters, problem, *boxes])
    return line.getvalue()


FORMATS = {
    "tsv": Format(_tsv),
    "jsonl": Format(_json),
    "csv": Format(_csv, f"{_COLUMNS}\r\n", f"{_COLUMNS},box_in_photo\r\n"),
}
