"""The one interface of a recognizer. Training, consistency, reading, export and the views use nothing else.

A *step* is one place of a text: a character, or the end token. A parallel decoder ignores the tokens that it
is fed. So does a CTC decoder, whose `follow` gives a step for each column.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from strcr.charset import END, PAD, Charset
from strcr.config import Architecture
from strcr.hints import Hints, compile_own_hints
from strcr.portable.description import Description, TurnOver
from strcr.portable.widths import Widths


class Reading(NamedTuple):
    """What a network makes of N crops in T steps. Steps after a word's end hold no meaning."""

    logits: Tensor  # [N, T, classes]
    tokens: Tensor  # [N, T]
    attention: Tensor | None = None  # [N, T, columns]
    trust: Tensor | None = None  # [N]: the confidence, where hints have had a say in it
    turned: Tensor | None = None  # [N]: true for a crop that was read upside down

    @property
    def steps(self) -> Tensor:
        return word_steps(self.tokens)

    @property
    def probabilities(self) -> Tensor:
        return step_probabilities(self.logits, self.steps)

    @property
    def confidence(self) -> Tensor:
        return confidence(self.logits, self.steps) if self.trust is None else self.trust


def word_steps(tokens: Tensor) -> Tensor:
    """[N, T]: true up to and including the end token."""
    is_end = (tokens == END).long()
    return is_end.cumsum(1) - is_end == 0


def step_probabilities(logits: Tensor, steps: Tensor) -> Tensor:
    """[N, T]: the highest probability at each of a word's steps, then ones."""
    return logits.softmax(2).amax(2).masked_fill(~steps, 1)


def confidence(logits: Tensor, steps: Tensor) -> Tensor:
    """[N]: the product of a word's probabilities."""
    return step_probabilities(logits, steps).prod(1)


class Decoding(NamedTuple):
    """Two vectors for each step, as [N, T, width]."""

    states: Tensor  # what `classify` takes
    glimpses: Tensor  # what the step saw of the crop; domain alignment compares these


class ParameterGroups(NamedTuple):
    """The weights that training treats differently from the rest."""

    by_class: Sequence[nn.Parameter]  # a row for each class, which moves when the charset changes
    hidden_matrices: Sequence[nn.Parameter] = ()  # optimised by Muon
    rectifier: Sequence[nn.Parameter] = ()  # has a learning rate of its own
    projection: Sequence[nn.Parameter] = ()  # trained by the consistency loss alone
    stages: Sequence[Sequence[nn.Parameter]] = ()  # of the encoder, in order, for `frozen_stages`


class Network(nn.Module, ABC):
    """Takes crops as [N, 3, height, width], RGB from 0 to 255. The width may differ from call to call."""

    # Numbers that shape a reading. A model file keeps its own, so an edit here changes no stored model.
    CONSTANTS: ClassVar[dict[str, float]] = {
        "shortest_turned": 3,  # characters; an upright letter on its side is often read as one or two others
        "width_step": 32,  # this and the next five are the `Widths` of a network with `keep_shape`
        "least_width": 96,
        "greatest_width": 16_000,  # 80 pixels for each of 200 characters, which need 20 to 40
        "padding_grey": 128,
        "stretch_slope": 0,
        "stretch_offset": 0,
        "turn_over_below": 0.95,  # this and the next two are `TurnOver`
        "turn_over_odds": 30,  # with 10, an upright number on a receipt was turned
        "turn_over_confidence": 0.5,
    }
    IS_CTC: ClassVar[bool] = False
    NO_CHARACTER: ClassVar[int] = END  # the one class that the output layer emits besides the characters
    memory_width = 0  # of a network that has `step`

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, self.constants = architecture, dict(self.CONSTANTS)
        self.charset, self.hints = Charset(architecture.charset, architecture.max_length), Hints()

    @property
    def description(self) -> Description:
        turn_over = TurnOver(*(self.constants[name] for name in TurnOver._fields))
        return Description(
            charset=self.architecture.charset,
            image_size=self.architecture.image_size,
            max_length=self.architecture.max_length,
            turn_tall=self.architecture.turn_tall,
            shortest_turned=int(self.constants["shortest_turned"]),
            widths=self.widths if self.architecture.keep_shape else None,
            turn_over=turn_over if self.architecture.turn_over else None,
            is_ctc=self.IS_CTC,
            memory_width=self.memory_width,
            hints=compile_own_hints(self.hints, self.architecture.charset, self.architecture.max_length),
        )

    @property
    def widths(self) -> Widths:
        return Widths._make(self.constants[name] for name in Widths._fields)

    @abstractmethod
    def encode(self, crops: Tensor) -> Tensor:
        """The crops as columns of features: [N, columns, width]."""

    @abstractmethod
    def read(self, columns: Tensor, length: int | None = None, project: bool = False) -> Reading:
        """Greedy decoding, for at most `max_length` + 1 steps. With `length`, for exactly that many."""

    @abstractmethod
    def follow(self, columns: Tensor, tokens: Tensor, steps: Tensor) -> Decoding:
        """Decoding along given tokens [N, T]. Only what is true in `steps` will be looked at."""

    @abstractmethod
    def classify(self, states: Tensor, project: bool = False) -> Tensor:
        """Logits [N, T, classes]. With `project`, through the projection if the network has one."""

    @abstractmethod
    def parameter_groups(self) -> ParameterGroups: ...

    def supervised_loss(self, columns: Tensor, logits: Tensor, tokens: Tensor) -> dict[str, Tensor]:
        """The term `supervised`, and optionally `ctc`. By default, cross-entropy over each word's steps."""
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten(), ignore_index=PAD)
        return {"supervised": loss}

    def read_briefly(self, columns: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`read`'s tokens and their probabilities, as [N, T], and the columns that hints are searched in."""
        reading = self.read(columns)
        return reading.tokens, reading.probabilities, self.classify(columns) if self.IS_CTC else columns

    def read_for_export(self, columns: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`read_briefly` in a form that `torch.export` can trace."""
        return self.read_briefly(columns)

    def step(self, columns: Tensor, tokens: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """For hints without CTC: from the last tokens [N] and a memory [N, memory_width], which starts as
        zeros, to log-probabilities [N, classes] and the next memory."""
        raise NotImplementedError

    def rectify(self, crops: Tensor) -> tuple[Tensor, Tensor] | None:
        """For the views, if there is a rectifier: control points [N, 2, points, 2], and rectified crops."""
        return None

    def forward(self, crops: Tensor) -> Reading:
        return self.read(self.encode(crops))

    def statistics(self) -> list[Tensor]:
        """BatchNorm's running means and variances."""
        return [buffer for name, buffer in self.named_buffers() if "running" in name]

    @torch.no_grad()
    def initialise_kaiming(self) -> None:
        for name, parameter in self.named_parameters():
            if parameter.ndim > 1:
                nn.init.kaiming_normal_(parameter)
            else:
                parameter.fill_(0 if "bias" in name else 1)
