"""A folder's photos, told apart from the labeled sets that lie among them."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from strcr.data.image_files import find_images
from strcr.data.links import LINKS, link_sets, sets_by_place
from strcr.data.listed_set import ListedSet
from strcr.data.roles import named_like_roles
from strcr.data.stored import has_labels, open_set
from strcr.errors import StrcrError
from strcr.storage import answers_folder, located


@dataclass
class Photos:
    root: Path
    files: list[Path] = field(default_factory=list)
    sets: dict[str, Path] = field(default_factory=dict)  # by their place in a data folder
    unused: list[Path] = field(default_factory=list)  # named as a set, but unfit to be one

    def link_sets_beside(self, dest: Path) -> list[str]:
        """Make them part of the data folder whose unlabeled/ is `dest`, and say what became of each."""
        folder, left = dest.absolute().parent, list(self.sets.values())
        if dest.name == "unlabeled" and folder.resolve() == self.root.resolve():
            left = []
        elif dest.name == "unlabeled" and (self.sets or (folder / LINKS).exists()):
            left = link_sets(self.sets, folder)
        return [
            f"{path} was not harvested. To use it, make it the {place} of your data folder."
            if path in left
            else f"{path} was not harvested: it serves as {place}."
            for place, path in self.sets.items()
        ] + [
            f"{path} was neither harvested nor used as a set, which needs labeled crops and a name of its "
            "own. If it holds photos to train on, rename it."
            for path in self.unused
        ]


def list_photos(path: str | Path) -> Photos:
    """test/, validation/ and labeled/ never hold photos. Names such as val/ do, unless they have labels."""
    root = located(path)
    found = Photos(root)
    images = find_images([root])
    # The workspace may be the folder of photos itself.
    apart = {answers_folder()} if answers_folder().is_relative_to(root.resolve()) else set()
    for role, entry in named_like_roles(root):
        sets = _labeled_sets(role, entry)
        if sets or role == entry.stem.lower():
            apart |= {root.resolve() / entry.name, root.resolve() / entry.stem}
            if not sets or sets.keys() & found.sets.keys():
                found.unused.append(entry)
            found.sets = sets | found.sets
    listed = {file for source in found.sets.values() if source.is_file() for file in _files_named_in(source)}
    for image in images:
        place = root.resolve() / image.relative_to(root)
        if apart.isdisjoint(place.parents) and not (listed and image.resolve() in listed):
            found.files.append(image)
    if not found.files:
        raise StrcrError(f"{root} holds no photos outside test/, validation/ and labeled/.")
    return found


def _labeled_sets(role: str, entry: Path) -> dict[str, Path]:
    with suppress(StrcrError):  # such as whole photos with labels
        sets = sets_by_place({role: entry})
        return {place: path for place, path in sets.items() if has_labels(path) and open_set(path)}
    return {}


def _files_named_in(label_file: Path) -> list[Path]:
    listed = open_set(label_file)
    files = map(listed.file_of, range(len(listed))) if isinstance(listed, ListedSet) else ()
    return [Path(file).resolve() for file in files if file]
