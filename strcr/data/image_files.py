"""Image files named on the command line."""

from collections.abc import Iterable
from pathlib import Path

from strcr.errors import StrcrError

SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".avif",
    ".ppm",
    ".pgm",
    ".pbm",
}


def find_images(paths: Iterable[Path]) -> list[Path]:
    """Files as given, and the images in and below folders, without hidden files such as macOS's `._a.jpg`."""
    found = []
    for path in paths:
        if not path.exists():
            raise StrcrError(f"{path} does not exist.")
        if not path.is_dir():
            found.append(path)
            continue
        inside = [
            file
            for file in path.rglob("*")
            if file.suffix.lower() in SUFFIXES
            and not any(part.startswith(".") for part in file.parts[len(path.parts) :])
            and not file.is_dir()
        ]
        if not inside:
            raise StrcrError(f"{path} holds no image files. To score an LMDB, use `strcr eval`.")
        found += sorted(inside, key=str)
    return found
