"""A set that the labelling loop writes: image files, and labels.jsonl, which a person may edit meanwhile."""

import hashlib
import io
import json
import shutil
from contextlib import suppress
from pathlib import Path

from PIL import Image

from strcr.data.crops import pieces
from strcr.data.image_files import is_image_name
from strcr.data.sources.layout import ANSWERS_MARK, holds_answers
from strcr.data.stored import StoredSet
from strcr.errors import StrcrError
from strcr.storage import atomic_write, check_format, write_json

FORMAT = 1
LABELS = "labels.jsonl"
COPIED = "copied"  # the subfolder for the crops of the user's own labeled set


class AnswerSet:
    """The files are the only state. The folder exists only while it holds a label, as training requires."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file, self._mark = folder / LABELS, folder / ANSWERS_MARK

    def labels(self) -> dict[str, str]:
        """By the crop's key."""
        return {Path(image).stem: label for image, label in self._rows().items() if not _is_copy(image)}

    def require_own(self) -> None:
        if self.folder.is_symlink() or (self.folder.exists() and not holds_answers(self.folder)):
            raise StrcrError(f"{self.folder.resolve()} is a set of your own, so no answer is added to it.")

    def add(self, key: str, image: bytes, label: str) -> None:
        self._create()
        name = key + _suffix(image)
        with atomic_write(self.folder / name) as file:
            file.write(image)
        self._write(self._rows() | {name: label})

    def remove(self, key: str) -> None:
        rows = self._rows()
        for name in [name for name in rows if Path(name).stem == key]:
            del rows[name]
            self._write(rows)
            (self.folder / name).unlink(missing_ok=True)
        self._vanish_if_empty()

    def include(self, own: StoredSet | None) -> None:
        """Keep a copy of the user's labeled set beside the answers, since a data folder has only one."""
        fingerprint = own.fingerprint if own else None
        if fingerprint == self._marked().get(COPIED):
            return
        self._create()
        rows = {name: label for name, label in self._rows().items() if not _is_copy(name)}
        shutil.rmtree(self.folder / COPIED, ignore_errors=True)
        records = (record for indices in pieces(len(own)) for record in own.records(indices)) if own else ()
        for image, label in records:
            if image and label:
                name = f"{COPIED}/{hashlib.sha256(image).hexdigest()[:16]}{_suffix(image)}"
                (self.folder / COPIED).mkdir(exist_ok=True)
                (self.folder / name).write_bytes(image)
                rows[name] = label
        self._write(rows)
        write_json(self._mark, {"format": FORMAT, COPIED: fingerprint})
        self._vanish_if_empty()

    def _create(self) -> None:
        self.require_own()
        if not self.folder.exists():
            self.folder.mkdir(parents=True)
            write_json(self._mark, {"format": FORMAT})

    def _vanish_if_empty(self) -> None:
        if self._marked() and not self._rows() and {*self.folder.iterdir()} <= {self._file, self._mark}:
            shutil.rmtree(self.folder)
            if self.folder.parent.name == "test":
                with suppress(OSError):
                    self.folder.parent.rmdir()

    def _marked(self) -> dict[str, object]:
        if self.folder.is_symlink() or not holds_answers(self.folder):
            return {}
        mark = json.loads(self._mark.read_bytes())
        check_format(self.folder, mark["format"], FORMAT)
        return dict(mark)

    def _rows(self) -> dict[str, str]:
        rows = {}
        lines = self._file.read_bytes().splitlines() if self._marked() and self._file.exists() else []
        for number, line in enumerate(lines, 1):
            if line.strip():
                try:
                    row = json.loads(line, parse_int=str, parse_float=str)
                    rows[str(row["image"])] = str(row["label"])
                except (ValueError, KeyError, TypeError):
                    raise StrcrError(
                        f'Line {number} of {self._file} is not like {{"image": "a.jpg", "label": "text"}}.'
                    ) from None
        return rows

    def _write(self, rows: dict[str, str]) -> None:
        with atomic_write(self._file) as file:
            for image, label in rows.items():
                file.write(json.dumps({"image": image, "label": label}, ensure_ascii=False).encode() + b"\n")


def _is_copy(name: str) -> bool:
    return name.startswith(f"{COPIED}/")


def _suffix(image: bytes) -> str:
    """For other programs: strcr tells a format by its content."""
    with suppress(OSError, Image.DecompressionBombError), Image.open(io.BytesIO(image)) as opened:
        if is_image_name(suffix := f".{opened.format}".lower().replace("jpeg", "jpg")):
            return suffix
    return ".jpg"
