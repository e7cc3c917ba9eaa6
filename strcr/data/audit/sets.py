"""The sets to audit, opened without the checks by which training would refuse them."""

from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from strcr.config import Size
from strcr.data.crops import CropSet, Indices
from strcr.data.folder import find_test_sets
from strcr.data.images import MISSING, UnreadableImage, open_image
from strcr.data.listed_set import ListedSet
from strcr.data.roles import roles_in
from strcr.data.stored import StoredSet, open_set
from strcr.errors import StrcrError

TEST = "test/"  # begins the name of a test set


def open_sets(path: Path) -> dict[str, CropSet]:
    """Those of a data folder, or the one that `path` is."""
    if not path.exists():
        raise StrcrError(f"{path} does not exist.")
    paths = roles_in(path) or {path.absolute().name: path}
    tests = find_test_sets(paths.pop("test")) if paths.get("test", path) != path else {}
    sets: dict[str, CropSet] = {name: open_set(at, name != "unlabeled") for name, at in paths.items()}
    return sets | {TEST + name: test for name, test in tests.items()}


def pictures(crop_set: CropSet, indices: Indices, size: Size) -> Iterator[tuple[Image.Image | str, str]]:
    """Each crop in its own shape, or why it cannot be read; and its label. Rendered sets hold `size`."""
    if not isinstance(crop_set, StoredSet):
        crops = crop_set.read(indices, size)
        for pixels, aspect, label in zip(crops.images, crops.aspects, crops.labels, strict=True):
            yield Image.fromarray(pixels).resize((max(round(len(pixels) * aspect), 1), len(pixels))), label
        return
    for encoded, text in crop_set.records(indices):
        try:
            yield MISSING if encoded is None else open_image(encoded), text or ""
        except UnreadableImage as error:
            yield error.reason, text or ""


def file_of(crop_set: CropSet, index: int) -> str | None:
    return crop_set.file_of(index) if isinstance(crop_set, ListedSet) else None
