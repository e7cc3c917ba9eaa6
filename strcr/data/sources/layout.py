"""Which of a folder's files hold its labels."""

import re
from collections.abc import Iterable
from pathlib import Path

from strcr.data.image_files import SUFFIXES, files_below, is_image_name
from strcr.data.sources.bare_names import names_bare_images
from strcr.data.sources.delimited import NAMES_IMAGE
from strcr.data.sources.locator import Locator
from strcr.data.sources.pairs import PAIR_SUFFIX, image_pairs
from strcr.data.sources.readings import holds_outcomes, holds_readings
from strcr.errors import StrcrError

WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".tab", ".json", ".jsonl", ".ndjson", ".list")
LABEL_SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOKS, ".parquet")
LABEL_NAME = re.compile(r"(rec_)?(gt|label|annotation|metadata)", re.IGNORECASE)
NOTICES = re.compile(r"readme|licen[cs]e|~\$", re.IGNORECASE)
# ICDAR's boxes, MJSynth's list and PPOCRLabel's progress name every image, but hold no labels.
NOT_LABELS = re.compile(rf"{NOTICES.pattern}|(coords|imlist|filestate)\.txt", re.IGNORECASE)
MOST_NAMED = 5
HEAD_BYTES = 2**16
ANSWERS_MARK = ".answers.json"


def holds_answers(folder: Path) -> bool:
    """Whether the labelling loop wrote this set, from crops of an unlabeled one."""
    return (folder / ANSWERS_MARK).is_file()


def label_files(folder: Path) -> list[Path]:
    """The one label file in or below a folder, one parquet set's shards, each NAME.gt.txt, or nothing."""
    names = sorted(name for name in files_below(folder) if name.lower().endswith(LABEL_SUFFIXES))
    pairs = image_pairs(names)
    sets: dict[str, list[Path]] = {PAIR_SUFFIX: list(map(Path, pairs))} if pairs else {}
    for name in names:
        if name not in pairs and holds_labels(Path(name)):
            whole = re.sub(r"(?<![a-z])\d+(-of-\d+)?(-\w{16})?\.parquet$", "", name)
            sets.setdefault(whole, []).append(Path(name))
            if len(sets) > MOST_NAMED:
                break
    chosen = likeliest(files[0] for files in sets.values())
    if len(chosen) > 1:
        shown = ", ".join(str(file.relative_to(folder)) for file in chosen)
        raise StrcrError(
            f"{folder} holds several label files ({shown}). Name one, or give each set a folder of its own."
        )
    return next((files for files in sets.values() if files[0] in chosen), [])


def likeliest(files: Iterable[Path]) -> list[Path]:
    """Without those that label no crops, unless there are no others. Reading one then tells its fault."""
    files = list(files)
    return [
        file for file in files if file.suffix.lower() not in WORKBOOKS and not labels_no_crops(file)
    ] or files


def labels_no_crops(file: Path) -> bool:
    """A model's readings, PPOCRLabel's boxes in photos, or a mere list of images."""
    if file.suffix.lower() not in TEXT_SUFFIXES:
        return False
    head = _head(file)
    lines = head.strip().splitlines()[:100]
    is_list = all(is_image_name(line) and not re.search(r"[\t,;| ]", line) for line in lines)
    return holds_readings(head) or '\t[{"transcription"' in head or (is_list and bool(lines))


def holds_labels(file: Path) -> bool:
    """Whether a file lists images. A NAME.gt.txt, which labels one, does not."""
    if NOT_LABELS.match(file.name) or not file.is_file():
        return False
    if not file.name.lower().endswith(TEXT_SUFFIXES):
        return True
    if holds_outcomes(head := _head(file)):
        return False
    if NAMES_IMAGE.search(head):
        return True
    if file.name.endswith(PAIR_SUFFIX) and not LABEL_NAME.match(file.name):
        return False
    if any(file.with_suffix(suffix).exists() for suffix in SUFFIXES):
        raise StrcrError(
            f"{file} seems to label one image. If such files hold just the text, end their names in "
            f"{PAIR_SUFFIX}; or use `strcr import --unlabeled`."
        )
    if LABEL_NAME.match(file.name) and file.suffix.lower() != ".json":
        return True
    return names_bare_images(head, Locator(file))


def _head(file: Path) -> str:
    """Enough to find file names in any encoding. Reading the file is what refuses a wrong one."""
    with file.open("rb") as stream:
        return stream.read(HEAD_BYTES).replace(b"\0", b"").decode("utf-8-sig", errors="replace")
