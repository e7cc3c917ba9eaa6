"""What a user knows about their texts (a charset, a pattern, a lexicon), as one automaton."""

import dataclasses
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from strcr.charset import FIRST_CHARACTER, Charset
from strcr.config import Config
from strcr.errors import StrcrError
from strcr.pattern import checked, pattern_edges
from strcr.portable.automaton import NO_GROUP, START_STATE, Automaton
from strcr.portable.description import Description
from strcr.storage import located
from strcr.text_file import read_lines, tidy_lines

MAX_LEXICON_CHARACTERS = 5_000_000
LENGTH_DECAY = 0.85  # so that + gives six or seven characters on average


class Hints(NamedTuple):
    """Those that a model was trained with, and keeps. Its charset is its own."""

    pattern: str | None = None
    lexicon: tuple[str, ...] | None = None

    @classmethod
    def of(cls, config: Config) -> "Hints":
        return cls(config.pattern, tuple(sorted(lexicon_entries(config.lexicon))) if config.lexicon else None)


def compile_hints(
    model_charset: Charset,
    charset: str | None = None,
    pattern: str | None = None,
    lexicon: str | Path | Iterable[str] | None = None,
) -> Automaton | None:
    """Accepts the texts that the model can spell and that fit every hint; None if there is no hint."""
    if charset is None and pattern is None and lexicon is None:
        return None
    symbols = "".join(model_charset.symbols)
    characters = set(symbols[FIRST_CHARACTER:])
    if charset is not None:
        characters &= set(charset + unicodedata.normalize("NFC", charset))
        if not characters:
            raise StrcrError(f"The model knows none of the characters of the charset hint '{charset}'.")
    spelling = "the model's characters" if charset is None else "the model's characters in the charset hint"

    if lexicon is not None:
        words = [word for word in lexicon_entries(lexicon) if characters.issuperset(word)]
        if not words:
            raise StrcrError(f"No entry of the lexicon can be spelled with {spelling}.")
        if pattern is not None and not (words := list(filter(checked(pattern).fullmatch, words))):
            raise StrcrError(f"No entry of the lexicon matches the pattern '{pattern}'.")
        group_of = {character: group for group, character in enumerate(sorted(characters))}
        edges, accepting = _lexicon_edges(words, group_of)
    elif pattern is not None:
        group_of, edges, accepting = pattern_edges(pattern, "".join(sorted(characters)))
    else:
        group_of, edges, accepting = dict.fromkeys(characters, 0), [{0: START_STATE}], [START_STATE]

    groups = np.array([group_of.get(symbol, NO_GROUP) for symbol in symbols], np.int32)
    groups[:FIRST_CHARACTER] = NO_GROUP
    automaton = Automaton.from_edges(symbols, groups, edges, accepting)
    if automaton is None or not automaton.members:
        raise StrcrError(f"The pattern '{pattern}' matches no text that can be spelled with {spelling}.")
    return automaton


@lru_cache(maxsize=2)  # a run asks at each validation
def compile_own_hints(hints: Hints, charset: str, max_length: int) -> Automaton | None:
    return compile_hints(Charset(charset, max_length), None, *hints)


def with_hints(
    description: Description,
    charset: str | None = None,
    pattern: str | None = None,
    lexicon: str | Path | Iterable[str] | None = None,
    own_hints: bool = True,
) -> Description:
    """Any hint that is given replaces all of the model's own."""
    given = compile_hints(Charset(description.charset, description.max_length), charset, pattern, lexicon)
    return dataclasses.replace(description, hints=given or (description.hints if own_hints else None))


def lexicon_entries(lexicon: str | Path | Iterable[str]) -> set[str]:
    if isinstance(lexicon, str | Path):
        try:
            lines = read_lines(located(lexicon))
        except OSError as error:
            raise StrcrError(f"The lexicon {lexicon} cannot be read: {error.strerror}.") from None
    else:
        lines = tidy_lines("\n".join(lexicon))
    entries = {line.partition("\t")[0].rstrip() for line in lines}  # a word list has frequencies after tabs
    if not entries:
        raise StrcrError("The lexicon holds no entries.")
    if sum(map(len, entries)) > MAX_LEXICON_CHARACTERS:
        raise StrcrError(f"The lexicon is over the limit of {MAX_LEXICON_CHARACTERS:,} characters.")
    return entries


def _lexicon_edges(words: list[str], group_of: dict[str, int]) -> tuple[list[dict[int, int]], list[int]]:
    """A trie whose equal endings are merged as it grows (Daciuk et al., 2000), and its accepting states."""
    finished: dict[tuple[int, ...], int] = {}
    branch = [[0]]  # the states along the last word: 1 if accepting, then a group and a target for each edge
    previous = ""
    for word in [*sorted(words), ""]:
        while not word.startswith(previous):
            state = finished.setdefault(tuple(branch.pop()), len(finished) + 1)
            branch[-1] += group_of[previous[-1]], state
            previous = previous[:-1]
        branch += ([0] for _ in word[len(previous) :])
        branch[-1][0] = bool(word)
        previous = word
    states = [tuple(branch[0]), *finished]
    edges = [dict(zip(state[1::2], state[2::2], strict=True)) for state in states]
    return edges, [index for index, state in enumerate(states) if state[0]]


def sample(automaton: Automaton, random: Random | np.random.Generator, max_length: int) -> str:
    """A random accepted text that is not empty. The entries of a lexicon are equally likely."""
    length_weights, edge_weights, endings = _sampling_weights(automaton, max_length)

    def draw(weights: NDArray[np.float64]) -> int:
        totals = weights.cumsum()
        return int(totals.searchsorted(random.random() * totals[-1], side="right"))

    text, state = "", START_STATE
    for remaining in range(draw(length_weights), -1, -1):
        span = slice(*automaton.first_edges[state : state + 2])
        edge = span.start + draw(edge_weights[span] * endings[remaining][automaton.edge_targets[span]])
        classes = automaton.members[automaton.edge_groups[edge]]
        text += automaton.symbols[classes[int(random.random() * len(classes))]]
        state = automaton.edge_targets[edge]
    return text


@lru_cache(maxsize=2)
def _sampling_weights(
    automaton: Automaton, max_length: int
) -> tuple[NDArray[np.float64], NDArray[np.float64], list[NDArray[np.float64]]]:
    """The weights of the lengths from 1, of the edges, and [n][state] of all endings of n characters."""
    states = len(automaton.distances)
    sizes = np.bincount(automaton.groups[automaton.groups != NO_GROUP])[automaton.edge_groups]
    edge_weights = np.sqrt(sizes / sizes.max())  # by size alone, letters would crowd out digits
    sources = np.repeat(np.arange(states), np.diff(automaton.first_edges))
    endings = [(automaton.distances == 0).astype(np.float64)]
    while len(endings) <= max_length and endings[-1].any():
        endings.append(np.bincount(sources, edge_weights * endings[-1][automaton.edge_targets], states))
    counts = np.array([ending[START_STATE] for ending in endings[1:]])
    if not counts.any():
        raise StrcrError(f"The hints allow no text of at most max_length={max_length} characters.")
    # A lexicon's states are numbered after their targets, which rules out loops.
    is_word_list = sizes.max() == 1 and ((automaton.edge_targets < sources) | (sources == START_STATE)).all()
    is_word_list &= START_STATE not in automaton.edge_targets
    return (
        counts if is_word_list else (counts > 0) * LENGTH_DECAY ** np.arange(len(counts)),
        edge_weights,
        endings,
    )
