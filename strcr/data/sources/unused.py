"""What lies among a source's files, but gave no crop or label."""

import os
from collections.abc import Iterable
from pathlib import Path

from strcr.data.image_files import entries_in, files_below, is_image_name
from strcr.data.sources.layout import MOST_NAMED, NOTICES, TEXT_SUFFIXES


def images_without_rows(path: Path, origin: Path, rows: int, folders: set[str]) -> list[str]:
    """A label file that is named answers for the `folders` of its rows, and a folder for all below it."""
    if path.is_dir():
        place, files = f"{path} holds", files_below(path)
    else:
        real = {os.path.realpath(folder): folder for folder in folders if os.path.isdir(folder)}  # noqa: PTH112
        place = (
            f"{min(real.values())} holds" if len(real) == 1 else f"The {len(real):,} folders in {path} hold"
        )
        files = (entry.name for folder in real for entry in entries_in(folder))
    if (images := sum(map(is_image_name, files))) <= rows:
        return []
    labels = "there are labels" if origin.is_dir() else f"{origin.name} has rows"
    return [f"{place} {images:,} images, but {labels} for only {rows:,}. The others are left out."]


def unread_texts(folder: Path, files: Iterable[str], read: Iterable[Path]) -> list[str]:
    texts = {Path(file) for file in files if file.lower().endswith(TEXT_SUFFIXES)}
    unread = sorted(
        str(file.relative_to(folder)) for file in texts - set(read) if not NOTICES.match(file.name)
    )
    more = f" and {len(unread) - MOST_NAMED:,} more" if len(unread) > MOST_NAMED else ""
    return (
        [f"{folder} holds text that was not read as labels: {', '.join(unread[:MOST_NAMED])}{more}."]
        if unread
        else []
    )
