"""The crop size, the assets' folder and the array types that every stage shares."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

HEIGHT, WIDTH = 32, 100
ASSETS = Path(__file__).parent / "assets"

# OpenCV's stubs forget the element type, so these aliases document it instead of checking it.
Mask = NDArray[Any]  # uint8 [height, width], 255 where covered
Field = NDArray[Any]  # float32 [height, width]
Planes = NDArray[Any]  # float32, broadcasts to [3, HEIGHT, WIDTH]; RGB from 0 to 255
Picture = NDArray[Any]  # uint8 [height, width, 3], RGB
