"""Which data folder takes the answers: the user's if it has room for them, or else one in the workspace."""

import os
from pathlib import Path

from strcr.data.links import has_room, link_sets, sets_by_place
from strcr.data.roles import roles_in
from strcr.data.sources.layout import holds_answers
from strcr.data.stored import open_set
from strcr.errors import StrcrError
from strcr.labelling.answers import AnswerSet
from strcr.storage import answers_folder, located, locked, place_name, runs_folder

PLACES = {"test": "test/random_sample", "training": "labeled"}
MOST_COPIED = 50_000  # crops of the user's labeled set; a larger one is linked, and takes no answers


class AnswerFolder:
    """Nothing is written before `prepare`."""

    def __init__(self, data: str | Path) -> None:
        self.source = located(str(data)).absolute()
        if not self.source.exists():
            raise StrcrError(f"{self.source} does not exist.")
        if self.source.name == "data.mdb":
            self.source = self.source.parent
        self._roles = roles_in(self.source)
        apart = answers_folder() / place_name(self.source)
        self.path = self.source if not apart.exists() and self._takes_answers() else apart

    def given_sets(self) -> dict[str, Path]:
        """The user's own, by their place in a data folder."""
        sets = sets_by_place(self._roles) if self._roles else {"unlabeled": self.source}
        if self.path == self.source:
            return {place: path for place, path in sets.items() if place not in PLACES.values()}
        if taken := sets.pop(PLACES["test"], None):
            sets[f"{PLACES['test']}_earlier"] = taken
        return sets

    def prepare(self) -> None:
        """Bring the links to the user's sets up to date."""
        if self.path == self.source:
            return
        sets = self.given_sets()
        own = open_set(sets["labeled"]) if "labeled" in sets else None
        if own and len(own) <= MOST_COPIED:
            del sets["labeled"]
        if crowded_out := link_sets(sets, self.path):
            raise StrcrError(f"{self.path} has another set in the place of {crowded_out[0]}. Move one out.")
        if "labeled" not in sets:
            with locked(self.path):
                AnswerSet(self.path / "labeled").include(own)

    def _takes_answers(self) -> bool:
        if not self._roles or self.source.resolve().is_relative_to(runs_folder()):  # people delete runs/
            return False
        folders = [self.source, self.source / "test"]
        if not all(os.access(folder, os.W_OK) for folder in folders if folder.exists()):
            return False
        return all(
            has_room(self.source, place)
            or (holds_answers(self.source / place) and not (self.source / place).is_symlink())
            for place in PLACES.values()
        )


def with_answers(data: str | Path) -> str | Path:
    """The data folder that joins `data` and its answers, or `data` itself if it has none elsewhere."""
    folder = AnswerFolder(data)
    if not any(holds_answers(folder.path / place) for place in PLACES.values()):
        return data
    folder.prepare()
    return folder.path
