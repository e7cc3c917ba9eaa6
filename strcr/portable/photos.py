"""Tells a whole photo from a close-up of one word.

Size cannot: either may have millions of pixels. But a word that fills the frame has broad strokes, while a
scene has some patch that is crowded with lines far too fine to be its strokes.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

PHOTO = "whole photo, not one word (`strcr read --photos` reads its words, `strcr harvest` cuts them out)"

SHORTEST_SIDE = 256  # pixels; an image is judged at this size, and a smaller one is a crop
LONGEST_ASPECT = 2.4  # a camera's frame is no longer
CELL, PATCH = 8, 4  # a cell's side in pixels, and a patch's in cells
CLEAR = 0.15  # of the image's contrast: what a line must stand out by
GRAIN = 6  # times the unevenness of the image's calm parts, which a line must stand out by as well
CROWDED = 0.04  # of a patch's pixels


def is_photo(image: Image.Image) -> bool:
    short, long = sorted(image.size)
    return short >= SHORTEST_SIDE and long <= LONGEST_ASPECT * short and fine_detail(image) > CROWDED


def fine_detail(image: Image.Image) -> float:
    """The share of the most crowded patch that lies on fine lines, in the direction that has fewer."""
    small = image.convert("L").resize((SHORTEST_SIDE, SHORTEST_SIDE), Image.Resampling.BOX)
    grey = np.asarray(small, np.float32)
    darkest, lightest = np.percentile(grey, [0.5, 99.5])
    contrast = lightest - darkest + 16  # the noise of a blank image is no detail
    ridges = np.stack([_ridges(grey), _ridges(grey.T).T])
    grain = np.quantile(_by_cell(ridges).mean(0), 0.25)
    on_lines = _by_cell(ridges > CLEAR * contrast + GRAIN * grain)
    return float(sliding_window_view(on_lines, (PATCH, PATCH), (1, 2)).mean((3, 4)).min(0).max())


def _ridges(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    """By how much each pixel is lighter, or darker, than both the pixel two above and the one two below."""
    padded = np.pad(grey, ((2, 2), (0, 0)), "edge")
    above, below = grey - padded[:-4], grey - padded[4:]
    ridges: NDArray[np.float32] = np.maximum(np.minimum(above, below), np.minimum(-above, -below)).clip(0)
    return ridges


def _by_cell(maps: NDArray[np.float32] | NDArray[np.bool_]) -> NDArray[np.float32]:
    cells = SHORTEST_SIDE // CELL
    means: NDArray[np.float32] = maps.reshape(-1, cells, CELL, cells, CELL).mean((2, 4), np.float32)
    return means
