"""JSON, JSON Lines and parquet, each read a record at a time."""

import codecs
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ijson

from strcr.data.image_files import is_image_name
from strcr.data.sources.columns import image_column, is_label_name, label_column
from strcr.data.sources.delimited import numbered_lines
from strcr.data.sources.rows import NO_NAME, Row
from strcr.errors import StrcrError

PARQUET_ROWS = 64


class _Fields:
    """Turns records into rows. The first record that has both an image and a label shows their fields."""

    def __init__(self, column: str | None, unit: str) -> None:
        self._column, self._unit = column, unit
        self._chosen: tuple[str, str] | None = None

    def row(self, number: int, record: Any) -> Row:
        if not isinstance(record, dict):
            return Row(number, problem=NO_NAME, unit=self._unit)
        if isinstance(instances := record.get("instances"), list):  # MMOCR
            if len(instances) > 1:
                return Row(number, problem="several words in one image", unit=self._unit)
            record |= instances[0] if instances and isinstance(instances[0], dict) else {}
        if not self._chosen:
            images = [key for key, value in record.items() if isinstance(value, str) and is_image_name(value)]
            if not images:
                return Row(number, problem=NO_NAME, unit=self._unit)
            image = image_column(images)
            others = [
                key
                for key, value in record.items()
                if key != image and (is_label_name(key) or not isinstance(value, dict | list))
            ]
            if not others:
                return Row(number, record[image], unit=self._unit)
            self._chosen = image, label_column(others, self._column)
        name, label = (_text(record.get(key)) for key in self._chosen)
        return Row(number, name, label, unit=self._unit)


def _text(value: Any) -> str | None:
    return None if value is None or isinstance(value, dict | list | bool | float) else str(value)


def read_json_lines(file: Path, column: str | None) -> Iterator[Row]:
    fields = _Fields(column, "line")
    decoder = json.JSONDecoder(parse_float=str, parse_int=str)  # 1.50 stays 1.50
    for number, line in numbered_lines(file):
        if line.strip():
            try:
                yield fields.row(number, decoder.decode(line))
            except (json.JSONDecodeError, RecursionError):
                yield Row(number, problem="not valid JSON")


def read_json(file: Path, column: str | None) -> Iterator[Row]:
    """MMOCR's {"data_list": [records]}, a bare list of records, or docTR's {name: label}."""
    fields = _Fields(column, "entry")
    with file.open("rb") as stream:
        start = len(codecs.BOM_UTF8) if stream.read(3) == codecs.BOM_UTF8 else 0
        try:
            stream.seek(start)
            prefix = _records_prefix(ijson.parse(stream))
            stream.seek(start)
            if prefix:
                for number, record in enumerate(ijson.items(stream, prefix), 1):
                    yield fields.row(number, record)
            else:
                for number, (name, label) in enumerate(ijson.kvitems(stream, ""), 1):
                    yield Row(number, name, _text(label), unit="entry")
        except ijson.JSONError as error:
            cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
            raise StrcrError(
                f"it is not valid JSON in UTF-8: {' '.join(cause.partition('(right')[0].split())}"
            ) from None


def _records_prefix(events: Iterator[tuple[str, str, Any]]) -> str | None:
    for prefix, event, value in events:
        if prefix in ("item", "data_list.item"):
            return prefix
        if (prefix, event) == ("", "map_key") and is_image_name(value):
            return None
    raise StrcrError('it is neither {"image.jpg": "label"}, a list of records, nor MMOCR\'s data_list.')


def read_parquet(file: Path, column: str | None, labeled: bool) -> Iterator[Row]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False) as table:
            if not table.metadata.num_rows:
                return
            head = next(table.iter_batches(PARQUET_ROWS, use_threads=False)).to_pydict()
            image, label = _parquet_columns(head, column, labeled)
            columns = [image, label] if label else [image]
            batches = table.iter_batches(PARQUET_ROWS, columns=columns, use_threads=False)
            records = (record for batch in batches for record in batch.to_pylist())
            for number, record in enumerate(records, 1):
                text = (_text(record[label]) or "") if label else None
                yield Row(number, _image_in(record[image]), text, unit=f"{file.name} row")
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
    if not labeled or not others:
        return image, None
    # A numeric `label` is as a rule a class, so it counts only when asked for.
    candidates = others if column else [name for name in others if name in texts]
    if not candidates:
        raise StrcrError(f"none of {others} holds text. Choose one with --label-column, or add --unlabeled.")
    return image, label_column(candidates, column)


def _image_in(value: Any) -> str | bytes | None:
    """Hugging Face embeds an image as {bytes, path}. Bare bytes or a file name also serve."""
    value = value.get("bytes") or value.get("path") if isinstance(value, dict) else value
    return value if isinstance(value, bytes) or (isinstance(value, str) and is_image_name(value)) else None
