"""What reading must know of a model besides its network, and how an ONNX file stores that."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self

from strcr.errors import StrcrError
from strcr.portable.widths import Widths
from strcr.portable.words import SPECIAL_TOKENS

ONNX_FORMAT = 2
_BEFORE_STORED = {"turn_tall": "false", "shortest_turned": "3"}  # what files without these settings mean


class NotAnExport(StrcrError):
    """An ONNX file of another maker."""


@dataclass(frozen=True)
class Description:
    charset: str
    image_size: tuple[int, int]  # height and width
    max_length: int
    turn_tall: bool
    shortest_turned: int  # the fewest characters of a turned reading that may be chosen
    widths: Widths | None = None  # of a model that keeps the shape of crops

    def as_metadata(self) -> dict[str, str]:
        values = {"format": ONNX_FORMAT, "special_tokens": SPECIAL_TOKENS, **asdict(self)}
        values["widths"] = self.widths and self.widths._asdict()
        return {name: json.dumps(value) for name, value in values.items()} | {"charset": self.charset}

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
            widths = json.loads(stored.get("widths", "null"))
            return cls(
                charset=stored["charset"],
                image_size=(height, width),
                max_length=int(stored["max_length"]),
                turn_tall=json.loads(stored["turn_tall"]),
                shortest_turned=int(stored["shortest_turned"]),
                widths=widths and Widths(**widths),
            )
        except (KeyError, TypeError, ValueError):
            raise NotAnExport(
                f"{name} was not written by `strcr export`: it lacks strcr's metadata."
            ) from None
