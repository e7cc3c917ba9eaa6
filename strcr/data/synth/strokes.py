"""Letters that are not quite their face's: other forms, in dots, unsteady, bolder, thinner or worn."""

from functools import lru_cache
from random import Random

import cv2
import numpy as np

from . import textures
from .common import Mask, happens
from .domains import Layout, Text
from .face import NO_INK, Face, Glyph

ACCENTED = {"a": "ääáà", "e": "éè", "o": "ööó", "u": "ü", "A": "ÄÁ", "E": "É", "O": "Ö", "U": "Ü"}


def other_forms(rng: Random, settings: Text, face: Face, text: str, charset: frozenset[str]) -> str:
    """With forms that the charset lacks, which a model should read as the plain character."""
    if not (settings.accent or settings.long_s or settings.emblem):
        return text
    shown = ""
    for letter, following in zip(text, text[1:] + " ", strict=True):
        form = letter
        if letter in ACCENTED and happens(rng, settings.accent):
            form = rng.choice(ACCENTED[letter])
        elif letter == "s" and following.isalpha() and happens(rng, settings.long_s):
            form = "ſ"
        elif letter in " -" and happens(rng, settings.emblem):
            form = rng.choice("··•°")
        shown += letter if form in charset or face.glyph(form).mask is NO_INK else form
    return shown


def draw_glyphs(rng: Random, settings: Layout, face: Face, text: str) -> list[Glyph]:
    glyphs = [face.glyph(character) for character in text]
    if face.kind in ("mono", "sans", "serif") and happens(rng, settings.dots):
        pitch = max(2, round(face.cap_height / rng.choice((14, 9, 9, 7) if face.kind == "mono" else (14, 9))))
        gaps = (rng.random() < 0.5 and pitch > 2, rng.random() < 0.5 and pitch > 2)
        glyphs = [_dotted(face, character, pitch, gaps) for character in text]
    if happens(rng, settings.unsteady) or face.kind == "hand":
        rise = face.cap_height * rng.uniform(0, 0.06)
        glyphs = [enlarged(glyph, rng.uniform(0.9, 1.1)) for glyph in glyphs]
        glyphs = [glyph._replace(top=glyph.top + round(rng.gauss(0, rise))) for glyph in glyphs]
    if settings.space_scale:
        space = face.glyph(" ")
        space = space._replace(advance=space.advance * rng.uniform(*settings.space_scale))
        glyphs = [space if character == " " else glyph for character, glyph in zip(text, glyphs, strict=True)]
    return glyphs


def enlarged(glyph: Glyph, scale: float) -> Glyph:
    mask = cv2.resize(glyph.mask, None, fx=scale, fy=scale)
    return Glyph(mask, round(glyph.left * scale), round(glyph.top * scale), glyph.advance * scale)


@lru_cache(maxsize=20_000)
def _dotted(face: Face, character: str, pitch: int, gaps: tuple[bool, bool]) -> Glyph:
    glyph = face.glyph(character)
    if glyph.mask is NO_INK:
        return glyph
    rows, columns = (max(1, round(side / pitch)) for side in glyph.mask.shape)
    coarse = cv2.resize(glyph.mask, (columns, rows), interpolation=cv2.INTER_AREA)
    dot = np.full((pitch, pitch), 255, np.uint8)
    dot[pitch - gaps[0] :] = dot[:, pitch - gaps[1] :] = 40
    is_set = coarse > min(
        0.4 * coarse.max(), 1200 * face.stroke / pitch
    )  # a thin stroke fills little of a dot
    return glyph._replace(mask=np.kron(is_set.astype(np.uint8), dot))


def weather(rng: Random, settings: Layout, face: Face, ink: Mask) -> Mask:
    """Blurs the ink, and cuts it again at another level or a ragged one."""
    is_reweighted, is_worn = happens(rng, settings.reweighted), happens(rng, settings.worn)
    if is_reweighted or is_worn:
        stroke = face.stroke * face.cap_height
        soft = cv2.GaussianBlur(ink, (5, 5), min(0.3 * stroke, 1.2) + 0.1).astype(np.float32)
        level = (rng.uniform(40, 150) if is_reweighted else 100) * min(stroke / 4.5, 1)  # spares thin strokes
        if is_worn:
            soft *= 1 + textures.speckle(rng, *ink.shape) * rng.uniform(0.15, 0.65)
        ink = ((soft - level) * rng.uniform(2, 5) + 128).clip(0, np.minimum(soft * 6, 255)).astype(np.uint8)
    if face.stroke > 0.15 and happens(rng, settings.hollow):
        ink = cv2.morphologyEx(ink, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return ink


def shapes(rng: Random, like: Mask) -> Mask:
    """What a blank has in place of text: often nothing, or else blots and bars."""
    mask, (height, width) = np.zeros_like(like), like.shape
    for _ in range(rng.choice((0, 0, 0, 0, 1, 2, 4))):
        start, end = ((rng.randrange(width), rng.randrange(height)) for _ in range(2))
        if rng.random() < 0.5:
            cv2.circle(mask, start, rng.randint(height // 10, height // 3), 255, cv2.FILLED)
        else:
            cv2.line(mask, (0, start[1]), (width, end[1]), 255, rng.randint(1, 9))
    return mask
