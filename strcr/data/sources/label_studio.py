"""What is particular to Label Studio's exports: addresses for file names, regions, and nested tasks."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from strcr.data.image_files import is_image_name
from strcr.data.sources.labels import BOXES
from strcr.data.sources.rows import Row

ADDRESS = re.compile(r"(?:https?://[^/]+)?/data/(?:upload/(?:\d+/)?([0-9a-f]{8}-)?|local-files/\?d=)(.+)")
REGIONS = re.compile(r"""\[\s*\{[^{}]*["'](x|points)["']\s*:""")  # a cell that lists parts of a photo


def stored_name(name: str) -> str:
    """The name in Label Studio's own folder, where an upload has a random prefix."""
    return (match[1] or "") + unquote(match[2]) if (match := ADDRESS.fullmatch(name)) else name


def original_name(name: str) -> str:
    return unquote(match[2]) if (match := ADDRESS.fullmatch(name)) else name


def is_region(value: Any) -> bool:
    return isinstance(value, dict) and ("x" in value or "points" in value)


def is_task(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("data"), dict) and "annotations" in record


def task_rows(number: int, task: Any, column: str | None, unit: str) -> Iterator[Row]:
    """A row for each different transcription. A model's `predictions` are not labels."""
    data = task["data"].values() if is_task(task) else ()
    images = [value for value in data if isinstance(value, str) and is_image_name(value)]
    image = images[0] if len(images) == 1 else None
    answers = [
        _answer(_records(annotation.get("result")), column)
        for annotation in _records(task["annotations"] if image else None)
        if not annotation.get("was_cancelled")
    ]
    for label, problem in dict.fromkeys(answers or [(None, None)]):
        yield Row(number, image, label, problem, unit)


def _answer(results: list[dict[str, Any]], column: str | None) -> tuple[str | None, str | None]:
    """One annotation's label, or its problem."""
    if any(is_region(result.get("value")) for result in results):
        return None, BOXES
    values = [result.get("value") for result in results if column in (None, result.get("from_name"))]
    texts = [
        text for value in _records(values) if isinstance(value.get("text"), list) for text in value["text"]
    ]
    if len(texts) > 1:
        return None, "several texts for one image"
    return (texts[0] if texts and isinstance(texts[0], str) else None), None


def _records(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
