"""The typefaces and their cached glyphs."""

import csv
from dataclasses import dataclass, field
from functools import cache, cached_property
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .common import ASSETS, Mask
from .domains import Domain, DomainName

# Pixels. Every face is scaled to this, near the size of the output, so that one warp is enough.
CAP_HEIGHT = 28


class Glyph(NamedTuple):
    mask: Mask  # cut to the ink
    left: int  # from the pen
    top: int  # from the baseline, negative above it
    advance: float


@dataclass
class Face:
    name: str
    kind: str
    caps_only: bool  # its lower case is drawn as capitals or small capitals
    _glyphs: dict[str, Glyph] = field(default_factory=dict, repr=False, compare=False)

    @cached_property
    def font(self) -> ImageFont.FreeTypeFont:
        path = ASSETS / "faces" / f"{self.name}.woff2"
        # The basic engine is in every Pillow build, so glyphs do not depend on whether Raqm is installed.
        trial = ImageFont.truetype(path, 100, layout_engine=ImageFont.Layout.BASIC)
        size = round(100 * CAP_HEIGHT / -trial.getbbox("H", anchor="ls")[1])
        return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)

    @cached_property
    def stroke(self) -> float:
        """Mean stroke width in cap heights: twice the area of an H over its perimeter."""
        ink = np.pad(self.glyph("H").mask, 1).astype(np.int64)
        perimeter = np.abs(np.diff(ink, axis=0)).sum() + np.abs(np.diff(ink, axis=1)).sum()
        return float(2 * ink.sum() / perimeter / CAP_HEIGHT)

    def glyph(self, character: str) -> Glyph:
        if character not in self._glyphs:
            self._glyphs[character] = self._rasterise(character)
        return self._glyphs[character]

    def _rasterise(self, character: str) -> Glyph:
        pen_x, pen_y = CAP_HEIGHT, 2 * CAP_HEIGHT
        sheet = Image.new("L", (4 * CAP_HEIGHT, 3 * CAP_HEIGHT))
        ImageDraw.Draw(sheet).text((pen_x, pen_y), character, fill=255, font=self.font, anchor="ls")
        box = sheet.getbbox()
        if box is None:
            raise ValueError(f"the face {self.name} has no glyph for {character!r}")
        return Glyph(
            np.array(sheet.crop(box)), box[0] - pen_x, box[1] - pen_y, self.font.getlength(character)
        )


@cache
def faces_by_kind(domain: DomainName) -> dict[str, list[Face]]:
    kinds: dict[str, list[Face]] = {}
    with (ASSETS / "faces.csv").open(encoding="utf-8", newline="") as table:
        for row in csv.DictReader(table):
            if row["domain"] == domain:
                face = Face(row["name"], row["kind"], caps_only=row["cases"] == "upper")
                kinds.setdefault(face.kind, []).append(face)
    return kinds


def draw_face(rng: Random, domain: Domain) -> Face:
    weights = vars(domain.faces)
    kind = rng.choices(list(weights), list(weights.values()))[0]
    return rng.choice(faces_by_kind(domain.name)[kind])
