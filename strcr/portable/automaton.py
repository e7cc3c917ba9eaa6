"""A deterministic automaton over a model's class indices: the texts that hints allow."""

import base64
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

START_STATE = 0
NO_GROUP = -1
Integers = NDArray[np.int32]
Edges = Sequence[Mapping[int, int]]  # for each state, from a group to the next state


@dataclass(frozen=True, eq=False)
class Automaton:
    """Classes that every state treats alike form a group and share an edge, so `.*` has one edge."""

    symbols: str  # a character for each class
    groups: Integers  # of each class; NO_GROUP if it is in no accepted text
    first_edges: Integers  # of each state, and then the number of edges
    edge_groups: Integers
    edge_targets: Integers
    distances: Integers  # the fewest characters from each state to acceptance

    @classmethod
    def from_edges(
        cls, symbols: str, groups: Integers, edges: Edges, accepting: Iterable[int]
    ) -> Self | None:
        """Without the edges that lead to no accepted text; None if no text is accepted."""
        distances = _distances(edges, accepting)
        if distances[START_STATE] < 0:
            return None
        rows = [[edge for edge in row.items() if distances[edge[1]] >= 0] for row in edges]
        edge_groups, edge_targets = (
            np.array([edge for row in rows for edge in row], np.int32).reshape(-1, 2).T
        )
        return cls(
            symbols,
            np.where(np.isin(groups, edge_groups), groups, NO_GROUP).astype(np.int32),
            np.cumsum([0, *map(len, rows)], dtype=np.int32),
            edge_groups.copy(),
            edge_targets.copy(),
            np.array(distances, np.int32),
        )

    @cached_property
    def members(self) -> dict[int, NDArray[np.intp]]:
        """The classes of each group."""
        order = np.argsort(self.groups, kind="stable")
        groups, starts = np.unique(self.groups[order], return_index=True)
        parts = zip(groups.tolist(), np.split(order, starts[1:]), strict=True)
        return {group: classes for group, classes in parts if group != NO_GROUP}

    @cached_property
    def has_one_length(self) -> bool:
        """Whether all accepted texts are equally long."""
        before = np.repeat(self.distances, np.diff(self.first_edges))
        return bool((self.distances[self.edge_targets] == before - 1).all())

    def edges(self, state: int) -> dict[int, int]:
        """From each allowed group to the next state."""
        span = slice(self.first_edges[state], self.first_edges[state + 1])
        return dict(zip(self.edge_groups[span].tolist(), self.edge_targets[span].tolist(), strict=True))

    def next_state(self, state: int, token: int) -> int | None:
        return self.edges(state).get(int(self.groups[token]))

    def allowed(self, state: int, steps_left: int | None = None) -> NDArray[np.bool_]:
        """A mask of the classes that may come next, in a text that has room for `steps_left` more."""
        mask = np.zeros(len(self.symbols), bool)
        for group, target in self.edges(state).items():
            mask[self.members[group]] = steps_left is None or self.distances[target] < steps_left
        return mask

    def is_accepting(self, state: int) -> bool:
        return bool(self.distances[state] == 0)

    def accepts(self, tokens: Iterable[int]) -> bool:
        state = START_STATE
        for token in tokens:
            if (target := self.next_state(state, token)) is None:
                return False
            state = target
        return self.is_accepting(state)

    def to_json(self) -> str:
        arrays = (self.groups, self.first_edges, self.edge_groups, self.edge_targets, self.distances)
        packed = [
            base64.b64encode(zlib.compress(array.astype("<i4").tobytes(), 3)).decode() for array in arrays
        ]
        return json.dumps({"symbols": self.symbols, "arrays": packed}, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        arrays = (
            np.frombuffer(zlib.decompress(base64.b64decode(array)), "<i4") for array in stored["arrays"]
        )
        return cls(stored["symbols"], *arrays)


def _distances(edges: Edges, accepting: Iterable[int]) -> list[int]:
    """By breadth-first search back from the accepting states; -1 where none can be reached."""
    sources: list[list[int]] = [[] for _ in edges]
    for state, row in enumerate(edges):
        for target in row.values():
            sources[target].append(state)
    distances = [-1] * len(edges)
    frontier, distance = set(accepting), 0
    while frontier:
        for state in frontier:
            distances[state] = distance
        frontier = {source for state in frontier for source in sources[state] if distances[source] < 0}
        distance += 1
    return distances
