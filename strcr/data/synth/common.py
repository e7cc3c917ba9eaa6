"""The assets' folder, the array types and the warnings that every stage shares."""

import logging
import multiprocessing
from pathlib import Path
from random import Random
from typing import Any

from numpy.typing import NDArray

ASSETS = Path(__file__).parent / "assets"

# OpenCV's stubs forget the element type, so these aliases document it instead of checking it.
Mask = NDArray[Any]  # uint8 [height, width], 255 where covered
Field = NDArray[Any]  # float32 [height, width]
Planes = NDArray[Any]  # float32, broadcasts to [3, height, width]; RGB from 0 to 255
Picture = NDArray[Any]  # uint8 [height, width, 3], RGB


def warn(message: str) -> None:
    """Workers read the same files as their parent, which has said it already."""
    if multiprocessing.parent_process() is None:
        logging.getLogger(__name__).warning(message)


def some_of(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def happens(rng: Random, probability: float) -> bool:
    """Draws nothing at 0, so an effect that a domain does not use leaves its words as they are."""
    return probability > 0 and rng.random() < probability
