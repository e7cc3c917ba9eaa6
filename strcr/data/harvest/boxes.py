"""A box is a rotated rectangle: four corners (x, y) in pixels, clockwise from the text's top left."""

import cv2
import numpy as np
from numpy.typing import NDArray

from strcr.data.crops import Pixels

Box = NDArray[np.float32]  # [4, 2]

STANDING = 1.8  # height over width from which a box is taken for text that runs down the photo


def sides(box: Box) -> tuple[float, float]:
    """Width and height."""
    return float(np.linalg.norm(box[1] - box[0])), float(np.linalg.norm(box[3] - box[0]))


def enclose(points: NDArray[np.generic]) -> Box:
    """The smallest box around the pixels at `points`, turned by 45 degrees at most."""
    centre, (width, height), degrees = cv2.minAreaRect(points.astype(np.float32))
    turns = round(degrees / 90)
    width, height = (height, width) if turns % 2 else (width, height)
    angle = np.radians(degrees - 90 * turns)
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return np.asarray((upright(1, 1) - 0.5) * (width + 1, height + 1) @ axes + centre + 0.5, np.float32)


def upright(width: float, height: float) -> Box:
    return np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)


def laid_down(box: Box) -> Box:
    """A standing box, read from its top down. Any other is left as it is."""
    width, height = sides(box)
    return np.roll(box, -1, axis=0) if height > STANDING * width else box


def grown(box: Box, margin: float) -> Box:
    axes = np.array([box[1] - box[0], box[3] - box[0]]) / np.array(sides(box))[:, None]
    return np.asarray(box + (2 * upright(1, 1) - 1) * margin @ axes, np.float32)


def cut_out(photo: Pixels, box: Box, max_height: int) -> Pixels:
    """The box's content, upright, and shrunk if it is higher than `max_height`."""
    width, height = (max(round(side), 1) for side in sides(box))
    move = cv2.getAffineTransform(box[:3] - 0.5, upright(width, height)[:3] - 0.5)
    crop = cv2.warpAffine(
        photo, move, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    if height > max_height:
        size = (max(round(width * max_height / height), 1), max_height)
        crop = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
    return np.asarray(crop, np.uint8)
