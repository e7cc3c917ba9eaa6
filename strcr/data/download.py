"""A data folder made from the LMDBs in the repository of the paper's authors."""

import hashlib
import http.client
import json
import logging
import shutil
import tempfile
import urllib.request
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from strcr.data.crops import pieces
from strcr.data.lmdb_set import LmdbSet
from strcr.data.lmdb_writer import write_lmdb
from strcr.errors import StrcrError
from strcr.progress import progress_bar
from strcr.storage import atomic_write, check_format, locked, write_json

ORIGIN = (
    "https://raw.githubusercontent.com/Caiyuan-Zheng/Consistency_Regularization_STR/"
    "5faa25f67d1292554816b3563bcd690c3689e870/test_and_val"
)
BLOBS = {  # as `git hash-object` gives them
    "evaluation/benchmark/CUTE80/data.mdb": "06121ba95646dd5a4810f102bfda5ea953b3520a",
    "evaluation/benchmark/IC13_1015/data.mdb": "e690bb684b8dd0e1ceaf84871eb010f26b4a9ee6",
    "evaluation/benchmark/IC15_2077/data.mdb": "690673103591b11df64a02d905fb28cdf418605e",
    "evaluation/benchmark/IIIT5k_3000/data.mdb": "9d010a859752571a65abd7e1152fb6e4c8303c04",
    "evaluation/benchmark/SVT/data.mdb": "d525c94524f030214329c6d5b117a8833dab4cbd",
    "evaluation/benchmark/SVTP/data.mdb": "5bc7f825d27b143fa9f1655f2164a9c5674f5e97",
    "evaluation/simple/IC13_857.zip": "e753228f3d1a13638febc957ad6b6d96473e5da7",
    "evaluation/simple/IC15_1811.zip": "5ebf95b363e8f192f94e58c746a1541be0ba3c41",
    "validation/IC13_trainLmdb/data.mdb": "e4dae0c0521859e0e75d87f7fa9f438f0c6ac19f",
    "validation/IC15_trainLmdb/data.mdb": "5bdcf7fb7d6ba4ee2b7171e1b2ba653e02621e0e",
}
_TRAINING = [file for file in BLOBS if file.startswith("validation/")]
SETS = {  # each set of the data folder, and the files that it is made from
    **{f"test/{PurePosixPath(file).parent.name}": [file] for file in BLOBS if "/benchmark/" in file},
    # Subsets of two test sets: under test/, their crops would be pooled twice.
    **{f"extra/{PurePosixPath(file).stem}": [file] for file in BLOBS if file.endswith(".zip")},
    "validation": _TRAINING,
    "unlabeled": _TRAINING,
}
SPLIT_SEED, VALIDATION_SHARE = b"0", 0.2
RECEIPT, RECEIPT_FORMAT = ".download.json", 1  # marks a set as made here, and so as ours to repair
MAX_BYTES = 2**28  # GitHub holds no plain file over 100 MiB

log = logging.getLogger(__name__)


def download(folder: Path, origin: str) -> list[str]:
    """Make the sets that are missing or damaged, and return their names."""
    if not origin.lower().startswith(("https://", "http://")):
        raise StrcrError(f"The address to download from must start with https:// or http://, not {origin}.")
    work = folder / ".downloads"
    with locked(work):
        wanted = [name for name in SETS if not _is_whole(folder / name, SETS[name])]
        for name in wanted:
            _refuse_foreign(folder / name)
        # All files come first, so that a lost connection leaves no folder that trains on half the sets.
        for file in dict.fromkeys(file for name in wanted for file in SETS[name]):
            _fetch(f"{origin.rstrip('/')}/{file}", BLOBS[file], work / BLOBS[file] / "data.mdb")
        for name in wanted:
            with tempfile.TemporaryDirectory(dir=work) as temporary:
                _make(name, work, made := Path(temporary) / "set")
                _install(made / "data.mdb", folder / name)
        for fetched in filter(Path.is_dir, work.iterdir()):
            shutil.rmtree(fetched)
    return wanted


def blob_hash(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % path.stat().st_size)).hexdigest()


def _is_whole(folder: Path, files: list[str]) -> bool:
    known = {BLOBS[file] for file in files}
    try:
        receipt = json.loads((folder / RECEIPT).read_bytes())
        check_format(folder / RECEIPT, receipt["format"], RECEIPT_FORMAT)
        known.add(receipt["blob"])
    except (OSError, ValueError):
        pass
    return blob_hash(folder / "data.mdb") in known


def _refuse_foreign(folder: Path) -> None:
    in_use = folder.is_file() or any(not path.name.startswith(".") for path in folder.glob("*"))
    if in_use and not (folder / RECEIPT).exists():
        raise StrcrError(f"{folder} holds other data. Move it away, or download into another folder.")


def _fetch(url: str, blob: str, path: Path) -> None:
    if blob_hash(path) == blob:
        return
    path.parent.mkdir(exist_ok=True)
    try:
        with urllib.request.urlopen(url, timeout=60) as response, atomic_write(path) as file:
            title = "/".join(url.split("/")[-2:])
            with progress_bar(title, response.length or 0, "B") as bar:
                while file.tell() < MAX_BYTES and (block := response.read(2**18)):
                    bar.update(file.write(block))
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise StrcrError(f"Cannot download {url}: {error}. Run the command again to go on.") from None
    if blob_hash(path) != blob:
        path.unlink()
        raise StrcrError(f"{url} came cut short or altered: its hash is not {blob}. Run the command again.")


def _make(name: str, work: Path, made: Path) -> None:
    sources = [work / BLOBS[file] / "data.mdb" for file in SETS[name]]
    if SETS[name] == _TRAINING:
        write_lmdb(made, _split(sources, validation=name == "validation"))
        return
    made.mkdir()
    if not SETS[name][0].endswith(".zip"):
        shutil.copyfile(sources[0], made / "data.mdb")
        return
    with zipfile.ZipFile(sources[0]) as archive:
        members = [member for member in archive.namelist() if PurePosixPath(member).name == "data.mdb"]
        if len(members) != 1:
            raise StrcrError(f"{SETS[name][0]} holds {len(members)} files named data.mdb, and not one.")
        (made / "data.mdb").write_bytes(archive.read(members[0]))


def _split(sources: list[Path], validation: bool) -> Iterator[tuple[bytes, str | None]]:
    """A crop's own bytes decide its side, so copies of one crop cannot be on both."""
    for source in map(LmdbSet, sources):
        for indices in pieces(len(source)):
            for image, label in source.records(indices):
                held_out = hashlib.sha256(SPLIT_SEED + (image or b"")).digest()[0] < 256 * VALIDATION_SHARE
                scorable = label and "\N{REPLACEMENT CHARACTER}" not in label
                if image and held_out == validation and (scorable or not validation):
                    yield image, label if validation else None


def _install(file: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / RECEIPT, {"format": RECEIPT_FORMAT, "blob": blob_hash(file)})
    target = folder / "data.mdb"
    if old := blob_hash(target):  # damage cannot be told from a user's edit
        kept = target.rename(folder / f"replaced-{old[:8]}.mdb")
        log.warning("%s was damaged or changed. It is made anew, and the old file is %s.", target, kept.name)
    with file.open("rb") as made, atomic_write(target) as installed:
        shutil.copyfileobj(made, installed)
