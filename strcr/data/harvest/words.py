"""A line's words, without a recognizer: blots of ink are letters, and an unusually wide gap is a space."""

import itertools

import cv2
import numpy as np
from numpy.typing import NDArray

from strcr.data.crops import Pixels
from strcr.data.harvest.boxes import Box, cut_out, enclose, grown, sides, upright

Outline = NDArray[np.int32]  # [N, 2]
Mask = NDArray[np.bool_]

# A line is examined as an upright strip, with a rim of its surroundings. These are pixels of that strip.
LINE, RIM = 106, 11
HEIGHT = LINE + 2 * RIM
CORE = RIM + 16  # from the edge to where there is only ink and its background
SPECK = 10
SPACE, SPACING = 0.12, 1.4  # a space is wider than this many letter heights plus this many usual gaps
LONE_SPACE = 0.35  # letter heights, in a line that has no other gap to compare with
MARGIN = 0.1  # around a word, in its heights


def split_line(photo: Pixels, line: Box) -> list[Box]:
    """A line whose letters cannot be made out stays whole."""
    area = grown(line, sides(line)[1] * RIM / LINE)
    width = max(round(HEIGHT * sides(area)[0] / sides(area)[1]), 3 * CORE)
    strip = cv2.resize(cut_out(photo, area, HEIGHT), (width, HEIGHT), interpolation=cv2.INTER_CUBIC)
    readings = ((_letters(ink), ink) for ink in _inks(np.asarray(strip, np.uint8)))
    letters, ink = max(readings, key=lambda reading: _weight(reading[0]))
    if not letters or sum(_extent(letter)[0] for letter in letters) < 0.5 * (width - HEIGHT):
        return [line]
    words = _words(letters, ink)
    if _height(letters) > 0.3 * LINE:  # lower letters follow a curve inside the box
        _reach_ends(words, width)
    to_photo = cv2.getAffineTransform(upright(width, HEIGHT)[:3], area[:3])
    return [np.asarray(cv2.transform(_around(word)[None], to_photo)[0], np.float32) for word in words]


def _inks(strip: Pixels) -> list[Mask]:
    """What may be ink: either side of Otsu's cut, or a thinner part of it, in which blurred letters separate.

    The cut is along the main axis of the colours, so that red on green is seen too.
    """
    core = np.s_[CORE:-CORE, CORE:-CORE]
    levels = strip @ np.linalg.eigh(np.cov(strip[core].reshape(-1, 3).T))[1][:, -1]
    levels = cv2.normalize(levels, levels, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)
    cut, step = cv2.threshold(levels[core], 0, 1, cv2.THRESH_OTSU)[0], 0.3 * levels[core].std()
    return [levels > cut, levels <= cut, levels > cut + step, levels < cut - step]


def _letters(ink: Mask) -> list[Outline]:
    """From left to right, without specks, frames, punctuation and what reaches in from other lines."""
    outlines, nesting = cv2.findContours(ink.astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    blots = []
    for index, outline in enumerate(np.asarray(each[:, 0], np.int32) for each in outlines):
        if nesting[0, index, 3] < 0 and _extent(outline)[1] > SPECK:  # not a hole
            depth = np.minimum(outline, np.array(ink.shape[::-1]) - 1 - outline).min(1)
            if depth.min() > 0 and (depth >= RIM).mean() > 0.7:
                blots.append(outline)
    lowest = 0.45 * _height(blots) if blots else 0
    return sorted((blot for blot in blots if _extent(blot)[1] > lowest), key=lambda blot: blot[:, 0].mean())


def _extent(outline: Outline) -> tuple[int, int]:
    _, _, width, height = cv2.boundingRect(outline)
    return width, height


def _height(letters: list[Outline]) -> float:
    """The median, with each letter counted by its width."""
    widths, heights = zip(*map(_extent, letters), strict=True)
    return float(np.median(np.repeat(heights, widths)))


def _weight(letters: list[Outline]) -> float:
    """Letters outweigh the holes in them, and by the root also the one plate behind them."""
    return float(sum(cv2.contourArea(cv2.convexHull(letter)) ** 0.5 for letter in letters))


def _words(letters: list[Outline], ink: Mask) -> list[list[Outline]]:
    gaps = [_gap(left, right, ink) for left, right in itertools.pairwise(letters)]
    height = _height(letters)
    # A wide blot is letters that touch. Without their gaps of 0, the usual gap might be a space.
    usual = gaps + [0] * sum(max(int(_extent(letter)[0] / height) - 1, 0) for letter in letters)
    space = SPACE * height + SPACING * np.median(usual) if len(usual) > 1 else LONE_SPACE * height
    space = max(space, 0.6 * min(max(gaps, default=0), 0.7 * height))  # a line's spaces are much alike
    cuts = [0, *(index for index, gap in enumerate(gaps, 1) if gap > space), len(letters)]
    return [letters[start:end] for start, end in itertools.pairwise(cuts)]


def _gap(left: Outline, right: Outline, ink: Mask) -> float:
    """Between convex hulls, so that slanted letters and the open side of an L or a T count fairly."""
    top, bottom = max(left[:, 1].min(), right[:, 1].min()), min(left[:, 1].max(), right[:, 1].max())
    between = ink[top:bottom, left[:, 0].max() + 1 : right[:, 0].min()]
    if between.sum() > 0.2 * between.size:  # a letter that was lost, as by touching a frame
        return 0
    distances = (
        -cv2.pointPolygonTest(hull, corner, True)
        for hull, other in itertools.permutations([cv2.convexHull(left), cv2.convexHull(right)])
        for corner in other.reshape(-1, 2).tolist()
    )
    return max(min(distances), 0)


def _reach_ends(words: list[list[Outline]], width: int) -> None:
    """The detector saw text up to here, so add a stroke for a first or last letter that was lost."""
    first, last = words[0][0], words[-1][-1]
    if first[:, 0].min() > (start := HEIGHT // 2):
        words[0].insert(0, np.insert(first[:, 1:], 0, start, axis=1))
    if last[:, 0].max() < (end := width - HEIGHT // 2):
        words[-1].append(np.insert(last[:, 1:], 0, end, axis=1))


def _around(word: list[Outline]) -> Box:
    """Level with the line, unless the word clearly leans, as on an arc."""
    points = np.concatenate(word)
    x, y, width, height = cv2.boundingRect(points)
    box = enclose(points)
    if len(word) == 1 or cv2.contourArea(box) > 0.8 * width * height:
        box = upright(width, height) + np.array([x, y], np.float32)
    else:
        edges = np.roll(box, -1, axis=0) - box
        along = edges @ (word[-1].mean(0) - word[0].mean(0)) / np.linalg.norm(edges, axis=1)
        box = np.roll(box, -along.argmax(), axis=0)
    return grown(box, MARGIN * sides(box)[1])
