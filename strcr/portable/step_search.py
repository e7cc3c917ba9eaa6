"""The likeliest text that an automaton accepts, from a decoder that is fed its last token."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from strcr.portable.automaton import START_STATE, Automaton
from strcr.portable.folding import BLANK, counted_as
from strcr.portable.words import END, START, Floats, Word

BEAM_WIDTH = 8
# From columns, the last tokens and the memory, to log-probabilities and the next memory, for N beginnings.
Step = Callable[[Floats, NDArray[np.int64], Floats], tuple[Floats, Floats]]


class _Beginning(NamedTuple):
    state: int = START_STATE
    text: str = ""
    probabilities: tuple[float, ...] = ()  # of each character, with its stand-ins
    log_probability: float = 0.0  # of the tokens that were fed, separators among them
    confidence: float = 1.0


def best_word(
    step: Step, columns: Floats, memory_width: int, max_length: int, automaton: Automaton
) -> Word | None:
    """Beam search. The decoder is fed what it saw, and the automaton what that counts as."""
    counted, best, to_beat = counted_as(automaton), None, -math.inf
    beam, fed, memory = [_Beginning()], np.array([START], np.int64), np.zeros((1, memory_width), np.float32)
    for steps_left in range(max_length, -1, -1):
        log_probabilities, memory = step(np.repeat(columns[None], len(beam), 0), fed, memory)
        totals = log_probabilities + np.array([each.log_probability for each in beam])[:, None]
        for row, each in enumerate(beam):
            if automaton.is_accepting(each.state) and totals[row, END] > to_beat:
                confidence = each.confidence * math.exp(log_probabilities[row, END])
                best, to_beat = Word(each.text, confidence, None, each.probabilities), totals[row, END]
            allowed = automaton.allowed(each.state, steps_left)
            allowed[BLANK] = automaton.distances[each.state] < steps_left
            totals[row, ~allowed[counted]] = -math.inf
        likeliest = np.argsort(-totals, axis=None, kind="stable")[:BEAM_WIDTH]
        rows, fed = np.divmod(likeliest[totals.flat[likeliest] > to_beat], totals.shape[1])
        if not len(rows):
            break
        memory, before, beam = memory[rows], beam, []
        for row, token in zip(rows.tolist(), fed.tolist(), strict=True):
            probability = min(1.0, float(np.exp(log_probabilities[row, counted == counted[token]]).sum()))
            beam.append(
                _extended(before[row], int(counted[token]), probability, totals[row, token], automaton)
            )
    return best


def _extended(
    start: _Beginning, token: int, probability: float, total: float, automaton: Automaton
) -> _Beginning:
    start = start._replace(log_probability=total, confidence=start.confidence * probability)
    if (state := automaton.next_state(start.state, token)) is None:  # a separator
        return start
    return start._replace(
        state=state,
        text=start.text + automaton.symbols[token],
        probabilities=(*start.probabilities, probability),
    )
