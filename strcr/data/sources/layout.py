"""Where a folder keeps its label file, and where a label file's images are."""

import os
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

from strcr.data.image_files import SUFFIXES, files_below
from strcr.data.sources.delimited import NAMES_IMAGE
from strcr.errors import StrcrError

WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".tab", ".json", ".jsonl", ".ndjson", ".list")
LABEL_NAME = re.compile(r"(rec_)?(gt|label|annotation|metadata)", re.IGNORECASE)
# ICDAR's boxes and MJSynth's list name every image, but hold no labels.
NOT_LABELS = re.compile(r"readme|licen[cs]e|coords\.txt|imlist\.txt|~\$", re.IGNORECASE)
IMAGE_FOLDERS = {"images", "imgs", "img", "image", "crops"}
MOST_NAMED = 5


def label_files(folder: Path) -> list[Path]:
    """The one label file in or below a folder, or the shards of one parquet set, or nothing."""
    sets: dict[str, list[Path]] = {}
    for name in files_below(folder):
        if name.lower().endswith((*TEXT_SUFFIXES, *WORKBOOKS, ".parquet")) and holds_labels(Path(name)):
            whole = re.sub(r"(?<![a-z])\d+(-of-\d+)?(-\w{16})?\.parquet$", "", name)
            sets.setdefault(whole, []).append(Path(name))
            if len(sets) > MOST_NAMED:
                break
    found = [sorted(files) for _, files in sorted(sets.items())]
    found = [files for files in found if files[0].suffix.lower() not in WORKBOOKS] or found  # and its export
    if len(found) > 1:
        names = ", ".join(str(files[0].relative_to(folder)) for files in found)
        raise StrcrError(
            f"{folder} holds several label files ({names}). Name one, or give each set a folder of its own."
        )
    return found[0] if found else []


def holds_labels(file: Path) -> bool:
    if NOT_LABELS.match(file.name) or not file.is_file():
        return False
    if not file.name.lower().endswith(TEXT_SUFFIXES):
        return True
    with file.open("rb") as stream:
        if NAMES_IMAGE.search(stream.read(2**16).replace(b"\0", b"").decode("latin-1")):  # in any encoding
            return True
    if any(file.with_name(file.stem.removesuffix(".gt") + suffix).exists() for suffix in SUFFIXES):
        raise StrcrError(
            f"{file} seems to label one image. List all labels in one gt.txt, as NAME, a tab and LABEL; "
            "or use `strcr import --unlabeled`."
        )
    return bool(LABEL_NAME.match(file.name)) and file.suffix.lower() != ".json"


def image_locator(file: Path, names: list[str], images: Path | None) -> Callable[[str], str]:
    """Turns a name in a label file into a path, judging by some of its names."""
    if images is None:
        return _locator(_image_folder(file, names), 0)
    if not images.is_dir():
        raise StrcrError(f"there is no folder {images}.")
    # Paths from another computer begin with folders that are not here.
    depth = max((name.count("/") for name in names), default=0)
    locators = [_locator(images, dropped) for dropped in range(depth + 1)]
    return max(locators, key=lambda locate: _found(locate, names))


def _image_folder(file: Path, names: list[str]) -> Path:
    home = file.parent
    above = list(home.resolve().parents[:3])
    inside = _subfolders(home)
    usual = [folder for folder in inside if folder.name.lower() in IMAGE_FOLDERS]
    # Beside the label file's folder only the usual names count: test/ may reuse the file names of train/.
    wider = [folder for folder in _subfolders(home / "..") if folder.name.lower() in IMAGE_FOLDERS]
    wider += above if all("/" in name for name in names) else []
    for folders in ([home, *usual], inside, wider):
        found = {folder.resolve(): folder for folder in folders if _found(_locator(folder, 0), names)}
        if len({os.path.realpath(folder / names[0]) for folder in found}) > 1:
            raise StrcrError(
                f"its images could be those in {' or '.join(map(str, found.values()))}. "
                "Choose with `strcr import --images DIR`."
            )
        if found:
            return next(iter(found.values()))
    return home


def _subfolders(folder: Path) -> list[Path]:
    if not os.access(folder, os.R_OK):
        return []
    with os.scandir(folder) as entries:
        return sorted(Path(entry.path) for entry in entries if entry.is_dir() and entry.name[0] != ".")


def _found(locate: Callable[[str], str], names: list[str]) -> int:
    return sum(map(os.path.isfile, map(locate, names)))


def _locator(folder: Path, dropped: int) -> Callable[[str], str]:
    prefix = f"{folder}/"

    def locate(name: str) -> str:
        name = name.split("/", dropped)[-1]
        path = name if name.startswith("/") or name[1:3] == ":/" else prefix + name
        if name.isascii():
            return path
        head = path.removesuffix(name)  # macOS decomposes the accents in file names
        spellings = (path, *(head + unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
        return next(filter(os.path.isfile, spellings), path)

    return locate
