"""JSON, JSON Lines and parquet, each read a record at a time."""

import codecs
import itertools
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import ijson

from strcr.data.image_files import is_image_name
from strcr.data.sources import label_studio
from strcr.data.sources.columns import (
    image_column,
    is_image_column,
    is_label_name,
    label_column,
    second_column,
)
from strcr.data.sources.delimited import numbered_lines
from strcr.data.sources.labels import BOXES
from strcr.data.sources.locator import Locator
from strcr.data.sources.rows import NO_NAME, Listing, Row
from strcr.errors import StrcrError

PARQUET_ROWS = 64
SAMPLE = 1000  # records that decide the fields

Records = Iterator[tuple[int, Any]]  # numbered. One that cannot be used is its rejected Row


def read_json_lines(file: Path, column: str | None, labeled: bool, locator: Locator) -> Listing:
    return _read_records(_lines(file), "line", column, labeled, locator)


def read_json(file: Path, column: str | None, labeled: bool, locator: Locator) -> Listing:
    """MMOCR's {"data_list": [records]}, a bare list of records, or docTR's {name: label}."""
    with _json_stream(file) as stream:
        prefix = _records_prefix(ijson.parse(stream), locator)
    if prefix:
        return _read_records(_entries(file, prefix), "entry", column, labeled, locator)
    rows = (Row(number, name, _text(label), unit="entry") for number, (name, label) in _entries(file, None))
    return Listing(rows, second_column([], column))


def _lines(file: Path) -> Records:
    decoder = json.JSONDecoder(parse_float=str, parse_int=str)  # 1.50 stays 1.50
    for number, line in numbered_lines(file):
        if line.strip():
            try:
                yield number, decoder.decode(line)
            except (json.JSONDecodeError, RecursionError):
                yield number, Row(number, problem="not valid JSON")


def _entries(file: Path, prefix: str | None) -> Records:
    with _json_stream(file) as stream:
        yield from enumerate(ijson.items(stream, prefix) if prefix else ijson.kvitems(stream, ""), 1)


@contextmanager
def _json_stream(file: Path) -> Iterator[BinaryIO]:
    with file.open("rb") as stream:
        stream.seek(len(codecs.BOM_UTF8) if stream.read(3) == codecs.BOM_UTF8 else 0)
        try:
            yield stream
        except ijson.JSONError as error:
            cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
            raise StrcrError(
                f"it is not valid JSON in UTF-8: {' '.join(cause.partition('(right')[0].split())}"
            ) from None


def _read_records(
    records: Records, unit: str, column: str | None, labeled: bool, locator: Locator
) -> Listing:
    records = ((number, _flat(number, record, unit)) for number, record in records)
    head = list(itertools.islice(records, SAMPLE))
    records = itertools.chain(head, records)
    sample = [record for _, record in head if isinstance(record, dict)]
    if any(map(label_studio.is_task, sample)):
        tasks = (label_studio.task_rows(number, task, column, unit) for number, task in records)
        return Listing(itertools.chain.from_iterable(tasks), column or "transcription")
    keys = dict.fromkeys(key for record in sample for key in record)
    values = {key: [record[key] for record in sample if record.get(key) is not None] for key in keys}
    image, is_bare = _image_field(values, locator)
    others = [key for key in keys if key != image and _may_hold_labels(key, values[key])]
    label = label_column(others, column) if image and labeled and (others or column) else None

    def row(number: int, record: Any) -> Row:
        if isinstance(record, Row):
            return record
        problem = BOXES if any(map(_lists_regions, record.values())) else None
        return Row(number, _text(record.get(image)), _text(record.get(label)), problem, unit)

    return Listing(itertools.starmap(row, records), label or "", has_bare_names=is_bare, columns=others)


def _flat(number: int, record: Any, unit: str) -> dict[str, Any] | Row:
    if not isinstance(record, dict):
        return record if isinstance(record, Row) else Row(number, problem=NO_NAME, unit=unit)
    if isinstance(instances := record.pop("instances", None), list):  # MMOCR
        if len(instances) > 1:
            return Row(number, problem="several words in one image", unit=unit)
        record |= instances[0] if instances and isinstance(instances[0], dict) else {}
    return record


def _image_field(values: dict[str, list[Any]], locator: Locator) -> tuple[str | None, bool]:
    """The field that names the images, and whether it does so without extensions."""
    texts = {key: [_text(value) or "" for value in values[key]] for key in values}
    counts = {key: sum(map(is_image_name, texts[key])) for key in texts}
    if named := [key for key, count in counts.items() if 2 * count > max(counts.values())]:
        return image_column(named), False
    bare = [key for key in texts if is_image_column(key) and locator.finds_most(texts[key])]
    return (image_column(bare) if bare else None), bool(bare)


def _may_hold_labels(key: str, values: list[Any]) -> bool:
    if values and all(map(_lists_regions, values)):
        return False
    return is_label_name(key) or not any(isinstance(value, dict | list) for value in values)


def _lists_regions(value: Any) -> bool:
    return isinstance(value, list) and any(map(label_studio.is_region, value))


def _text(value: Any) -> str | None:
    return None if value is None or isinstance(value, dict | list | bool | float) else str(value)


def _records_prefix(events: Iterator[tuple[str, str, Any]], locator: Locator) -> str | None:
    for prefix, event, value in events:
        if prefix in ("item", "data_list.item"):
            return prefix
        if (prefix, event) == ("", "map_key") and (is_image_name(value) or locator.finds_most([value])):
            return None
    raise StrcrError('it is neither {"image.jpg": "label"}, a list of records, nor MMOCR\'s data_list.')


def read_parquet(file: Path, column: str | None, labeled: bool) -> Listing:
    with _parquet_file(file) as table:
        if not table.metadata.num_rows:
            return Listing(iter(()))
        head = next(table.iter_batches(PARQUET_ROWS, use_threads=False)).to_pydict()
    image, label = _parquet_columns(head, column, labeled)
    return Listing(_parquet_rows(file, image, label), label or "")


def _parquet_rows(file: Path, image: str, label: str | None) -> Iterator[Row]:
    with _parquet_file(file) as table:
        batches = table.iter_batches(
            PARQUET_ROWS, columns=[image, label] if label else [image], use_threads=False
        )
        records = (record for batch in batches for record in batch.to_pylist())
        for number, record in enumerate(records, 1):
            text = (_text(record[label]) or "") if label else None
            yield Row(number, _image_in(record[image]), text, unit=f"{file.name} row")


@contextmanager
def _parquet_file(file: Path) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False) as table:
            yield table
    except (pyarrow.ArrowException, OSError) as error:
        raise StrcrError(f"it is not a whole parquet file: {error}") from None


def _parquet_columns(head: dict[str, list[Any]], column: str | None, labeled: bool) -> tuple[str, str | None]:
    texts = [name for name, values in head.items() if all(isinstance(value, str | None) for value in values)]
    counts = {name: sum(map(bool, map(_image_in, values))) for name, values in head.items()}
    images = [name for name, count in counts.items() if 2 * count > max(counts.values())]
    if not images:
        raise StrcrError("no column holds images or their file names.")
    image = image_column([name for name in images if name not in texts] or images)
    others = [name for name in head if name not in images]
    if not labeled or not (others or column):
        return image, None
    # A numeric `label` is as a rule a class, so it counts only when asked for.
    candidates = others if column else [name for name in others if name in texts]
    if others and not candidates:
        raise StrcrError(f"none of {others} holds text. Choose one with --label-column, or add --unlabeled.")
    return image, label_column(candidates, column)


def _image_in(value: Any) -> str | bytes | None:
    """Hugging Face embeds an image as {bytes, path}. Bare bytes or a file name also serve."""
    value = value.get("bytes") or value.get("path") if isinstance(value, dict) else value
    return value if isinstance(value, bytes) or (isinstance(value, str) and is_image_name(value)) else None
