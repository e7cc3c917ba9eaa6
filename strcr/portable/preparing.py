"""From an image to the pixels that a network takes."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from strcr.portable.description import Description
from strcr.portable.images import CROP_PIXELS, MISSING, ImageSource, UnreadableImage
from strcr.portable.photos import PHOTO, is_photo

Pixels = NDArray[np.uint8]
Loader = Callable[[ImageSource, int], Image.Image]  # `open_image`, or a faster one with the same pixels


def open_crop(source: ImageSource | None, loader: Loader) -> Image.Image:
    """The image of one word. Raises UnreadableImage for anything else."""
    if source is None:
        raise UnreadableImage(MISSING)
    image = loader(source, CROP_PIXELS)
    if is_photo(image):
        raise UnreadableImage(PHOTO)
    return image


def prepare(image: Image.Image, description: Description) -> list[Pixels]:
    """Each way up that the model reads the image, starting with the way it came."""
    size = description.image_size
    return [resized(image, size), *(turned_if_tall(image, size) if description.turn_tall else ())]


def resized(image: Image.Image, size: tuple[int, int]) -> Pixels:
    return np.asarray(image.resize(size[::-1], Image.Resampling.BICUBIC))


def turned_if_tall(image: Image.Image, size: tuple[int, int]) -> list[Pixels]:
    """A quarter turn each way, made before resizing."""
    if image.height <= image.width:
        return []
    turned = resized(image.transpose(Image.Transpose.ROTATE_90), size)
    return [turned, turned[::-1, ::-1]]
