"""The rows' images as bytes, checked for damage at a fraction of the cost of decoding them."""

import itertools
import os
import stat
import struct
import zlib
from collections import deque
from collections.abc import Iterable, Iterator

import simplejpeg

from strcr.data.images import MAX_PIXELS, MAX_SIDE, MISSING, TOO_LARGE, UnreadableImage, open_image
from strcr.data.parallel import ordered_map
from strcr.data.sources.rows import Rejections, Row

MAX_BYTES = 8 * MAX_PIXELS  # four uncompressed 16-bit channels
PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
ROWS_ALONE = 20_000  # fewer do not repay starting workers
BATCH_BYTES = 2**20
READING = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_THUMBNAIL = bytearray(MAX_PIXELS // 64)  # a larger JPEG does not fit, and is refused before it is decoded


def intact_records(source: Iterable[Row], rejections: Rejections) -> Iterator[tuple[bytes, str | None]]:
    """Each usable row's image and label, in order. The others are added to `rejections`."""
    for row, outcome in _outcomes(iter(source)):
        if isinstance(outcome, bytes):
            yield outcome, row.label
        else:
            rejections.add(row, outcome)


def _outcomes(rows: Iterator[Row]) -> Iterator[tuple[Row, bytes | str]]:
    size = 0
    for row in itertools.islice(rows, ROWS_ALONE):
        outcome = _bytes_or_reason(row.image, row.problem)
        size += len(outcome)
        yield row, outcome
    length = min(1000, 1 + BATCH_BYTES * ROWS_ALONE // (size + 1))
    waiting: deque[list[Row]] = deque()

    def jobs() -> Iterator[list[tuple[str | bytes | None, str | None]]]:
        while batch := list(itertools.islice(rows, length)):
            waiting.append(batch)
            yield [(row.image, row.problem) for row in batch]

    if following := next(rows, None):
        rows = itertools.chain([following], rows)
        for outcomes in ordered_map(_check_batch, jobs(), parallel=True):
            yield from zip(waiting.popleft(), outcomes, strict=True)


def _check_batch(batch: list[tuple[str | bytes | None, str | None]]) -> list[bytes | str]:
    return list(itertools.starmap(_bytes_or_reason, batch))


def _bytes_or_reason(image: str | bytes | None, problem: str | None) -> bytes | str:
    try:
        return problem or _intact_bytes(image or b"")
    except UnreadableImage as error:
        return error.reason


def _intact_bytes(image: str | bytes) -> bytes:
    """The quick checks can only accept. What they doubt is left to the loader that training uses."""
    content = image if isinstance(image, bytes) else _read(image)
    if not (_is_whole_png(content) if content.startswith(PNG_START) else _is_whole_jpeg(content)):
        open_image(content)
    return content


def _read(path: str) -> bytes:
    """By system calls, since making a Path and a file object takes longer than reading a crop."""
    try:
        descriptor = os.open(path, READING)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise UnreadableImage(MISSING, path)
            if status.st_size > MAX_BYTES:
                raise UnreadableImage(TOO_LARGE, path)
            return os.read(descriptor, status.st_size)
        finally:
            os.close(descriptor)
    except OSError as error:
        reason = MISSING if isinstance(error, FileNotFoundError | NotADirectoryError) else str(error.strerror)
        raise UnreadableImage(reason, path) from None


def _is_whole_jpeg(content: bytes) -> bool:
    """Decoding in grey at an eighth of the size still reads every coefficient."""
    try:
        simplejpeg.decode_jpeg(content, "GRAY", min_height=1, min_width=1, buffer=_THUMBNAIL, strict=True)
    except (ValueError, KeyError, IndexError):
        return False
    return True


def _is_whole_png(content: bytes) -> bool:
    """Every chunk, up to the closing one, matches its checksum."""
    start, has_pixels = 8, False
    while start + 12 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        end = start + 8 + length
        if zlib.crc32(content[start + 4 : end]).to_bytes(4) != content[end : end + 4]:
            return False
        if kind == b"IEND":
            width, height = struct.unpack_from(">II", content, len(PNG_START))
            return has_pixels and 0 < int(width * height) <= MAX_PIXELS and max(width, height) <= MAX_SIDE
        start, has_pixels = end + 4, has_pixels or kind == b"IDAT"
    return False
