"""The flat sign: the word, its neighbours, its outline and shadow, and the sign's edges, as masks."""

import math
from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from .common import Field, Mask, happens
from .domains import Layout
from .face import CAP_HEIGHT, Face, Glyph
from .strokes import draw_glyphs, enlarged, shapes, weather

# Blank pixels around the word, where its neighbours go, at the usual cap height.
PAD_X, PAD_Y = 24, 36

Box = tuple[int, int, int, int]  # left, top, right, bottom
Line = list[tuple[Mask, int, int]]  # each glyph, with its left and top


@dataclass(frozen=True)
class Sign:
    ink: Mask
    outline: Mask | None
    shadow: Mask | None
    surround: Mask | None  # what lies beyond the sign's edges
    corners: Field  # [n, 2]: of the word's own glyphs, about the centre of the masks
    cap_height: int


def lay_out(rng: Random, settings: Layout, face: Face, text: str, is_blank: bool = False) -> Sign:
    """A blank has the room that its text would take."""
    is_wide = rng.random() < settings.wide and face.kind != "script"
    spacing = face.cap_height * rng.uniform(*(settings.wide_spacing if is_wide else settings.spacing))
    glyphs = draw_glyphs(rng, settings, face, text)
    if rng.random() < settings.large_initial and text[0].isupper():
        glyphs[0] = enlarged(glyphs[0], rng.uniform(*settings.large_initial_scale))
    word = _set_line(glyphs, spacing)
    left, top, right, bottom = _bounds(word)
    width, height = right - left, bottom - top
    pad_x, pad_y = (int(pad * settings.room) * face.cap_height // CAP_HEIGHT for pad in (PAD_X, PAD_Y))
    ink = np.zeros((height + 2 * pad_y, width + 2 * pad_x), np.uint8)
    _paste(
        ink, [(shapes(rng, ink), left - pad_x, top - pad_y)] if is_blank else word, pad_x - left, pad_y - top
    )
    box = (pad_x, pad_y, pad_x + width, pad_y + height)
    _add_neighbours(rng, settings, face, ink, box, baseline=pad_y - top, spacing=spacing)
    ink = weather(rng, settings, face, ink)

    outline, rim = None, 0
    if rng.random() < settings.outline:
        rim = max(1, round(face.cap_height * rng.uniform(*settings.outline_width)))
        outline = cv2.dilate(ink, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * rim + 1, 2 * rim + 1)))
    shadow = None
    if rng.random() < settings.shadow:
        shadow = _shadow(rng, settings, face, ink if outline is None else outline)
    surround = _surround(rng, settings, face, ink, box) if rng.random() < settings.sign_edge else None
    if happens(rng, settings.frame):
        surround = _frame(rng, settings, face, ink, box)

    corners: list[int] = []
    for mask, x, y in word:
        x0, y0, x1, y1 = x - rim, y - rim, x + mask.shape[1] + rim, y + mask.shape[0] + rim
        corners += (x0, y0, x1, y0, x0, y1, x1, y1)
    centred = np.array(corners, np.float64).reshape(-1, 2) - ((left + right) / 2, (top + bottom) / 2)
    return Sign(ink, outline, shadow, surround, centred, face.cap_height)


def _set_line(glyphs: list[Glyph], spacing: float) -> Line:
    line, pen = [], 0.0
    for glyph in glyphs:
        line.append((glyph.mask, round(pen) + glyph.left, glyph.top))
        pen += glyph.advance + spacing
    return line


def _bounds(line: Line) -> Box:
    lefts, tops, rights, bottoms = zip(
        *[(x, y, x + mask.shape[1], y + mask.shape[0]) for mask, x, y in line], strict=True
    )
    return min(lefts), min(tops), max(rights), max(bottoms)


def _paste(canvas: Mask, line: Line, pen_x: int, baseline: int) -> None:
    for mask, left, top in line:
        x, y = pen_x + left, baseline + top
        height, width = mask.shape
        if x < 0 or y < 0 or x + width > canvas.shape[1] or y + height > canvas.shape[0]:
            mask = mask[max(-y, 0) : max(canvas.shape[0] - y, 0), max(-x, 0) : max(canvas.shape[1] - x, 0)]
            x, y, (height, width) = max(x, 0), max(y, 0), mask.shape
        target = canvas[y : y + height, x : x + width]
        np.maximum(target, mask, out=target)


def _add_neighbours(
    rng: Random, settings: Layout, face: Face, ink: Mask, box: Box, baseline: int, spacing: float
) -> None:
    """Only slivers of the neighbours fall inside the crop, so random letters will do."""
    left, top, right, bottom = box

    def filler(length: int, is_small: bool = False) -> Line:
        glyphs = [face.glyph(letter) for letter in rng.choices(rng.choice(face.fillers), k=length)]
        if is_small:
            scale = rng.uniform(0.2, 0.42)
            glyphs = [enlarged(glyph, scale) for glyph in glyphs if min(glyph.mask.shape) > 2] or glyphs
        return _set_line(glyphs, spacing)

    for is_above, chance in ((True, settings.line_above), (False, settings.line_below)):
        if rng.random() < chance:
            line = filler(rng.randint(2, 3 + (right - left) // 20), happens(rng, settings.small_neighbours))
            _, line_top, line_right, line_bottom = _bounds(line)
            gap = round(face.cap_height * rng.uniform(*settings.line_gap))
            x = round(rng.random() * (ink.shape[1] - line_right))
            _paste(ink, line, x, top - gap - line_bottom if is_above else bottom + gap - line_top)
    for is_before in (True, False):
        if rng.random() < settings.adjacent_word:
            line = filler(1)
            line_left, _, line_right, _ = _bounds(line)
            gap = round(face.cap_height * rng.uniform(*settings.word_gap) + 2 * max(spacing, 0))
            _paste(ink, line, left - gap - line_right if is_before else right + gap - line_left, baseline)


def _shadow(rng: Random, settings: Layout, face: Face, ink: Mask) -> Mask:
    """The ink smeared one way: a drop shadow, or the sides of raised letters."""
    reach = max(1, round(face.cap_height * rng.uniform(*settings.shadow_offset)))
    angle = rng.uniform(0, math.tau)
    end = (round(reach * (1 + math.cos(angle))), round(reach * (1 + math.sin(angle))))
    smear = np.zeros((2 * reach + 1, 2 * reach + 1), np.uint8)
    cv2.line(smear, (reach, reach), end, 1)
    shadow = cv2.dilate(ink, smear)
    return cv2.blur(shadow, (3, 3)) if rng.random() < 0.5 else shadow


def _surround(rng: Random, settings: Layout, face: Face, ink: Mask, box: Box) -> Mask:
    left, top, right, bottom = box
    surround = np.zeros_like(ink)
    depth = rng.choice((2, 4, 1000, 1000))  # a rule, or all that lies beyond
    for side in rng.choice(("t", "b", "b", "tb", "tb", "l", "r", "tbl", "tbr", "tblr")):
        gap = round(face.cap_height * rng.uniform(*settings.sign_edge_gap))
        if side == "t":
            surround[max(top - gap - depth, 0) : max(top - gap, 0)] = 255
        elif side == "b":
            surround[bottom + gap : bottom + gap + depth] = 255
        elif side == "l":  # side edges are never thin, or they would read as an I
            surround[:, : max(left - gap - 2, 0)] = 255
        else:
            surround[:, right + gap + 2 :] = 255
    return surround


def _frame(rng: Random, settings: Layout, face: Face, ink: Mask, box: Box) -> Mask:
    """Draws a rule around the word, in `ink`. Gives what lies beyond the plate."""
    left, top, right, bottom = (
        edge + sign * round(face.cap_height * rng.uniform(*settings.frame_gap))
        for edge, sign in zip(box, (-1, -1, 1, 1), strict=True)
    )
    if rng.random() < 0.7:
        cv2.rectangle(ink, (left, top), (right, bottom), 255, rng.randint(1, 4))
    rim, beyond = rng.randint(0, 4), np.full_like(ink, 255)
    cv2.rectangle(beyond, (left - rim, top - rim), (right + rim, bottom + rim), 0, cv2.FILLED)
    return beyond
