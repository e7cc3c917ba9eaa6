"""The attention decoder without the steps after each word's end, which are most of them."""

import copy
import functools
import logging
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from strcr.charset import END, PAD, START
from strcr.model.network import Decoding, Reading
from strcr.model.trba.decoder import Decoder

log = logging.getLogger(__name__)


class PackedDecoder(Decoder):
    """A row leaves the batch when its word ends."""

    def begin(self, columns: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        keys, state, memory = super().begin(columns)
        return 2 * keys, state, memory

    def match(self, keys: Tensor, state: Tensor) -> Tensor:
        # tanh(x) is 2 sigmoid(2x) - 1, which a CPU computes five times as fast. The keys come doubled, and
        # softmax does not see the constant.
        scores: Tensor = self.score(torch.add(keys, self.query(state)[:, None], alpha=2).sigmoid_())
        return 2 * scores[:, :, 0]

    def follow(self, columns: Tensor, tokens: Tensor, steps: Tensor) -> Decoding:
        count, width = tokens.shape
        previous = nn.functional.pad(tokens[:, :-1], (1, 0), value=START)
        lengths, order = steps.sum(1).cpu().sort(descending=True, stable=True)  # so the last rows leave first
        going = torch.arange(width)[:, None] < lengths
        places = (torch.arange(width)[:, None] * count + order)[going].to(tokens.device)
        fed = self.embedding(previous.T.flatten()[places]).split(going.sum(1)[: lengths[0]].tolist())
        columns = columns.index_select(0, order.to(columns.device))
        keys, state, memory = self.begin(columns)
        outputs = []
        for embedded in fed:
            if (active := len(embedded)) < len(state):
                columns, keys, state, memory = (part[:active] for part in (columns, keys, state, memory))
            state, memory, glimpse, _ = self.step(columns, keys, embedded, state, memory)
            outputs.append((state, glimpse))
        return Decoding(*_unpack(outputs, places, width, count))

    def read(self, columns: Tensor, length: int | None = None, project: bool = False) -> Reading:
        if length:
            return super().read(columns, length, project)
        count = len(columns)
        keys, state, memory = self.begin(columns)
        rows = torch.arange(count, device=columns.device)
        token = torch.full_like(rows, START)
        outputs, places = [], []
        for step in range(self.max_steps):
            state, memory, _, attention = self.step(columns, keys, self.embedding(token), state, memory)
            logits = self.classify(state, project)
            token = logits.argmax(1)
            outputs.append((logits, token, attention))
            places.append(rows + step * count)
            going = (token != END).nonzero()[:, 0]
            if not len(going):
                break
            if len(going) < len(rows):
                rows, token, columns, keys, state, memory = (
                    part.index_select(0, going) for part in (rows, token, columns, keys, state, memory)
                )
        return Reading(*_unpack(outputs, torch.cat(places), len(outputs), count))


def _unpack(outputs: Sequence[tuple[Tensor, ...]], places: Tensor, steps: int, count: int) -> list[Tensor]:
    """Each kind of output as [count, steps, ...], padded. `places` holds step * count + row."""
    return [
        packed.new_full((steps * count, *packed.shape[1:]), PAD)
        .index_copy(0, places, packed)
        .unflatten(0, (steps, count))
        .transpose(0, 1)
        for packed in map(torch.cat, zip(*outputs, strict=True))
    ]


@functools.cache
@torch.no_grad()
def matches_plain_decoder() -> bool:
    """False after an edit of the plain decoder that this one would override."""

    def outputs(decoder: Decoder) -> Tensor:
        reading = decoder.read(columns)
        decoding = decoder.follow(columns, reading.tokens, reading.steps)
        return torch.cat([reading.logits, *decoding], 2)[reading.steps]

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        plain, columns = Decoder(8, 6, 3, monotonic=True), 3 * torch.randn(4, 5, 8)
    packed = copy.deepcopy(plain)
    packed.__class__ = PackedDecoder
    try:
        matches = torch.allclose(outputs(packed), outputs(plain), atol=1e-5)
    except (RuntimeError, TypeError, ValueError):
        matches = False
    if not matches:
        log.warning(
            "The decoder differs from its fast form in %s, so the slower plain one is used.", __file__
        )
    return matches
