"""Which of a table's columns, or of a record's fields, holds the label."""

import re
from collections.abc import Sequence

from strcr.errors import StrcrError

LABEL_WORDS = {"label", "text", "word", "transcription", "transcript", "gt", "groundtruth", "truth", "txt"}
WEAKER_LABEL_WORDS = {"annotation", "caption", "content", "string", "sentence", "identity", "target", "value"}
IMAGE_WORDS = {"crop", "file", "filename", "filepath", "path", "image", "img"}
NUMBERING = {"", "id", "index", "no", "nr", "row", "unnamed"}
NO_LABELS = "it names images but has no labels. Import the images' folder, with --unlabeled."


def label_column(names: Sequence[str], wanted: str | None) -> str:
    """`names` are those that could hold text, without the image's."""
    if wanted is not None:
        tiers = [[name for name in names if name.casefold() == wanted.casefold()]]
    else:
        tiers = [
            [name for name in names if "".join(_words(name)) in LABEL_WORDS],
            [name for name in names if is_label_name(name) and not NUMBERING & set(_words(name))],
            [name for name in names if "".join(_words(name)) not in NUMBERING - {"id"}],  # ids may be text
        ]
    found = next(filter(None, tiers), [])
    if len(found) == 1:
        return found[0]
    if not names:
        raise StrcrError(NO_LABELS)
    if wanted is not None and not found:
        raise StrcrError(f"it has no label column {wanted!r}, only {', '.join(map(repr, names))}.")
    raise StrcrError(
        f"which of {', '.join(map(repr, found or names))} holds the labels? "
        "Call just that one `label`, or name it with `strcr import --label-column`."
    )


def image_column(names: Sequence[str]) -> str:
    """`names` are those that hold images."""
    found = names if len(names) == 1 else [name for name in names if set(_words(name)) <= IMAGE_WORDS]
    if len(found) != 1:
        raise StrcrError(f"{', '.join(map(repr, names))} all hold images. Keep only the crops' column.")
    return found[0]


def is_label_name(name: str) -> bool:
    return not (LABEL_WORDS | WEAKER_LABEL_WORDS).isdisjoint(_words(name))


def _words(name: str) -> list[str]:
    return [
        word.lower().removesuffix("s") for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\dA-Z_]*", name)
    ]
