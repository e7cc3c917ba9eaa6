"""A data folder that stands on sets which lie elsewhere, and leaves them as they are."""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from strcr.data.crops import pieces
from strcr.data.folder import find_test_sets
from strcr.data.lmdb_writer import write_lmdb
from strcr.data.roles import roles_in, scored_sources
from strcr.data.stored import open_set
from strcr.storage import locked, write_json

LINKS = ".links.json"  # what strcr put into the folder, and so may take out again


def sets_by_place(roles: Mapping[str, Path]) -> dict[str, Path]:
    """With test/NAME for each test set."""
    tests = find_test_sets(roles["test"]) if "test" in roles else {}
    others = {role: path for role, path in roles.items() if role != "test"}
    return others | {f"test/{name}": test.path for name, test in tests.items()}


def has_room(folder: Path, place: str) -> bool:
    """Whether a set can be put there without replacing one, or landing inside one."""
    role, _, name = place.partition("/")
    taken = roles_in(folder).get(role)
    if not taken:
        return True
    if not name or taken != folder / role or taken.is_symlink():
        return False
    sources, others = scored_sources(taken)
    return name not in sources and taken not in sources.values() and taken / name not in others


def link_sets(sets: Mapping[str, Path], folder: Path) -> list[Path]:
    """Make each set appear at its place in `folder`, instead of earlier ones. Gives those with no room."""
    states = {place: _state(path, place) for place, path in sets.items()}
    with locked(folder):
        earlier = json.loads((folder / LINKS).read_bytes()) if (folder / LINKS).exists() else {}
        linked = {}
        for place, state in earlier.items():
            if states.get(place) == state and (folder / place).exists():
                linked[place] = state
            else:
                _remove(folder / place)
        try:
            for place, path in sets.items():
                if place not in linked and has_room(folder, place):
                    _link(path, folder / place, place)
                    linked[place] = states[place]
        finally:
            write_json(folder / LINKS, linked)
    return [path for place, path in sets.items() if place not in linked]


def _state(path: Path, place: str) -> str:
    return str(path.resolve()) if path.is_dir() else open_set(path, place != "unlabeled").fingerprint


def _link(path: Path, link: Path, place: str) -> None:
    """A label file is copied into an LMDB, since its images would not be found from a link."""
    link.parent.mkdir(exist_ok=True)
    if path.is_dir():
        with suppress(OSError):  # Windows may forbid links
            link.symlink_to(path.resolve(), target_is_directory=True)
            return
    stored = open_set(path, place != "unlabeled")
    if place not in ("labeled", "unlabeled"):
        stored.require_labels()
    records = (record for indices in pieces(len(stored)) for record in stored.records(indices))
    write_lmdb(link, ((image or b"", label) for image, label in records))
    (link / LINKS).touch()


def _remove(link: Path) -> None:
    if link.is_symlink():
        link.unlink()
    elif (link / LINKS).exists():
        shutil.rmtree(link)
    with suppress(OSError):  # an empty test/ would be an error
        link.parent.rmdir()
