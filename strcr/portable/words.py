"""From a network's tokens to words."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SPECIAL_TOKENS = ("pad", "unknown", "start", "end")  # the charset's characters follow them
PAD, UNKNOWN, START, END = range(4)
FIRST_CHARACTER = len(SPECIAL_TOKENS)

UNFINISHED = "the reading does not end within the model's max_length"
NO_FIT = "the reading does not fit the hints"

Floats = NDArray[np.floating[Any]]


class Word(NamedTuple):
    text: str
    confidence: float  # the product of the characters' confidences and the end token's; 0 with a problem
    problem: str | None = None  # why the image could not be read, or not to its end or by the hints
    character_confidences: tuple[float, ...] = ()
    path: str | None = None  # of an image that came from a file


class Outputs(NamedTuple):
    """What a network gives for N crops."""

    tokens: NDArray[np.int64]  # [N, steps]
    probabilities: NDArray[np.float32]  # [N, steps]
    confidence: NDArray[np.float32]  # [N]
    columns_of: Callable[[int], Floats]  # a row, for a search by hints: CTC's logits, or else features

    def words(self, symbols: Sequence[str]) -> list[Word]:
        words = []
        for tokens, probabilities, confidence in zip(*(part.tolist() for part in self[:3]), strict=True):
            text = spell(tokens, symbols)
            word = Word(text, confidence, None, tuple(probabilities[: len(text)]))
            words.append(word if END in tokens else word._replace(confidence=0.0, problem=UNFINISHED))
        return words


def symbols_of(charset: str) -> list[str]:
    """The character of each token."""
    return ["\N{REPLACEMENT CHARACTER}"] * FIRST_CHARACTER + list(charset)


def spell(tokens: list[int], symbols: Sequence[str]) -> str:
    return "".join(symbols[token] for token in (tokens[: tokens.index(END)] if END in tokens else tokens))


def is_unreadable(problem: str | None) -> bool:
    """Whether the fault lies with the image, so that there is no reading at all."""
    return problem not in (None, UNFINISHED, NO_FIT)
