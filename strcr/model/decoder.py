"""The attention decoder and its projection."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from strcr.charset import END, PAD, START


class Decoding(NamedTuple):
    """What the decoder computed at each of T steps. Steps after a word's end hold no meaning."""

    states: Tensor  # [N, T, hidden]
    glimpses: Tensor  # [N, T, hidden]
    attention: Tensor  # [N, T, 26]


class Reading(NamedTuple):
    logits: Tensor  # [N, T, classes]
    tokens: Tensor  # [N, T]; those after the end token hold no meaning
    decoding: Decoding

    @property
    def steps(self) -> Tensor:
        """[N, T]: true up to and including the end token."""
        is_end = (self.tokens == END).long()
        return is_end.cumsum(1) - is_end == 0

    @property
    def confidence(self) -> Tensor:
        return confidence(self.logits, self.steps)


def confidence(logits: Tensor, steps: Tensor) -> Tensor:
    """[N]: the product of the highest probability at each of a word's steps."""
    return logits.softmax(2).amax(2).masked_fill(~steps, 1).prod(1)


class Decoder(nn.Module):
    """Runs in fp32, outside autocast: its matrices are too small to gain from bf16."""

    def __init__(self, hidden: int, classes: int) -> None:
        super().__init__()
        self.key = nn.Linear(hidden, hidden, bias=False)
        self.query = nn.Linear(hidden, hidden)
        self.score = nn.Linear(hidden, 1, bias=False)
        self.embedding = nn.Embedding(classes, hidden)
        self.cell = nn.LSTMCell(2 * hidden, hidden)
        self.projection = nn.Sequential(
            nn.Linear(hidden, hidden // 4),
            nn.LayerNorm(hidden // 4),
            nn.ReLU(),
            nn.Linear(hidden // 4, hidden),
        )
        self.classifier = nn.Linear(hidden, classes)

    def classify(self, states: Tensor, project: bool = False) -> Tensor:
        logits: Tensor = self.classifier(self.projection(states) if project else states)
        return logits

    def follow(self, columns: Tensor, tokens: Tensor, lengths: Tensor | None = None) -> Decoding:
        """Teacher forcing: step t is fed token t - 1. `lengths` counts each row's steps.

        Rows are sorted by length and leave the batch as they end, so no step past a word is computed.
        Without `lengths`, every row takes every step, and shapes are fixed.
        """
        previous = nn.functional.pad(tokens[:, :-1], (1, 0), value=START)
        if lengths is None:
            steps = self._unroll(columns, self.embedding(previous).unbind(1))
            return Decoding(*(torch.stack(part, 1) for part in steps))
        count, width = tokens.shape
        lengths, order = lengths.cpu().sort(descending=True, stable=True)
        going = torch.arange(width)[:, None] < lengths
        places = (torch.arange(width)[:, None] * count + order)[going].to(tokens.device)
        fed = self.embedding(previous.T.flatten()[places]).split(going.sum(1)[: lengths[0]].tolist())
        steps = self._unroll(columns.index_select(0, order.to(columns.device)), fed)
        return Decoding(*(_spread(torch.cat(part), places, width, count) for part in steps))

    def _unroll(self, columns: Tensor, fed: Sequence[Tensor]) -> list[tuple[Tensor, ...]]:
        """The states, glimpses and attention of each step. A step with fewer rows drops the last ones."""
        keys, (state, memory) = 2 * self.key(columns), _blank_state(columns)
        steps = []
        for embedded in fed:
            if (active := len(embedded)) < len(state):
                columns, keys, state, memory = (part[:active] for part in (columns, keys, state, memory))
            state, memory, glimpse, attention = self._step(columns, keys, embedded, state, memory)
            steps.append((state, glimpse, attention))
        return list(zip(*steps, strict=True))

    def read(self, columns: Tensor, max_steps: int, project: bool = False, stop: bool = True) -> Reading:
        """Greedy decoding. A row leaves at its end token, unless `stop` is off: then shapes are fixed."""
        count = len(columns)
        keys, (state, memory) = 2 * self.key(columns), _blank_state(columns)
        rows = torch.arange(count, device=columns.device)
        token = torch.full_like(rows, START)
        steps, places = [], []
        for step in range(max_steps):
            state, memory, glimpse, attention = self._step(
                columns, keys, self.embedding(token), state, memory
            )
            logits = self.classify(state, project)
            token = logits.argmax(1)
            steps.append((logits, token, state, glimpse, attention))
            if not stop:
                continue
            places.append(rows + step * count)
            going = (token != END).nonzero()[:, 0]
            if not len(going):
                break
            if len(going) < len(rows):
                rows, token, columns, keys, state, memory = (
                    part.index_select(0, going) for part in (rows, token, columns, keys, state, memory)
                )
        logits, tokens, *decoding = (
            _spread(torch.cat(part), torch.cat(places), len(steps), count) if stop else torch.stack(part, 1)
            for part in zip(*steps, strict=True)
        )
        return Reading(logits, tokens, Decoding(*decoding))

    def _step(
        self, columns: Tensor, keys: Tensor, embedded: Tensor, state: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        # tanh(x) is 2 sigmoid(2x) - 1, which a CPU computes five times as fast. The keys come doubled, and
        # softmax does not see the constant.
        energy = torch.add(keys, self.query(state)[:, None], alpha=2).sigmoid_()
        attention = (2 * self.score(energy)[:, :, 0]).softmax(1)
        glimpse = (attention[:, :, None] * columns).sum(1)
        state, memory = self.cell(torch.cat([glimpse, embedded], 1), (state, memory))
        return state, memory, glimpse, attention


def _blank_state(columns: Tensor) -> tuple[Tensor, Tensor]:
    zeros = torch.zeros(len(columns), columns.shape[2], device=columns.device)
    return zeros, zeros


def _spread(packed: Tensor, places: Tensor, steps: int, count: int) -> Tensor:
    """Lay out the rows of all steps as [count, steps, ...]; `places` holds step * count + row."""
    padded = packed.new_full((steps * count, *packed.shape[1:]), PAD).index_copy(0, places, packed)
    return padded.view(steps, count, *packed.shape[1:]).transpose(0, 1)
