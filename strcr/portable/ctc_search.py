"""The likeliest CTC path whose text an automaton accepts."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from strcr.portable.automaton import NO_GROUP, START_STATE, Automaton
from strcr.portable.folding import BLANK as BLANK
from strcr.portable.folding import counted_as
from strcr.portable.words import UNKNOWN, Floats

BEAM_WIDTH = 32
CHOICES_PER_GROUP = 3  # enough for a character to differ from both of its neighbours
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Fit:
    text: str
    tokens: list[int]
    columns: list[int]  # where each character is likeliest
    probabilities: list[float]  # there, after folding, and not renormalized to what the hints allow
    log_ratio: float  # to the unconstrained best path: 0 if the hints changed nothing, else negative


def best_fit(log_probabilities: Floats, automaton: Automaton, beam_width: int = BEAM_WIDTH) -> Fit | None:
    """From [columns, classes]; None if no accepted text is found, as when all need more columns."""
    alphabet, folded = fold(log_probabilities, automaton)
    greedy = folded.argmax(1).tolist()
    is_accepted = automaton.accepts(alphabet[label] for label, _ in _characters(greedy, folded))
    path = greedy if is_accepted else _search(folded, alphabet, automaton, beam_width)
    if path is None:
        return None
    characters = _characters(path, folded)
    tokens = [int(alphabet[label]) for label, _ in characters]
    unconstrained = np.maximum(log_probabilities.max(1), folded.max(1))
    return Fit(
        "".join(automaton.symbols[token] for token in tokens),
        tokens,
        [column for _, column in characters],
        [min(1.0, math.exp(folded[column, label])) for label, column in characters],
        float((folded[np.arange(len(path)), np.array(path, np.intp)] - unconstrained).sum()),
    )


def fold(log_probabilities: Floats, automaton: Automaton) -> tuple[Indices, Floats]:
    """The blank and the classes that the hints use, and their log-probabilities with their stand-ins'."""
    alphabet, labels, sources, starts = _folding(automaton)
    folded = log_probabilities.take(alphabet, axis=1)
    folded[:, labels] = np.logaddexp.reduceat(log_probabilities.take(sources, axis=1), starts, axis=1)
    return alphabet, folded


@lru_cache(maxsize=8)
def _folding(automaton: Automaton) -> tuple[Indices, Indices, Indices, Indices]:
    """The alphabet, the labels (places in it) that have stand-ins, their classes, and where each's start."""
    alphabet = [BLANK, *np.flatnonzero(automaton.groups != NO_GROUP).tolist()]
    label_of, counted = {token: label for label, token in enumerate(alphabet)}, counted_as(automaton)
    sources = {BLANK: [BLANK]}
    for token in np.flatnonzero((automaton.groups == NO_GROUP) & (counted != UNKNOWN)).tolist():
        sources.setdefault(label_of[counted[token]], [int(counted[token])]).append(token)
    starts = np.cumsum([0, *map(len, sources.values())])[:-1]
    return np.array(alphabet), np.array(list(sources)), np.concatenate(list(sources.values())), starts


def _characters(path: Sequence[int], folded: Floats) -> list[tuple[int, int]]:
    """The label and the likeliest column of each character on a path."""
    characters: list[tuple[int, int]] = []
    previous = BLANK
    for column, label in enumerate(path):
        if label not in (BLANK, previous):
            characters.append((label, column))
        elif label != BLANK and folded[column, label] > folded[characters[-1][1], label]:
            characters[-1] = (label, column)
        previous = label
    return characters


def _search(folded: Floats, alphabet: Indices, automaton: Automaton, beam_width: int) -> list[int] | None:
    """Beam search in best-first (A*) order, which visits little of the beam if the text nearly fits."""
    columns = len(folded)
    if automaton.distances[START_STATE] > columns:
        return None
    costs = folded.max(1, keepdims=True) - folded
    least_costs = _least_costs(costs)

    @cache
    def cheapest(group: int) -> list[list[int]]:
        labels = np.searchsorted(alphabet, automaton.members[group])
        if len(labels) <= CHOICES_PER_GROUP:
            return [labels.tolist()] * columns
        order = costs.take(labels, axis=1).argpartition(CHOICES_PER_GROUP)
        return list(labels[order[:, :CHOICES_PER_GROUP]].tolist())

    @cache
    def moves(state: int) -> list[tuple[int, list[list[int]]]]:
        return [(target, cheapest(group)) for group, target in automaton.edges(state).items()]

    # For each column, from a state and last label to those of the column before.
    beams: list[dict[tuple[int, int], tuple[int, int]]] = [{} for _ in range(columns + 1)]
    queue = [(0.0, columns, 0.0, (START_STATE, BLANK), (START_STATE, BLANK))]
    while queue:
        _, columns_left, cost, node, parent = heapq.heappop(queue)
        column = columns - columns_left
        if node in beams[column] or len(beams[column]) >= beam_width:
            continue
        beams[column][node] = parent
        if not columns_left:
            path = []
            for beam in beams[:0:-1]:
                path.append(node[1])
                node = beam[node]
            return path[::-1]
        state, last = node
        steps = [
            (target, label) for target, labels in moves(state) for label in labels[column] if label != last
        ]
        for step in {node, (state, BLANK), *steps}:
            distance = automaton.distances.item(step[0])
            total = cost + costs.item(column, step[1])
            if distance < columns_left and total < math.inf:
                estimate = total + least_costs[column + 1][distance]
                heapq.heappush(queue, (estimate, columns_left - 1, total, step, node))
    return None


def _least_costs(costs: Floats) -> list[list[float]]:
    """[column][n]: a lower bound on the cost of n more characters from that column on."""
    columns = len(costs)
    is_ahead = np.arange(columns) >= np.arange(columns + 1)[:, None]
    ahead = np.sort(np.where(is_ahead, costs[:, 1:].min(1, initial=np.inf), np.inf))
    return [[0.0, *row] for row in ahead.cumsum(1).tolist()]
