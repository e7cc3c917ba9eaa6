"""Image files in folders."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from strcr.errors import StrcrError
from strcr.portable.images import HEIC

SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".jp2"),
    *(".ppm", ".pgm", ".pbm", *HEIC),
)


def is_image_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def entries_in(folder: str) -> Iterator[os.DirEntry[str]]:
    """Without hidden ones. Nothing for a path that is no readable folder, so that any text may be tried."""
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        yield from (entry for entry in entries if not entry.name.startswith("."))


def files_below(folder: Path) -> Iterator[str]:
    """In no order, through links to folders, and without hidden files such as macOS's `._a.jpg`."""

    def walk(at: str, above: tuple[str, ...]) -> Iterator[str]:
        if (real := os.path.realpath(at)) not in above:  # a link may lead in a circle
            with os.scandir(at) as entries:
                for entry in entries:
                    if not entry.name.startswith("."):
                        yield from walk(entry.path, (*above, real)) if entry.is_dir() else (entry.path,)

    return walk(str(folder), ())


def images_below(folder: Path) -> Iterator[str]:
    """Sorted by path. SQLite sorts on disk, so a million names take no more memory than a thousand."""
    names = ((os.fsencode(file),) for file in files_below(folder) if is_image_name(file))
    with closing(sqlite3.connect("", check_same_thread=False)) as database:
        database.execute("create table files (name blob)")
        database.executemany("insert into files values (?)", names)
        for (name,) in database.execute("select name from files order by name"):
            yield os.fsdecode(name)


def find_images(paths: Iterable[Path]) -> list[Path]:
    """Files as given, and the images in and below folders."""
    found = []
    for path in paths:
        if not path.exists():
            raise StrcrError(f"{path} does not exist.")
        inside = [Path(file) for file in images_below(path)] if path.is_dir() else [path]
        if not inside:
            raise StrcrError(f"{path} holds no image files. To score an LMDB, use `strcr eval`.")
        found += inside
    return found


def find_lmdbs(folder: Path) -> Iterator[Path]:
    files = files_below(folder) if folder.is_dir() else ()
    return (Path(file).parent for file in files if file.endswith(f"{os.sep}data.mdb"))
