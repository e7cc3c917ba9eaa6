"""Where the images of a label file are."""

# ruff: noqa: PTH113 - making a Path takes as long as reading a crop

import functools
import itertools
import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from strcr.data.image_files import entries_in, is_image_name
from strcr.data.sources import label_studio
from strcr.errors import StrcrError

IMAGE_FOLDERS = {"images", "imgs", "img", "image", "crops"}
PROBED_NAMES = 100
Spelling = Callable[[str], str]  # from a name as written to a path below a folder


class Locator:
    """Turns the names in one label file into paths. `images` is the folder that the user gave for them."""

    def __init__(self, file: Path, images: Path | None = None) -> None:
        if images and not images.is_dir():
            raise StrcrError(f"there is no folder {images}.")
        self._home, self._is_given = images or file.parent, images is not None
        self._by_stem = functools.cache(images_by_stem)

    def finds_most(self, names: list[str]) -> bool:
        """Whether texts without an extension are the names of images."""
        names = [name.strip().replace("\\", "/") for name in names[:PROBED_NAMES]]
        folders = list(itertools.chain(*self._places(names)))
        found = sum(any(self._files(folder, name) for folder in folders) for name in names)
        return 2 * found >= len(names) > 0

    def for_names(self, names: list[str]) -> Callable[[str], str | None]:
        """Gives a name's path, which may not exist, or None for a name that is no image's."""
        names = names[:PROBED_NAMES]
        spell, folders = self._choose(names)
        prefix = folders[0]
        others = [folder for folder in self._inside if folder not in folders]
        main = self._index(folders) if len(folders) > 1 else None
        spare = functools.cache(lambda: self._index(self._unlike(others, folders)))

        def locate(name: str) -> str | None:
            name = spell(name)
            if _is_absolute(name):
                found = self._files("", name)
            elif main is None and ("/" in name or not others) and name.isascii() and is_image_name(name):
                return prefix + name  # there is no other place to look, which saves a system call
            else:
                first = _composed(name.partition("/")[0])
                found = self._in_any(main.get(first, folders) if main else folders, name)
                found = found or self._in_any(spare().get(first, []), name)
            if len(found) > 1 and len(set(map(os.path.realpath, found))) > 1:
                raise StrcrError(
                    f"{name} could be {found[0]} or {found[1]}. Choose their folder with "
                    "`strcr import --images DIR`, or write the folder and extension in each row."
                )
            if found:
                return found[0]
            return (name if _is_absolute(name) else prefix + name) if is_image_name(name) else None

        return locate

    def _choose(self, names: list[str]) -> tuple[Spelling, list[str]]:
        """The nearest folders that hold any of the images, and the spelling that finds the most."""
        spellings = self._spellings(names)
        for folders in self._places(names):
            hits = {
                spell: [[at for at in folders if self._files(at, spell(name))] for name in names]
                for spell in spellings
            }
            best = max(spellings, key=lambda spell: sum(map(bool, hits[spell])))
            if found := list(dict.fromkeys(itertools.chain(*hits[best]))):
                return best, found
        return spellings[0], [f"{self._home}/"]

    def _spellings(self, names: list[str]) -> list[Spelling]:
        plain: list[Spelling] = [str]
        if any(map(label_studio.ADDRESS.fullmatch, names)):
            plain = [label_studio.stored_name, label_studio.original_name, *plain]
        if not self._is_given:
            return plain
        # Paths from another computer begin with folders that are not here.
        depth = max((name.count("/") for name in names), default=0)
        return [functools.partial(_without_folders, spell, n) for spell in plain for n in range(depth + 1)]

    def _places(self, names: list[str]) -> list[list[str]]:
        """Groups of folders, the likeliest first. Each ends in a slash."""
        home = f"{self._home}/"
        if self._is_given:
            return [[home], self._inside]
        # Beside the label file's folder only the usual names count: test/ may reuse the file names of train/.
        wider = _usual(_subfolders(f"{home}../"))
        if all("/" in name for name in names):
            wider += [f"{folder}/" for folder in self._home.resolve().parents[:3]]
        return [[home, *_usual(_subfolders(home))], self._inside, wider]

    @functools.cached_property
    def _inside(self) -> list[str]:
        folders = _subfolders(f"{self._home}/")
        return folders + [below for folder in _usual(folders) for below in _subfolders(folder)]

    def _unlike(self, others: list[str], folders: list[str]) -> list[str]:
        """A folder that repeats names holds masks, copies or another set, and not the missing images."""
        taken = {stem for folder in folders for stem in self._by_stem(folder)}
        return [other for other in others if taken.isdisjoint(self._by_stem(other))]

    def _index(self, folders: list[str]) -> dict[str, list[str]]:
        """The folders that hold each image, by its name with and without the extension."""
        index = defaultdict(list)
        for folder in folders:
            for stem, files in self._by_stem(folder).items():
                for name in (stem, *map(_composed, files)):
                    index[name].append(folder)
        return index

    def _in_any(self, folders: list[str], name: str) -> list[str]:
        return [file for folder in folders for file in self._files(folder, name)]

    def _files(self, folder: str, name: str) -> list[str]:
        folder = "" if _is_absolute(name) else folder
        if not is_image_name(name):
            above, slash, stem = name.rpartition("/")
            folder += above + slash
            return [folder + file for file in self._by_stem(folder).get(_composed(stem), [])]
        # macOS decomposes the accents in file names.
        forms = () if name.isascii() else (_composed(name), unicodedata.normalize("NFD", name))
        return [folder + form for form in (name, *forms) if os.path.isfile(folder + form)][:1]


def images_by_stem(folder: str) -> dict[str, list[str]]:
    """The names of the images directly in a folder."""
    stems = defaultdict(list)
    for name in filter(is_image_name, (entry.name for entry in entries_in(folder))):
        stems[_composed(name.rpartition(".")[0])].append(name)
    return stems


def _without_folders(spell: Spelling, count: int, name: str) -> str:
    return spell(name).lstrip("/").split("/", count)[-1]


def _is_absolute(name: str) -> bool:
    return name.startswith("/") or name[1:3] == ":/"


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _usual(folders: list[str]) -> list[str]:
    return [folder for folder in folders if Path(folder).name.lower() in IMAGE_FOLDERS]


def _subfolders(folder: str) -> list[str]:
    return sorted(f"{folder}{entry.name}/" for entry in entries_in(folder) if entry.is_dir())
