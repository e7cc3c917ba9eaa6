"""Text to class indices and back."""

import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from strcr.portable.words import END, FIRST_CHARACTER, PAD, START, UNKNOWN, spell, symbols_of

__all__ = ["END", "FIRST_CHARACTER", "PAD", "START", "UNKNOWN", "Charset"]


class Charset:
    def __init__(self, characters: str, max_length: int) -> None:
        self.max_length = max_length
        self.symbols = symbols_of(characters)
        self._index = {character: index for index, character in enumerate(characters, FIRST_CHARACTER)}
        self._characters = frozenset(characters)

    def __len__(self) -> int:
        return len(self.symbols)

    def objection(self, label: str) -> str | None:
        """Why a label cannot be trained on, if it cannot."""
        if not label:
            return "no label"
        label = self._spelled(label)
        if len(label) > self.max_length:
            return "label longer than max_length"
        return None if self._characters.issuperset(label) else "character outside the charset"

    def encode(self, labels: Sequence[str]) -> NDArray[np.int32]:
        """[N, max_length + 1]: each label's characters, the end token, then padding."""
        tokens = np.full((len(labels), self.max_length + 1), PAD, np.int32)
        for row, label in zip(tokens, map(self._spelled, labels), strict=True):
            row[: len(label) + 1] = [*map(self._index.__getitem__, label), END]
        return tokens

    def decode(self, rows: Iterable[list[int]]) -> list[str]:
        return [spell(row, self.symbols) for row in rows]

    def _spelled(self, label: str) -> str:
        """With é as one character, or as a letter and an accent if that is how the charset has it."""
        if self._characters.issuperset(label):
            return label
        return "".join(
            character if character in self._characters else unicodedata.normalize("NFD", character)
            for character in unicodedata.normalize("NFC", label)
        )
