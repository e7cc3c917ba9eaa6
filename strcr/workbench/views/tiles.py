"""A crop with lines of coloured text under it. Figures and widgets show the same tiles."""

import math
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from rapidfuzz.distance import Levenshtein

from strcr.config import HEIGHT, PAPER_SIZE, WIDTH
from strcr.data.crops import Pixels
from strcr.evaluation.protocols import comparable
from strcr.workbench.style import WRONG

MISSING = "_"  # stands where a reading lacks a character
LONGEST_LINE = 40  # characters
OVERHANG = 3  # pixels; a control point further outside its crop would be drawn on a neighbour
MUTED = "#6B6B6B"
WIDEST_TILE = 6 * WIDTH
FRAME_HEIGHT, WIDEST_FRAME = 64, 20  # pixels, and an aspect ratio


class Span(NamedTuple):
    text: str
    colour: str | None = None


Line = Sequence[Span]


class Tile(NamedTuple):
    image: Pixels
    lines: Sequence[Line] = ()
    points: NDArray[np.float32] | None = None  # [2, N, 2]: two rows of (x, y) from -1 to 1

    @property
    def size(self) -> tuple[float, float]:
        """Height and width as drawn: the crop's own shape, as high as the paper's unless it is too long."""
        height, width = self.image.shape[:2]
        scale = min(HEIGHT / height, WIDEST_TILE / width)
        return scale * height, scale * width

    @property
    def room(self) -> float:
        """The width that it takes in a row. A narrow crop still needs room for its text."""
        return max(self.size[1], WIDTH)

    def point_places(self) -> NDArray[np.float64]:
        """The points as drawn, from the crop's top left corner."""
        size = np.array(self.size[::-1])
        places: NDArray[np.float64] = (np.asarray(self.points) + 1) / 2 * size
        return np.clip(places, -OVERHANG, size + OVERHANG, out=places)


class Section(NamedTuple):
    heading: str
    tiles: Sequence[Tile]


def framed(tiles: Sequence[Tile]) -> list[Tile]:
    """Crops of any shapes, undistorted, on white of one shape that suits most of them."""
    if not tiles:
        return []
    aspects = np.array([tile.image.shape[1] / tile.image.shape[0] for tile in tiles])
    frame = np.clip(np.quantile(aspects, 0.75), PAPER_SIZE[1] / PAPER_SIZE[0], WIDEST_FRAME)
    width, height, fitted = round(FRAME_HEIGHT * frame), FRAME_HEIGHT, []
    for tile, aspect in zip(tiles, aspects, strict=True):
        size = math.ceil(min(width, height * aspect)), math.ceil(min(height, width / aspect))
        ground = Image.new("RGB", (width, height), "white")
        ground.paste(
            Image.fromarray(tile.image).resize(size), ((width - size[0]) // 2, (height - size[1]) // 2)
        )
        fitted.append(tile._replace(image=np.asarray(ground)))
    return fitted


def shorten(text: str, length: int = LONGEST_LINE) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def plain(text: str) -> Line:
    return [Span(shorten(text) or "(nothing)")]


def note(text: str) -> Line:
    return [Span(shorten(text), MUTED)]


def marked(label: str, text: str, protocol: str) -> Line:
    """The reading as it was written, red where the protocol counts an edit against the label."""
    text = unicodedata.normalize("NFC", text)
    pieces = [comparable(label, character, protocol)[1] for character in text]
    # The protocol drops some characters and expands others, so track where each piece came from.
    owners = [index for index, piece in enumerate(pieces) for _ in piece] + [len(text)]
    edits = Levenshtein.editops(comparable(label, text, protocol)[0], "".join(pieces))
    wrong = {owners[edit.dest_pos] for edit in edits if edit.tag != "delete"}
    gaps = [owners[edit.dest_pos] for edit in edits if edit.tag == "delete"]
    spans = []
    for index, character in enumerate([*text, ""]):
        spans += [Span(MISSING, WRONG)] * gaps.count(index)
        spans += [Span(character, WRONG if index in wrong else None)] * len(character)
    return spans if len(spans) <= LONGEST_LINE else [*spans[: LONGEST_LINE - 1], Span("…")]
