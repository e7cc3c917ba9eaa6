"""What texts are made of: the charset's letters, and the words that fit it."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from string import ascii_lowercase

from strcr.errors import StrcrError
from strcr.hints import compile_own_hints

from .common import ASSETS, some_of, warn
from .inputs import Inputs
from .word_list import read_word_list

# Left-to-right characters that join their neighbours, by the start of their Unicode names.
JOINING = ("MONGOLIAN", "PHAGS-PA", "HANGUL CHOSEONG", "HANGUL JUNGSEONG", "HANGUL JONGSEONG", "REGIONAL")
WeightedWords = tuple[list[str], list[float]]  # the weights are cumulative


class Language:
    def __init__(self, inputs: Inputs, frequency_power: float) -> None:
        _refuse_shaped(inputs.charset)
        self.max_length, self.line_length = inputs.max_length, inputs.line_length or inputs.max_length
        self.characters = frozenset(inputs.charset)
        self.visible = inputs.charset.replace(" ", "")
        if not self.visible:
            raise StrcrError("The charset holds only a space, so there is nothing to render.")
        # The default texts are fitted to English signs, where some characters and lengths are rare.
        defaults = (Inputs.charset, Inputs.max_length, None)
        self.is_default = (inputs.charset, inputs.max_length, inputs.words) == defaults
        self.alphabets = _alphabets(self.characters) or [self.visible]
        self.letters = "".join(self.alphabets)
        self.digits = "".join(filter(str.isdigit, self.visible))
        self.hints = compile_own_hints(inputs.hints, inputs.charset, inputs.max_length)
        self._power = frequency_power
        self.own_words = self._load(inputs.words) if inputs.words else None

    def fits(self, text: str) -> bool:
        return 0 < len(text) <= self.max_length and self.characters.issuperset(text)

    def fitted(self, text: str) -> str | None:
        """The text in a letter case that the charset has, if there is one."""
        return text if self.fits(text) else next(filter(self.fits, (text.lower(), text.upper())), None)

    def fitted_line(self, text: str) -> str | None:
        cases = (text, text.lower(), text.upper())
        fitting = (case for case in cases if self.characters.issuperset(case))
        return next((case for case in fitting if 0 < len(case) <= self.line_length), None)

    @cached_property
    def english(self) -> str | None:
        """The Latin alphabet, if enough of it is there to spell English."""
        spelling = (each for each in self.alphabets if len(set(each.lower()) & set(ascii_lowercase)) >= 20)
        return None if self.own_words else next(spelling, None)

    @cached_property
    def accented(self) -> str:
        return "".join(letter for letter in self.english or "" if not letter.isascii())

    @cached_property
    def dictionary(self) -> dict[int, WeightedWords]:
        """The English words that fit, by length."""
        fields = (ASSETS / "words.txt").read_text(encoding="utf-8-sig").split()
        groups = defaultdict(list)
        for word, frequency in zip(fields[::2], fields[1::2], strict=True):
            if fitted := self.fitted(word):
                groups[len(word)].append((fitted, float(frequency)))
        return {length: self._weighted(words) for length, words in groups.items()}

    def _weighted(self, words: list[tuple[str, float]]) -> WeightedWords:
        return [word for word, _ in words], list(accumulate(count**self._power for _, count in words))

    def _load(self, path: Path) -> WeightedWords:
        words, unfit = [], []
        for word, frequency in read_word_list(path, "".join(self.characters)):
            if fitted := self.fitted(word):
                words.append((fitted, frequency or 1e-9))  # a list may be all zeros
            else:
                unfit.append(word)
        reasons = "; ".join(self._reasons(unfit))
        if not words:
            raise StrcrError(f"No word of {path} can be used: {reasons}. Change charset or max_length.")
        if unfit:
            warn(f"Skipping {len(unfit):,} of the {len(words) + len(unfit):,} words of {path}: {reasons}.")
        return self._weighted(words)

    def _reasons(self, unfit: list[str]) -> Iterator[str]:
        short = [word for word in unfit if len(word) <= self.max_length]
        if len(short) < len(unfit):
            yield f"{len(unfit) - len(short):,} longer than max_length={self.max_length}"
        if short:
            known = self.characters.union(self.visible.swapcase())
            foreign = Counter(each for word in short for each in word if each not in known)
            foreign = foreign or Counter(each for each in "".join(short) if each not in self.characters)
            commonest = [repr(character) for character, _ in foreign.most_common()]
            yield f"{len(short):,} with characters outside the charset ({some_of(commonest, 10)})"


language_of = lru_cache(maxsize=4)(Language)


def _alphabets(characters: frozenset[str]) -> list[str]:
    """The letters of each script, in lower case where the charset has it."""
    scripts: dict[str, str] = defaultdict(str)
    for letter in sorted(filter(str.isalpha, characters)):
        has_small_form = letter != letter.lower() and letter.lower() in characters
        if not has_small_form and letter != "ς":  # which only ends words
            scripts[unicodedata.name(letter, "?").split()[0]] += letter
    return list(scripts.values())


def _refuse_shaped(charset: Iterable[str]) -> None:
    """Glyphs are set one by one from left to right, which would give these a wrong shape or order."""
    shaped = [
        f"U+{ord(character):04X} {unicodedata.name(character, '')}"
        for character in charset
        if unicodedata.bidirectional(character) in ("R", "AL")
        or unicodedata.category(character).startswith("M")
        or unicodedata.name(character, "").startswith(JOINING)
    ]
    if shaped:
        raise StrcrError(
            "The generator cannot render right-to-left or joining scripts, or combining marks, and the "
            f"charset has {some_of(shaped, 3)}. Write accented letters as single characters, such as é. "
            "For such a script, train on labeled crops: put them in the data folder's labeled/."
        )
