"""The one image loader: any file, Pillow image or array becomes an upright RGB image."""

import io
import struct
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image, ImageOps

from strcr.data.image_files import HEIC
from strcr.errors import StrcrError

ImageSource = str | Path | bytes | BinaryIO | Image.Image | NDArray[Any]

MAX_PIXELS, MAX_SIDE = 80_000_000, 65_535
TOO_LARGE, MISSING = "image too large", "missing image"
# Pillow's decoders report damage in all of these ways.
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, LookupError, RuntimeError, struct.error)


class UnreadableImage(StrcrError):
    """`reason` is short and names no file, so that images can be counted by it."""

    def __init__(self, reason: str, name: str = "the image") -> None:
        super().__init__(reason, name)
        self.reason, self.name = reason, name

    def __str__(self) -> str:
        limit = f" (the limit is {MAX_PIXELS:,} pixels, and {MAX_SIDE:,} a side)"
        return f"Cannot read {self.name}: {self.reason}{limit if self.reason == TOO_LARGE else ''}."


def open_image(source: ImageSource) -> Image.Image:
    """The image at full size, turned by its EXIF tag, with nothing transparent. Arrays are in RGB order."""
    if isinstance(source, bytes) and (plain := _plain_jpeg(source)):
        return plain
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    if not (isinstance(source, str | Path | bytes | Image.Image) or hasattr(source, "read")):
        raise UnreadableImage(f"a {type(source).__name__} is not a path, a Pillow image or a NumPy array")
    name = str(source) if isinstance(source, str | Path) else "the image"
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")  # of sizes refused here, and of odd metadata
            if isinstance(source, Image.Image):
                return _upright_rgb(source, name)
            with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as opened:
                return _upright_rgb(opened, name)
    except Image.DecompressionBombError:
        raise UnreadableImage(TOO_LARGE, name) from None
    except _DAMAGE as error:
        reason = "HEIC must be converted to JPEG" if name.lower().endswith(HEIC) else "corrupt image"
        raise UnreadableImage(getattr(error, "strerror", None) or reason, name) from None


def _plain_jpeg(data: bytes) -> Image.Image | None:
    """Pillow's very pixels at a third of its cost, which on a crop is mostly parsing the header in Python."""
    if not data.startswith(b"\xff\xd8") or b"Exif\0" in data or b"tiff:Orientation" in data:
        return None
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
        if colours not in ("YCbCr", "Gray"):
            return None
        _check_size(width, height)
        return Image.frombytes("RGB", (width, height), simplejpeg.decode_jpeg(data, strict=True).data)
    except (ValueError, KeyError):  # Pillow judges whatever is at all irregular
        return None


def _check_size(width: int, height: int, name: str = "the image") -> None:
    if not 0 < width * height <= MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise UnreadableImage(TOO_LARGE if width * height else "image without pixels", name)


def _upright_rgb(image: Image.Image, name: str) -> Image.Image:
    _check_size(*image.size, name)  # only the header has been read so far
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow's conversion would clip deep images to white
        image = Image.fromarray(_stretched(np.asarray(image)))
    if image.has_transparency_data:
        image = _flattened((image.convert("LA") if image.mode == "La" else image).convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _flattened(image: Image.Image) -> Image.Image:
    """Laid on whichever of black and white shows the ink. Dropping the alpha could leave black on black."""
    grey, alpha = np.asarray(image.convert("L")), np.asarray(image.getchannel("A"))
    if not alpha.any():  # some programs leave an unused fourth channel at zero
        return image
    ink = np.einsum("ij,ij", grey, alpha, dtype=np.int64) / alpha.sum(dtype=np.int64)
    return Image.alpha_composite(Image.new("RGBA", image.size, "black" if ink > 160 else "white"), image)


def _stretched(deep: NDArray[Any]) -> NDArray[np.uint8]:
    """Cameras fill 10, 12 or 16 of the bits, so the range that is used becomes 0 to 255."""
    levels = np.nan_to_num(deep.astype(np.float32), posinf=0, neginf=0)
    stretched: NDArray[np.float32] = (levels - levels.min()) * 255 / (np.ptp(levels) or 1)
    return stretched.astype(np.uint8)


def _from_array(array: NDArray[Any]) -> Image.Image:
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in (1, 3, 4)):
        raise UnreadableImage(f"an array must be H x W, or H x W x 1, 3 or 4, and this is {array.shape}")
    _check_size(array.shape[1], array.shape[0])
    array = np.atleast_3d(array)
    if array.dtype.kind == "u" and array.itemsize == 2:
        array = np.dstack([_stretched(array[..., :3]), (array[..., 3:] >> 8).astype(np.uint8)])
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
