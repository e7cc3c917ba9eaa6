"""One typeface: what it can draw, at what size, and its cached glyphs."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from strcr.errors import StrcrError

from .common import Mask

# Pixels, for crops 32 high. Faces are scaled to near the size of the output, so that one warp is enough.
CAP_HEIGHT = 28
UNMAPPED = "\U0010fffe"  # a noncharacter, for which every font draws its box
UNLIKE_THEIR_CAPITALS = "aenrdbабеёαδηλ"


class Glyph(NamedTuple):
    mask: Mask  # cut to the ink
    left: int  # from the pen
    top: int  # from the baseline, negative above it
    advance: float


NO_INK = np.zeros((1, 1), np.uint8)


@dataclass(frozen=True, eq=False)
class FontFile:
    path: Path
    index: int  # in a collection
    characters: frozenset[str]  # those of the charset that it maps, and a space
    samples: str  # what to measure it by, whatever the charset: its H, or some of its letters

    @cached_property
    def is_large(self) -> bool:
        return self.path.stat().st_size > 1_000_000


@dataclass(eq=False)
class Face:
    name: str
    kind: str
    files: list[FontFile]  # a built-in face has one for each script
    cap_height: int
    caps_only: bool = False  # its lower case is drawn as capitals or small capitals
    has_ascii: bool = False  # known to, which saves looking

    def draws(self, text: str) -> bool:
        return (text.isascii() and self.has_ascii) or (
            self.characters.issuperset(text)
            and all(character == " " or _glyph(self, character).mask is not NO_INK for character in text)
        )

    def glyph(self, character: str) -> Glyph:
        return _glyph(self, character)

    @cached_property
    def characters(self) -> frozenset[str]:
        return reduce(frozenset.union, (file.characters for file in self.files))

    @cached_property
    def fillers(self) -> tuple[str, str]:
        """Small and capital letters of the charset, for the neighbours of a word."""
        visible = "".join(sorted(self.characters - {" "}))
        letters = "".join(filter(str.isalpha, visible)) or visible
        small, capitals = ("".join(filter(case, letters)) or letters for case in (str.islower, str.isupper))
        return small, capitals

    @cached_property
    def stroke(self) -> float:
        """Mean stroke width in cap heights: twice the area of an H over its perimeter."""
        ink = np.pad(self.glyph(self._yardstick[0]).mask, 1).astype(np.int64)
        perimeter = np.abs(np.diff(ink, axis=0)).sum() + np.abs(np.diff(ink, axis=1)).sum()
        return float(2 * ink.sum() / max(perimeter, 1) / self.cap_height)

    def looks_caps_only(self) -> bool:
        pairs = [
            (self._rasterise(letter, self.files[0]), self._rasterise(letter.upper(), self.files[0]))
            for letter in UNLIKE_THEIR_CAPITALS
        ]
        alike = [
            _alike(small.mask, big.mask) for small, big in pairs if min(small.mask.size, big.mask.size) > 1
        ]
        return 2 * sum(alike) > len(alike)

    @cached_property
    def _yardstick(self) -> tuple[str, int]:
        """The character that stands for a capital H, and the font size that gives it the cap height."""
        file = self.files[0]
        font = _load(file, 100)  # used once, so not kept
        boxes = {sample: font.getbbox(sample, anchor="ls") for sample in file.samples}
        heights = {sample: -top if sample == "H" else low - top for sample, (_, top, _, low) in boxes.items()}
        inked = sorted((sample for sample in heights if heights[sample] > 0), key=heights.__getitem__)
        if not inked:
            return " ", self.cap_height
        sample = "H" if "H" in inked else inked[len(inked) * 2 // 3]
        return sample, round(100 * self.cap_height / max(heights[sample], 25))

    def _rasterise(self, character: str, file: FontFile) -> Glyph:
        cap = self.cap_height
        try:
            font = _open(file, self._yardstick[1])
            glyph = _draw(font, character, cap)
            is_box = np.array_equal(glyph.mask, _box(file, self._yardstick[1], cap))
        except OSError as error:
            raise StrcrError(
                f"The font {file.path} cannot draw {character!r} ({error}). Remove it."
            ) from None
        if character == " " or is_box:  # a space must show, even in a face that has none
            return Glyph(NO_INK, 0, -cap // 2, max(0 if is_box else glyph.advance, 0.4 * cap))
        return glyph


@lru_cache(maxsize=40_000)  # all of the built-in faces, and some 50 MB of Chinese ones
def _glyph(face: Face, character: str) -> Glyph:
    file = next((file for file in face.files if character in file.characters), face.files[0])
    return face._rasterise(character, file)


def _load(file: FontFile, size: int) -> ImageFont.FreeTypeFont:
    # The basic engine is in every Pillow build, so glyphs do not depend on whether Raqm is installed.
    return ImageFont.FreeTypeFont(file.path, size, file.index, layout_engine=ImageFont.Layout.BASIC)


_kept_small, _kept_large = lru_cache(maxsize=400)(_load), lru_cache(maxsize=32)(_load)


def _open(file: FontFile, size: int) -> ImageFont.FreeTypeFont:
    """An open Chinese font takes megabytes, so fewer of those are kept."""
    return (_kept_large if file.is_large else _kept_small)(file, size)


@lru_cache(maxsize=4096)
def _box(file: FontFile, size: int, cap: int) -> Mask:
    return _draw(_open(file, size), UNMAPPED, cap).mask


def _draw(font: ImageFont.FreeTypeFont, character: str, cap: int) -> Glyph:
    pen_x, pen_y = cap, 2 * cap
    sheet = Image.new("L", (4 * cap, 3 * cap))
    ImageDraw.Draw(sheet).text((pen_x, pen_y), character, fill=255, font=font, anchor="ls")
    box = sheet.getbbox()
    if box is None:
        return Glyph(NO_INK, 0, -cap // 2, font.getlength(character))
    return Glyph(np.array(sheet.crop(box)), box[0] - pen_x, box[1] - pen_y, font.getlength(character))


def _alike(first: Mask, second: Mask) -> bool:
    one, other = (cv2.resize(mask, (12, 12), interpolation=cv2.INTER_AREA) for mask in (first, second))
    return bool(cv2.matchTemplate(one, other, cv2.TM_CCOEFF_NORMED)[0, 0] > 0.75)
