"""Whether hints may correct a reading, and how confident the correction is."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from strcr.portable.automaton import Automaton
from strcr.portable.ctc_search import best_fit
from strcr.portable.folding import BLANK, counted_as
from strcr.portable.words import NO_FIT, UNKNOWN, Floats, Outputs, Word

MOST_CHANGED = 0.5  # of a text's characters; one may always change
LEAST_RATIO = 1e-5  # of a correction's confidence to the free reading's
# Punctuation between digits, and a leading sign or point.
_NUMBER_MARK = re.compile(r"(?<=\d)[^\w\s] ?(?=\d)|(?<!\w)[-\N{MINUS SIGN}.,](?=\d)")


def hinted(
    free: Word,
    outputs: Outputs,
    row: int,
    hints: Automaton,
    search: Callable[[Floats, Automaton], Word | None],
) -> Word:
    """The free reading of a row if it fits, or else its correction, or else the free one with a problem."""
    if free.problem or hints.accepts(outputs.tokens[row, : len(free.text)].tolist()):
        return free
    fitted = search(outputs.columns_of(row), hints)
    if fitted and is_correction(free, fitted, hints):
        return fitted
    return free._replace(confidence=0.0, problem=NO_FIT)


def best_ctc_word(logits: Floats, automaton: Automaton) -> Word | None:
    """From [columns, classes]."""
    shifted = logits - logits.max(1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(1, keepdims=True))
    if not (fit := best_fit(shifted, automaton)):
        return None
    # A character that was dropped shows only in the ratio.
    confidence = min(math.prod(fit.probabilities), math.exp(fit.log_ratio))
    return Word(fit.text, confidence, None, tuple(fit.probabilities))


def is_correction(free: Word, fitted: Word, automaton: Automaton) -> bool:
    """False if the hints made up a text, or made another number of the free reading."""
    if fitted.confidence < LEAST_RATIO * free.confidence:
        return False
    if not automaton.has_one_length and _number_marks(fitted.text) < _number_marks(free.text):
        return False
    before, after = _folded(free.text, automaton), _folded(fitted.text, automaton)
    most_changes = max(1, MOST_CHANGED * max(len(before), len(after)))
    return bool(before and after) and _edit_distance(before, after) <= most_changes


def _number_marks(text: str) -> int:
    return len(_NUMBER_MARK.findall(unicodedata.normalize("NFKC", text)))


def _folded(text: str, automaton: Automaton) -> list[int]:
    counted = _counted_by_character(automaton)
    return [token for character in text if (token := counted.get(character, UNKNOWN)) != BLANK]


@lru_cache(maxsize=8)
def _counted_by_character(automaton: Automaton) -> dict[str, int]:
    return dict(zip(automaton.symbols, counted_as(automaton).tolist(), strict=True))


def _edit_distance(first: Sequence[int], second: Sequence[int]) -> int:
    row = list(range(len(second) + 1))
    for count, one in enumerate(first, 1):
        above, row = row, [count]
        for place, other in enumerate(second):
            row.append(min(above[place] + (one != other), above[place + 1] + 1, row[-1] + 1))
    return row[-1]
