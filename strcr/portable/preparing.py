"""From an image to the pixels that a network takes."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from strcr.portable.description import Description
from strcr.portable.images import CROP_PIXELS, MISSING, ImageSource, UnreadableImage
from strcr.portable.photos import PHOTO, is_photo
from strcr.portable.widths import TOO_WIDE, Widths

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
    size = turned_size = description.image_size
    can_turn = description.turn_tall
    if widths := description.widths:
        height, aspect = size[0], image.width / image.height
        size, turned_size = ((height, widths.width(each, height)) for each in (aspect, 1 / aspect))
        if size[1] > widths.greatest_width:
            raise UnreadableImage(TOO_WIDE)
        can_turn &= turned_size[1] <= widths.greatest_width
    return [resized(image, size), *(turned_if_tall(image, turned_size) if can_turn else ())]


def padded(crop: Pixels, widths: Widths | None) -> Pixels:
    if not widths:
        return crop
    return np.pad(
        crop, ((0, 0), (0, widths.padding(crop.shape[1])), (0, 0)), constant_values=widths.padding_grey
    )


def resized(image: Image.Image, size: tuple[int, int]) -> Pixels:
    return np.asarray(image.resize(size[::-1], Image.Resampling.BICUBIC))


def turned_if_tall(image: Image.Image, size: tuple[int, int]) -> list[Pixels]:
    """A quarter turn each way, made before resizing."""
    if image.height <= image.width:
        return []
    turned = resized(image.transpose(Image.Transpose.ROTATE_90), size)
    return [turned, turned[::-1, ::-1]]
