"""The attention decoder and its projection."""

import torch
from torch import Tensor, nn

from strcr.charset import END, PAD, START
from strcr.model.network import Decoding, Reading


class Advance(nn.Linear):
    """For `monotonic_attention`: how far on the next character lies, and how surely, from the state."""

    USUAL = (3.0, 2.0)  # columns

    def __init__(self, hidden: int) -> None:
        super().__init__(hidden, 2)
        self.reset()

    @torch.no_grad()
    def reset(self) -> None:
        self.weight.zero_()
        self.bias.copy_(torch.tensor(self.USUAL).log())

    def prior(self, state: Tensor, ahead: Tensor) -> Tensor:
        """Scores for columns that are so far ahead. The tails are heavy, so attention can cross a gap."""
        distance, spread = self.forward(state).exp().chunk(2, 1)
        off = (ahead - distance) / spread
        return -2 * (off * off).log1p()


class Decoder(nn.Module):
    def __init__(self, hidden: int, classes: int, max_steps: int, monotonic: bool = False) -> None:
        super().__init__()
        self.max_steps = max_steps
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
        self.advance = Advance(hidden) if monotonic else None

    def begin(self, columns: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The columns' keys, and the state and memory before the first step.

        The memory is the cell's, and then, with monotonic attention, the place that was last read.
        """
        state = torch.zeros_like(columns[:, 0])
        return self.key(columns), state, nn.functional.pad(state, (0, int(self.advance is not None)))

    def match(self, keys: Tensor, state: Tensor) -> Tensor:
        """Additive attention's scores for the columns, from the previous state."""
        scores: Tensor = self.score((keys + self.query(state)[:, None]).tanh())
        return scores[:, :, 0]

    def step(
        self, columns: Tensor, keys: Tensor, embedded: Tensor, state: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """From the previous token's embedding to the next state and memory, the glimpse and the attention."""
        scores = self.match(keys, state)
        if self.advance:
            places = torch.arange(columns.shape[1], device=columns.device, dtype=columns.dtype) + 1
            scores, memory = scores + self.advance.prior(state, places - memory[:, -1:]), memory[:, :-1]
        attention = scores.softmax(1)
        glimpse = (attention[:, :, None] * columns).sum(1)
        state, memory = self.cell(torch.cat([glimpse, embedded], 1), (state, memory))
        if self.advance:
            memory = torch.cat([memory, attention @ places[:, None]], 1)
        return state, memory, glimpse, attention

    def classify(self, states: Tensor, project: bool = False) -> Tensor:
        logits: Tensor = self.classifier(self.projection(states) if project else states)
        return logits

    def follow(self, columns: Tensor, tokens: Tensor, steps: Tensor) -> Decoding:
        """Teacher forcing: step t is fed token t - 1."""
        previous = nn.functional.pad(tokens[:, :-1], (1, 0), value=START)
        keys, state, memory = self.begin(columns)
        outputs = []
        for embedded in self.embedding(previous).unbind(1):
            state, memory, glimpse, _ = self.step(columns, keys, embedded, state, memory)
            outputs.append((state, glimpse))
        return Decoding(*(torch.stack(part, 1) for part in zip(*outputs, strict=True)))

    def read(self, columns: Tensor, length: int | None = None, project: bool = False) -> Reading:
        """Greedy decoding: each step is fed the likeliest token of the step before."""
        token = torch.full((len(columns),), START, device=columns.device)
        keys, state, memory = self.begin(columns)
        outputs = []
        for _ in range(length or self.max_steps):
            state, memory, _, attention = self.step(columns, keys, self.embedding(token), state, memory)
            logits = self.classify(state, project)
            token = logits.argmax(1)
            outputs.append((logits, token, attention))
        return Reading(*(torch.stack(part, 1) for part in zip(*outputs, strict=True)))

    def read_in_loop(self, columns: Tensor) -> tuple[Tensor, Tensor]:
        """`read`'s tokens and probabilities. Exported, this stays a loop that stops once every word ends."""
        keys, state, memory = self.begin(columns)
        places = torch.arange(self.max_steps, device=columns.device)

        def is_unfinished(step: Tensor, tokens: Tensor, *_: Tensor) -> Tensor:
            return (step < self.max_steps) & ~(tokens == END).any(1).all()

        def advance(
            step: Tensor, tokens: Tensor, probabilities: Tensor, token: Tensor, state: Tensor, memory: Tensor
        ) -> tuple[Tensor, ...]:
            state, memory, _, _ = self.step(columns, keys, self.embedding(token), state, memory)
            logits = self.classify(state)
            token = logits.argmax(1)
            tokens = torch.where(places == step, token[:, None], tokens)
            probabilities = torch.where(places == step, logits.softmax(1).amax(1)[:, None], probabilities)
            return step + 1, tokens, probabilities, token, state, memory

        count = columns.shape[0]  # len() would fix the batch size
        tokens, start = places.new_full((count, self.max_steps), PAD), places.new_full((count,), START)
        carried = places.new_zeros(()), tokens, columns.new_ones(tokens.shape), start, state, memory
        _, tokens, probabilities, *_ = torch.while_loop(is_unfinished, advance, carried)
        return tokens, probabilities
