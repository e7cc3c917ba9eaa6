"""The image loader, with a faster way for the plain JPEGs that fill most sets."""

import simplejpeg
from PIL import Image

from strcr.portable import images
from strcr.portable.images import (
    CROP_PIXELS,
    MAX_PIXELS,
    MAX_SIDE,
    MISSING,
    TOO_LARGE,
    ImageSource,
    UnreadableImage,
)

__all__ = ["MAX_PIXELS", "MAX_SIDE", "MISSING", "TOO_LARGE", "ImageSource", "UnreadableImage", "open_image"]


def open_image(source: ImageSource, most_pixels: int = MAX_PIXELS) -> Image.Image:
    """The upright RGB image that `strcr.portable.images.open_image` gives."""
    if isinstance(source, bytes) and (plain := _plain_jpeg(source, min(most_pixels, CROP_PIXELS))):
        return plain
    return images.open_image(source, most_pixels)


def _plain_jpeg(data: bytes, most_pixels: int) -> Image.Image | None:
    """Pillow's very pixels at a third of its cost, which on a crop is mostly parsing the header in Python."""
    if not data.startswith(b"\xff\xd8") or b"Exif\0" in data or b"tiff:Orientation" in data:
        return None
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
        if colours not in ("YCbCr", "Gray") or not 0 < width * height <= most_pixels:
            return None
        return Image.frombytes("RGB", (width, height), simplejpeg.decode_jpeg(data, strict=True).data)
    except (ValueError, KeyError, MemoryError):  # Pillow judges whatever is at all irregular
        return None
