"""Near-duplicates: a matrix product of coarse signatures proposes pairs, and aligning each pair decides.

A hash of a thumbnail would not do. Words look alike at that size, and a shifted box changes most bits.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from strcr.data.crops import Pixels, pieces

Floats = NDArray[np.float32]

HEIGHT, WIDTH = 24, 80  # at which crops are compared
BLANK = 0.6  # grey levels; a crop with less detail has nothing on it
STRETCH = 1.25  # the most by which a pair's aspect ratios differ
SHIFTS = list(itertools.product((0, -0.06, 0.06), repeat=2))  # (x, y), in a crop's shorter sides
CANDIDATES, PROPOSED = 3, 0.75  # for each crop, and the correlation of signatures that a candidate needs
STRIPS, ALIKE = 8, 0.96  # each strip must be so alike, or 2010 would pass for 2016
DETAIL, TINT = 0.85, 0.15  # the least correlation of fine detail, and the most difference in ink or ground
ROWS = 128  # crops in one matrix product

# A signature is the lowest cosine waves, weighted down where all words agree and where a shift matters most.
_WAVES = np.hypot(*np.meshgrid(np.arange(20) / 2, np.arange(6)))
_WEIGHTS = np.asarray(_WAVES**0.7 * np.exp(-((_WAVES / 7) ** 2)) * [0.4, *[1] * 19], np.float32)
_WINDOW = np.outer(np.hanning(HEIGHT + 2), np.hanning(WIDTH + 2))[1:-1, 1:-1].astype(np.float32) ** 0.3
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # the part of a colour that JPEG keeps best
_INNER = np.pad(np.ones((HEIGHT - 2, WIDTH - 2), np.float32), 1)


class Sketch(NamedTuple):
    colours: Pixels  # [HEIGHT, WIDTH, 3]
    width: int  # of the crop itself
    height: int

    @classmethod
    def of(cls, image: Image.Image) -> Self:
        small = image.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR)
        return cls(np.asarray(small), *image.size)

    @property
    def aspect(self) -> float:
        return self.width / self.height

    def grey(self) -> Floats:
        return cv2.cvtColor(self.colours, cv2.COLOR_RGB2GRAY).astype(np.float32)

    def is_blank(self) -> bool:
        return bool(_detail(self.grey())[3:-3, 3:-3].std() < BLANK)

    def shift(self, index: int) -> Floats:
        x, y = SHIFTS[index]
        right, down = x * WIDTH / max(self.aspect, 1), y * HEIGHT * min(self.aspect, 1)
        return np.array([[1, 0, right], [0, 1, down]], np.float32)


class Index:
    """Known crops, in which others are looked up. Each takes 10 kB."""

    def __init__(self, known: Sequence[Sketch]) -> None:
        self._known = known
        self._order = np.argsort([sketch.aspect for sketch in known])  # so that a look-up needs only a slice
        self._aspects = np.array([known[at].aspect for at in self._order])
        self._signatures = np.zeros((len(SHIFTS), len(known), _WEIGHTS.size), np.float32)
        for place, at in enumerate(self._order):
            grey = known[at].grey()
            for shift in range(len(SHIFTS)):
                self._signatures[shift, place] = _signature(_moved(grey, known[at].shift(shift)))

    def matches(self, crops: Sequence[Sketch]) -> Iterator[tuple[int, int, float]]:
        """For each near-duplicate: its index in `crops`, that of the known crop, and their likeness."""
        order = np.argsort([crop.aspect for crop in crops])
        for piece in pieces(len(crops) if self._known else 0, ROWS):
            rows = order[piece].tolist()
            for row, at, shift in self._candidates([crops[row] for row in rows]):
                if (score := _likeness(crops[rows[row]], self._known[at], shift)) >= ALIKE:
                    yield rows[row], at, score

    def _candidates(self, crops: list[Sketch]) -> Iterator[tuple[int, int, int]]:
        """For crops in order of aspect: a crop, a known crop, and the shift at which they agree best."""
        low, high = np.searchsorted(self._aspects, [crops[0].aspect / STRETCH, crops[-1].aspect * STRETCH])
        signatures = np.array([_signature(crop.grey()) for crop in crops])
        scores = np.zeros((len(crops), high - low), np.float32)
        for shifted in self._signatures[:, low:high]:
            np.maximum(scores, signatures @ shifted.T, out=scores)
        for row in np.flatnonzero((scores > PROPOSED).any(1)).tolist():
            near = np.flatnonzero(scores[row] > PROPOSED)
            near = near[abs(np.log(self._aspects[low + near] / crops[row].aspect)) < np.log(STRETCH)]
            for place in low + near[np.argsort(-scores[row, near])[:CANDIDATES]]:
                shift = (self._signatures[:, place] @ signatures[row]).argmax()
                yield row, int(self._order[place]), int(shift)


def _signature(grey: Floats) -> Floats:
    waves = (cv2.dct((grey - grey.mean()) * _WINDOW)[:6, :20] * _WEIGHTS).ravel()
    return np.asarray(waves / (np.linalg.norm(waves) + 1e-3), np.float32)


def _likeness(crop: Sketch, known: Sketch, shift: int) -> float:
    """From 1, for the same pixels at any brightness and contrast, downwards."""
    move = _alignment(crop, known, shift)
    if move is None:
        return 0
    shared = _moved(_INNER, move) * _INNER > 0.5
    if shared.mean() < 0.5:
        return 0
    pair = crop.colours.astype(np.float32), _moved(known.colours.astype(np.float32), move)
    grey = crop.grey()
    dark = grey < grey[shared].mean()
    if any(_tint_difference(pair, part) > TINT for part in (shared & dark, shared & ~dark) if part.any()):
        return 0
    # The sharper crop is blurred to match the other, but not so far that any two would agree.
    sizes = np.maximum([[crop.width, crop.height], [known.width, known.height]], (20, 10))
    own = (0.5 * np.array([WIDTH, HEIGHT]) / sizes) ** 2  # variances, of half a pixel of each crop
    sigmas = np.sqrt(0.8**2 + own.max(0) - own)
    greys = [_blurred(colours @ _LUMA, *sigma) for colours, sigma in zip(pair, sigmas, strict=True)]

    def disagreement(planes: Sequence[Floats]) -> Floats:
        """For each pixel. Its mean is 1 less the correlation."""
        a, b = ((plane - plane[shared].mean()) / (plane[shared].std() + 1e-6) for plane in planes)
        return np.asarray((a - b) ** 2 / 2 * shared, np.float32)

    if 1 - disagreement([_detail(grey) for grey in greys])[shared].mean() < DETAIL:
        return 0
    sums, counts = (plane.reshape(HEIGHT, STRIPS, -1).sum((0, 2)) for plane in (disagreement(greys), shared))
    return float(1 - (sums / counts.clip(50)).max())


def _tint_difference(pair: Sequence[Floats], part: NDArray[np.bool_]) -> float:
    means = np.array([colours[part].mean(0) for colours in pair]) + 30  # black has no reliable tint
    return float(np.ptp(means / means.mean(1, keepdims=True), axis=0).max())


def _alignment(crop: Sketch, known: Sketch, shift: int) -> Floats | None:
    """The affine map from the crop's pixels to the known crop's, fitted without the crop's border."""
    start = known.shift(shift)
    start[:, 2] += (4, 2)
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 2e-3)
    try:
        _, move = cv2.findTransformECC(crop.grey()[2:-2, 4:-4], known.grey(), start, cv2.MOTION_AFFINE, stop)
    except cv2.error:  # how it says that the two have nothing in common
        return None
    fitted = np.asarray(move, np.float32)
    fitted[:, 2] -= fitted[:, :2] @ (4, 2)
    return fitted


def _moved(image: Floats, move: Floats) -> Floats:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(image, move, (WIDTH, HEIGHT), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(moved, np.float32)


def _blurred(plane: Floats, across: float, down: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(plane, (0, 0), across, sigmaY=down), np.float32)


def _detail(grey: Floats) -> Floats:
    return grey - np.asarray(cv2.blur(grey, (7, 7)), np.float32)
