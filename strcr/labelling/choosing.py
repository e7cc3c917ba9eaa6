"""Which crops are worth a label: doubtful but legible ones, unlike those that were asked about before."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from strcr.portable.words import Word

LEAST = 1e-6  # no crop is ruled out, so that a small set can be labeled to its end
OTHER_TEXT = 0.5  # the share of differing characters from which two readings count as unrelated


class Chooser:
    """Draws in proportion to usefulness. Taking the very worst would give little but junk and outliers."""

    def __init__(self, words: Sequence[Word], seed: int) -> None:
        self._texts = [word.text.casefold() for word in words]
        self._doubted = np.array([_most_doubted(word) for word in words])
        lengths = [len(word.text) for word in words if word.text]
        usual_length = float(np.median(lengths)) if lengths else 1
        self._worth = np.array([(1 - word.confidence) * _legibility(word, usual_length) for word in words])
        # The largest weight over a fixed exponential draw is a weighted sample that a restart repeats.
        self._luck = np.random.default_rng(seed).exponential(size=len(words))

    def best(self, asked: Collection[int]) -> int | None:
        """The place of the next word, given the places of those that are done."""
        if len(asked) == len(self._texts):
            return None
        weights = (self._worth * self._novelty(list(asked)) + LEAST) / self._luck
        weights[list(asked)] = -1
        return int(weights.argmax())

    def _novelty(self, asked: list[int]) -> NDArray[np.float64]:
        """Low for a text that was seen, and for doubt about a character that was often in doubt."""
        if not asked:
            return np.ones(len(self._texts))
        seen = [self._texts[place] for place in asked]
        distances = cdist(self._texts, seen, scorer=Levenshtein.normalized_distance).min(1)
        repeats = (self._doubted[:, None] == self._doubted[asked]).sum(1)
        return np.asarray(np.minimum(distances / OTHER_TEXT, 1) ** 2 / np.sqrt(1 + repeats))


def _legibility(word: Word, usual_length: float) -> float:
    """Junk reads as nothing, as a stray character or two, or with doubt about every character."""
    if not word.character_confidences:
        return 0
    return float(np.mean(word.character_confidences)) ** 3 * min(len(word.text) / usual_length, 1) ** 2


def _most_doubted(word: Word) -> str:
    return min(zip(word.character_confidences, word.text, strict=False), default=(0, ""))[1]
