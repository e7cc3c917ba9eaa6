"""What reading must know of a model besides its network, and how an ONNX file stores that."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from strcr.errors import StrcrError
from strcr.portable.automaton import Automaton
from strcr.portable.widths import Widths
from strcr.portable.words import SPECIAL_TOKENS

ONNX_FORMAT = 3
_BEFORE_STORED = {  # what files without these settings mean
    "turn_tall": "false",
    "shortest_turned": "3",
    "widths": "null",
    "turn_over": "null",
    "is_ctc": "false",
    "memory_width": "0",
}


class NotAnExport(StrcrError):
    """An ONNX file of another maker."""


class TurnOver(NamedTuple):
    """What the confidence of an upside-down reading must reach."""

    turn_over_below: float  # the confidence of a crop as it came, under which it is tried
    turn_over_odds: float  # times those of the crop as it came
    turn_over_confidence: float


@dataclass(frozen=True)
class Description:
    charset: str
    image_size: tuple[int, int]  # height and width
    max_length: int
    turn_tall: bool
    shortest_turned: int  # the fewest characters of a turned reading that may be chosen
    widths: Widths | None = None  # of a model that keeps the shape of crops
    turn_over: TurnOver | None = None
    is_ctc: bool = False
    memory_width: int = 0  # of a decoder that can be run a step at a time
    hints: Automaton | None = None

    def __post_init__(self) -> None:
        if self.hints and not (self.is_ctc or self.memory_width):
            raise StrcrError(
                "This model cannot follow hints. If it is an export, export it again with them. "
                "A network of your own needs `step`."
            )

    def as_metadata(self) -> dict[str, str]:
        values = {"format": ONNX_FORMAT, "special_tokens": SPECIAL_TOKENS, **vars(self)}
        values["widths"] = self.widths and self.widths._asdict()
        values["turn_over"] = self.turn_over and self.turn_over._asdict()
        del values["hints"]
        metadata = {name: json.dumps(value) for name, value in values.items()} | {"charset": self.charset}
        return metadata | ({"hints": self.hints.to_json()} if self.hints else {})

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], name: str) -> Self:
        stored = {**_BEFORE_STORED, **metadata}
        try:
            if (found := int(stored["format"])) > ONNX_FORMAT:
                raise StrcrError(
                    f"{name} has format {found}; this reader knows up to {ONNX_FORMAT}. "
                    "Upgrade strcr, or use the strcr_reader that was exported with the model."
                )
            height, width = json.loads(stored["image_size"])
            widths, turn_over = json.loads(stored["widths"]), json.loads(stored["turn_over"])
            return cls(
                charset=stored["charset"],
                image_size=(height, width),
                max_length=int(stored["max_length"]),
                turn_tall=json.loads(stored["turn_tall"]),
                shortest_turned=int(stored["shortest_turned"]),
                widths=widths and Widths(**widths),
                turn_over=turn_over and TurnOver(**turn_over),
                is_ctc=json.loads(stored["is_ctc"]),
                memory_width=int(stored["memory_width"]),
                hints=Automaton.from_json(stored["hints"]) if "hints" in stored else None,
            )
        except (KeyError, TypeError, ValueError, zlib.error):
            raise NotAnExport(
                f"{name} was not written by `strcr export`: it lacks strcr's metadata."
            ) from None
