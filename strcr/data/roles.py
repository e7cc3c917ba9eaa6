"""Which of a folder's entries is which set, judged by their names."""

import difflib
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path

from strcr.data.image_files import entries_in, find_lmdbs, is_image_name
from strcr.data.sources.layout import (
    LABEL_NAME,
    TEXT_SUFFIXES,
    WORKBOOKS,
    holds_labels,
    label_files,
    labels_no_crops,
)
from strcr.data.sources.pairs import image_pairs
from strcr.data.sources.unused import unread_texts
from strcr.errors import StrcrError

ROLES = ("labeled", "unlabeled", "validation", "test")
ROLE_WORDS = {
    **dict.fromkeys(["labeled", "labelled", "train", "training"], "labeled"),
    **dict.fromkeys(["unlabeled", "unlabelled"], "unlabeled"),
    **dict.fromkeys(["validation", "dev", "val", "valid"], "validation"),
    **dict.fromkeys(["test", "tests", "testing", "eval", "evaluation", "benchmark", "benchmarks"], "test"),
}

log = logging.getLogger(__name__)


def roles_in(root: Path) -> dict[str, Path]:
    """Nothing if `root` is a single source."""
    named = _by_role_name(root)
    roles = {role: named[role] for role in ROLES if role in named}
    # A misnamed set would be ignored in silence, or be trained on as part of a folder of crops.
    for name, path in sorted(named.items()):
        meant = _meant(name, path, in_data_folder=bool(roles))
        if meant and meant not in roles:
            advice = f"Rename it to {meant}{path.suffix if path.is_file() else ''}, or move it out."
            if roles:
                raise StrcrError(f"{path} would not be used. {advice}")
            raise StrcrError(
                f"{path} makes {root} look like a data folder. {advice} "
                "To use just one source in it as unlabeled crops, name that source."
            )
    return roles


def named_like_roles(root: Path) -> list[tuple[str, Path]]:
    """The entries whose names suggest a labeled set, each with that role."""
    named = ((_role_word(name), path) for name, path in _by_role_name(root).items())
    return [(role, path) for role, path in named if role and role != "unlabeled"]


def scored_sources(path: Path) -> tuple[dict[str, Path], list[Path]]:
    """The labeled sources at or in `path`, by name, and its other subfolders."""
    if path.is_dir() and image_pairs(map(str, path.glob("[!.]*.gt.txt"))):
        return {_name(path): path}, []
    inside = _entries(path)
    wholes = {re.sub(r"-\d+-of-\d+.*\.parquet$", "", entry.name) for entry in inside.values()}
    if not inside or len(wholes) == 1 < len(inside):  # the latter are the shards of one set
        return {_name(path): path}, []
    sources = {name: entry for name, entry in inside.items() if entry.is_file() or _is_set(entry)}
    others = [entry for name, entry in inside.items() if name not in sources]
    usable = {name: entry for name, entry in sources.items() if entry.is_dir() or not labels_no_crops(entry)}
    sources = usable or sources
    if len(sources) == 1 and (only := next(iter(sources.values()))).is_file():
        return {_name(only): path}, others  # the folder, so that what its label file leaves out is told
    for note in unread_texts(path, (entry.path for entry in entries_in(str(path))), sources.values()):
        log.warning("%s", note)
    return sources, others


def tested_part(path: Path) -> Path:
    """A data folder stands for its test sets."""
    named = _by_role_name(path)
    return named["test"] if "test" in named and (len(named) == 1 or len(named.keys() & ROLES) > 1) else path


def _by_role_name(root: Path) -> dict[str, Path]:
    entries = _entries(root, lambda name: bool(_role_word(name)))
    return {name.lower().removesuffix(".lmdb"): path for name, path in entries.items()}


def _entries(folder: Path, keep_file: Callable[[str], bool] = bool) -> dict[str, Path]:
    """Subfolders, and label files by their stems. NAME.txt stands for a NAME/ that holds only its images."""
    if not folder.is_dir() or (folder / "data.mdb").exists():
        return {}
    with os.scandir(folder) as listing:
        names = [entry.name for entry in listing if entry.is_dir() or not is_image_name(entry.name)]
    pairs = image_pairs(f"{folder}/{name}" for name in names)
    names = [name for name in names if f"{folder}/{name}" not in pairs]
    children = [folder / name for name in sorted(names) if not name.startswith((".", "__"))]
    found = {child.name: child for child in children if not child.is_file()}  # and links that lead nowhere
    for suffixes in ((*TEXT_SUFFIXES, ".parquet"), WORKBOOKS):
        for file in children:
            if file.suffix.lower() in suffixes and keep_file(file.stem) and holds_labels(file):
                other = found.get(file.stem)
                if other and other.is_file():
                    if suffixes != WORKBOOKS:  # a workbook may lie beside its export
                        raise StrcrError(f"{other} and {file.name} would be the same set. Move one out.")
                elif not other or not (file.stem.lower() == "unlabeled" or _is_set(other)):
                    found[file.stem] = file
    return found


def _is_set(folder: Path) -> bool:
    return not folder.exists() or any(find_lmdbs(folder)) or bool(label_files(folder))


def _name(path: Path) -> str:
    """A file's own name, unless that is as general as gt.txt."""
    path = path.absolute()
    if not path.is_file():
        return path.name
    return path.parent.name if path.name == "data.mdb" or LABEL_NAME.match(path.name) else path.stem


def _role_word(name: str) -> str | None:
    return next((ROLE_WORDS[word] for word in re.findall("[a-z]+", name.lower()) if word in ROLE_WORDS), None)


def _meant(name: str, path: Path, in_data_folder: bool) -> str | None:
    by_word = _role_word(name)
    if not in_data_folder:  # train.txt alone is the label file of a single source
        return by_word if path.is_dir() or by_word != "labeled" else None
    if name in ROLE_WORDS or by_word == "test":
        return by_word
    near = [role for role in ROLES if role.startswith(name)] or difflib.get_close_matches(name, ROLES, 1, 0.7)
    return near[0] if near else None
