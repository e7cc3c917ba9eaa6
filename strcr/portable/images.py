"""The one image loader: any file, Pillow image or array becomes an upright RGB image."""

import io
import math
import re
import struct
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from strcr.errors import StrcrError
from strcr.portable.colours import as_rgb, stretched, used_span

ImageSource = str | Path | bytes | BinaryIO | Image.Image | NDArray[Any]

MAX_PIXELS, MAX_SIDE = 80_000_000, 65_535
CROP_PIXELS = 4_000_000  # far more than any network sees of a word
TOO_LARGE, MISSING, NO_MEMORY = "image too large", "missing image", "not enough memory for the image"
HEIC = (".heic", ".heif")  # Pillow cannot read a phone's photos, but they are reported, not passed over
CORRUPT = "corrupt image"
_OTHER_FORMATS = {  # by their first bytes, since an upload or a crop in an LMDB has no name
    "HEIC must be converted to JPEG": rb"(?s).{4}ftyp(he[iv][cxms]|m[is]f1(?!.{,32}avi[fs]))",
    "SVG must be converted to PNG": rb"(?s)(\xef\xbb\xbf)?\s*(<(\?xml|!--|!DOCTYPE svg).*)?<svg",
}
# Pillow's decoders report damage in all of these ways.
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, LookupError, RuntimeError, struct.error)
_UPRIGHT = {  # by EXIF orientation. `ImageOps.exif_transpose` would copy the image before it is shrunk.
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class UnreadableImage(StrcrError):
    """`reason` is short and names no file, so that images can be counted by it."""

    def __init__(self, reason: str, name: str = "the image") -> None:
        super().__init__(reason, name)
        self.reason, self.name = reason, name

    def __str__(self) -> str:
        limit = f" (the limit is {MAX_PIXELS:,} pixels, and {MAX_SIDE:,} a side)"
        return f"Cannot read {self.name}: {self.reason}{limit if self.reason == TOO_LARGE else ''}."


def open_image(source: ImageSource, most_pixels: int = MAX_PIXELS) -> Image.Image:
    """The image, turned by its EXIF tag, with nothing transparent. Arrays are in RGB order.

    One of more than `most_pixels` is shrunk by a whole factor.
    """
    if not (isinstance(source, str | Path | bytes | Image.Image | np.ndarray) or hasattr(source, "read")):
        raise UnreadableImage(f"a {type(source).__name__} is not a path, a Pillow image or a NumPy array")
    name = str(source) if isinstance(source, str | Path) else "the image"
    try:
        if isinstance(source, np.ndarray):
            source = _from_array(source)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")  # of sizes refused here, and of odd metadata
            if isinstance(source, Image.Image):
                return _upright_rgb(source, name, most_pixels)
            with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as opened:
                return _upright_rgb(opened, name, most_pixels)
    except MemoryError:
        raise UnreadableImage(NO_MEMORY, name) from None
    except Image.DecompressionBombError:
        raise UnreadableImage(TOO_LARGE, name) from None
    except UnidentifiedImageError:
        start = _first_bytes(source)
        reasons = (reason for reason, signature in _OTHER_FORMATS.items() if re.match(signature, start))
        raise UnreadableImage(next(reasons, CORRUPT), name) from None
    except _DAMAGE as error:
        raise UnreadableImage(getattr(error, "strerror", None) or CORRUPT, name) from None


def _first_bytes(source: Any, count: int = 2048) -> bytes:
    with suppress(OSError):  # as from a pipe, which cannot be read twice
        if isinstance(source, bytes):
            return source[:count]
        if hasattr(source, "seek"):
            source.seek(0)
            return bytes(source.read(count))
        if isinstance(source, str | Path) and Path(source).is_file():
            with Path(source).open("rb") as file:
                return file.read(count)
    return b""


def _check_size(width: int, height: int, name: str = "the image") -> None:
    if not 0 < width * height <= MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise UnreadableImage(TOO_LARGE if width * height else "image without pixels", name)


def _upright_rgb(image: Image.Image, name: str, most_pixels: int) -> Image.Image:
    _check_size(*image.size, name)  # only the header has been read so far
    image.load()  # which turns a TIFF, and finds the EXIF at the end of a PNG
    turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    rgb = as_rgb(image, math.ceil(math.sqrt(image.width * image.height / most_pixels)))
    rgb.info = {}  # or it would be turned again if it came back here
    return rgb if turn is None else rgb.transpose(turn)


def _from_array(array: NDArray[Any]) -> Image.Image:
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in (1, 3, 4)):
        raise UnreadableImage(f"an array must be H x W, or H x W x 1, 3 or 4, and this is {array.shape}")
    _check_size(array.shape[1], array.shape[0])
    array = np.atleast_3d(array)
    if array.dtype.kind == "u" and array.itemsize == 2:
        colours, alpha = array[..., :3], array[..., 3:]
        array = np.dstack([stretched(colours, used_span([colours])), (alpha >> 8).astype(np.uint8)])
    elif array.dtype != np.uint8:
        array = _as_levels(array)
    return Image.fromarray(array[..., 0] if array.shape[2] == 1 else array)


def _as_levels(array: NDArray[Any]) -> NDArray[np.uint8]:
    if array.dtype.kind not in "biuf":
        raise UnreadableImage(f"an array must hold real numbers, and this holds {array.dtype}")
    low, high = float(array.min()), float(array.max())
    full = 1 if high < 2 else 255  # resampling overshoots a little, and 2 of 255 would be black
    if not -0.25 * full <= low <= high <= (2 if full == 1 else 1.25 * full):
        raise UnreadableImage(f"an array must run from 0 to 1 or to 255, and this has {low:g} to {high:g}")
    levels: NDArray[np.float32] = np.rint(array.astype(np.float32) * (255 / full)).clip(0, 255)
    return levels.astype(np.uint8)
