"""What a character outside the hints counts as: its plain form, its other case, or nothing at all."""

import string
import unicodedata
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from strcr.portable.automaton import NO_GROUP, Automaton
from strcr.portable.words import FIRST_CHARACTER, PAD, UNKNOWN

BLANK = PAD


@lru_cache(maxsize=8)
def counted_as(automaton: Automaton) -> NDArray[np.intp]:
    """For each class: a class that the hints use, BLANK for a separator, or else UNKNOWN."""
    used = {
        automaton.symbols[token]: token for token in np.flatnonzero(automaton.groups != NO_GROUP).tolist()
    }
    counted = [_counts_as(symbol, used) for symbol in automaton.symbols[FIRST_CHARACTER:]]
    return np.array([UNKNOWN] * FIRST_CHARACTER + counted, np.intp)


def _counts_as(symbol: str, used: dict[str, int]) -> int:
    plain = unicodedata.normalize("NFKC", symbol)
    for form in (symbol, plain, plain.swapcase()):
        if form in used:
            return used[form]
    return BLANK if unicodedata.category(symbol)[0] in "PZ" or symbol in string.punctuation else UNKNOWN
