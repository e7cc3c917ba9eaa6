"""Writes an LMDB in the field's layout, whole or not at all."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from strcr.errors import StrcrError
from strcr.storage import locked

Entry = tuple[bytes, str | None] | tuple[bytes, str | None, bytes]  # the third is a harvested crop's origin

FIRST_MAP_BYTES = 2**24
COMMIT_BYTES = 2**22


def write_lmdb(dest: Path, records: Iterable[Entry], overwrite: bool = False) -> int:
    """Store (encoded image, label or None) pairs in the folder `dest`, and return their number.

    The file is named data.mdb only once it is whole, so even a killed process leaves the old store or none.
    """
    _check_destination(dest, overwrite)
    created = [folder for folder in (dest, *dest.parents) if not folder.exists()]
    partial = dest / ".partial"
    try:
        with locked(dest):
            try:
                _check_destination(dest, overwrite)  # another process may have finished meanwhile
                partial.unlink(missing_ok=True)
                count = _fill(partial, records)
                if not count:
                    raise StrcrError(f"There is no crop to store in {dest}.")
                (dest / "lock.mdb").unlink(missing_ok=True)  # it describes the old file
                partial.replace(dest / "data.mdb")
                return count
            finally:
                partial.unlink(missing_ok=True)
    finally:
        with suppress(OSError):  # rmdir stops at the first folder that holds anything
            if not partial.exists():
                (dest / ".lock").unlink(missing_ok=True)
            for folder in created:
                folder.rmdir()


def _check_destination(dest: Path, overwrite: bool) -> None:
    if (dest / "data.mdb").is_file():
        if not overwrite:
            raise StrcrError(f"{dest} already holds an LMDB. Choose another name, or add --overwrite.")
    elif dest.exists() and (not dest.is_dir() or any(dest.glob("[!.]*"))):
        raise StrcrError(f"{dest} exists and is not an LMDB, so it is never replaced. Choose a new folder.")


def _fill(file: Path, records: Iterable[Entry]) -> int:
    import lmdb  # simulated data trains without it

    count = 0
    try:
        with lmdb.open(str(file), FIRST_MAP_BYTES, subdir=False, lock=False, sync=False, mode=0o666) as store:
            for batch in _batches(records):
                pairs = []
                for entry in batch:
                    image, label = entry[:2]
                    count += 1
                    pairs.append((b"image-%09d" % count, image))
                    if label is not None:
                        pairs.append((b"label-%09d" % count, label.encode()))
                    if len(entry) == 3:
                        pairs.append((b"origin-%09d" % count, entry[2]))
                pairs.append((b"num-samples", b"%d" % count))
                while True:
                    try:
                        with store.begin(write=True) as transaction:
                            transaction.cursor().putmulti(pairs)
                        break
                    except lmdb.MapFullError:
                        store.set_mapsize(2 * store.info()["map_size"])
            store.sync(True)
    except lmdb.Error as error:
        raise StrcrError(f"Cannot write the LMDB in {file.parent}; is the disk full? ({error})") from None
    return count


def _batches(records: Iterable[Entry]) -> Iterator[list[Entry]]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record[0])
        if size >= COMMIT_BYTES:
            yield batch
            batch, size = [], 0
    yield batch
