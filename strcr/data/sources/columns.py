"""Which of a table's columns, or of a record's fields, holds the label."""

import re
from collections.abc import Sequence

from strcr.errors import StrcrError

LABEL_WORDS = {"label", "text", "word", "transcription", "transcript", "gt", "groundtruth", "truth", "txt"}
WEAKER_LABEL_WORDS = {"annotation", "caption", "content", "string", "sentence", "identity", "target", "value"}
IMAGE_WORDS = {"crop", "file", "filename", "filepath", "path", "image", "img"}
NUMBERING = {"", "id", "index", "no", "nr", "row", "unnamed"}
NOT_TEXT_WORDS = {
    word.removesuffix("s")  # as `_words` does
    for word in (
        *("score", "conf", "confidence", "prob", "probability", "pred", "predicted", "prediction"),
        *("split", "subset", "set", "fold", "partition", "class", "classes", "category", "language", "lang"),
        *("box", "boxes", "bbox", "bboxes", "polygon", "points", "width", "height", "size", "length"),
        *("annotator", "created", "updated"),
    )
}
READINGS_FIELD = re.compile(r"character[ _-]?confidences", re.IGNORECASE)  # only `strcr read` writes it
NO_LABELS = "it names images but has no labels. Import the images' folder, with --unlabeled."


def label_column(names: Sequence[str], wanted: str | None) -> str:
    """`names` are those that could hold text, without the image's."""
    if wanted is not None:
        tiers = [[name for name in names if name.casefold() == wanted.casefold()]]
    else:
        texts = [name for name in names if not names_other_content(name)]
        tiers = [
            [name for name in texts if "".join(_words(name)) in LABEL_WORDS],
            [name for name in texts if is_label_name(name) and not NUMBERING & set(_words(name))],
            [name for name in texts if not _is_numbering(name)],
        ]
    found = next(filter(None, tiers), [])
    if len(found) == 1:
        return found[0]
    if not names:
        raise StrcrError(NO_LABELS)
    if wanted is not None and not found:
        raise StrcrError(f"it has no label column {wanted!r}, only {', '.join(map(repr, names))}.")
    if not found:
        raise StrcrError(
            f"it has no label column, only {', '.join(map(repr, names))}. If one of these holds the texts in "
            "the images, call it `label`, or name it with `strcr import --label-column`."
        )
    raise StrcrError(
        f"which of {', '.join(map(repr, found))} holds the labels? "
        "Call just that one `label`, or name it with `strcr import --label-column`."
    )


def image_column(names: Sequence[str]) -> str:
    """`names` are those that hold images."""
    found = names if len(names) == 1 else [name for name in names if set(_words(name)) <= IMAGE_WORDS]
    if len(found) != 1:
        raise StrcrError(f"{', '.join(map(repr, names))} all hold images. Keep only the crops' column.")
    return found[0]


def second_column(header: Sequence[str], wanted: str | None) -> str:
    """The labels' column in a format that has just a name and a label."""
    names = header[1:2] if len(header) == 2 else [name for name in header if is_label_name(name)]
    if wanted is not None and wanted.casefold() not in ("2", *map(str.casefold, names)):
        raise StrcrError(f"it has no column {wanted!r}, only names and labels. Leave --label-column out.")
    return names[0] if names else "2"


def is_image_column(name: str) -> bool:
    return not IMAGE_WORDS.isdisjoint(_words(name)) or _words(name) in (["id"], ["name"])


def names_other_content(name: str) -> bool:
    return not NOT_TEXT_WORDS.isdisjoint(_words(name))


def is_label_name(name: str) -> bool:
    return not (LABEL_WORDS | WEAKER_LABEL_WORDS).isdisjoint(_words(name))


def _is_numbering(name: str) -> bool:
    return "".join(_words(name)) in NUMBERING or _words(name)[-1] in ("id", "index")


def _words(name: str) -> list[str]:
    return [
        word.lower().removesuffix("s") for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\dA-Z_]*", name)
    ]
