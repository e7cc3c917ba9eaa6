"""Rendered words, stored as an LMDB."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from strcr.config import Config
from strcr.data.crops import pieces
from strcr.data.lmdb_writer import write_lmdb
from strcr.data.parallel import PARALLEL_FROM, ordered_map
from strcr.data.rendered import RenderedSet
from strcr.errors import StrcrError
from strcr.progress import progress_bar

MAX_COUNT = 999_999_999  # an LMDB's keys have nine digits
FIRST_SEED = 1  # training renders the words of seed 0, which a test set made here must not repeat


def store_rendered(dest: Path, count: int, config: Config, overwrite: bool) -> None:
    if not 0 < count <= MAX_COUNT:
        raise StrcrError(f"--count must be from 1 to {MAX_COUNT:,}, not {count}.")
    with closing(_records(RenderedSet("synthetic", FIRST_SEED + config.seed, count, config))) as records:
        write_lmdb(dest, records, overwrite)


def _records(words: RenderedSet) -> Generator[tuple[bytes, str], None, None]:
    words.check()
    count = len(words)
    with progress_bar("Rendering", count, "word") as bar:
        for records in ordered_map(words.records, pieces(count), count >= PARALLEL_FROM):
            yield from records
            bar.update(len(records))
