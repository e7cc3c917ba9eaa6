"""The steps of the own_data notebook that make files: photos to crops, and a run to an ONNX model."""

import json
import logging
import shlex
from pathlib import Path

import pandas as pd

from strcr.convert.export import export_onnx
from strcr.convert.loading import load_model
from strcr.data.harvest import Harvest, harvest, list_photos
from strcr.errors import StrcrError
from strcr.labelling import with_answers
from strcr.storage import digest, located, locked, place_name, runs_folder, write_json
from strcr.training.run import EXPORT, Run
from strcr.workbench.parameters import parameter

HARVESTED, FORMAT = ".harvested.json", 1

log = logging.getLogger(__name__)


def own_crops(data: str | Path | None, photos: str | Path | None, lines: bool = False) -> str | Path | None:
    """`data` or the words of `photos`, with the answers of the labelling loop so far."""
    if data and photos:
        raise StrcrError(
            "Give photos or data, not both. For a data folder, run: strcr harvest PHOTOS DATA/unlabeled"
        )
    crops = _harvested(str(photos), parameter("lines", lines, bool)) if photos else data
    return with_answers(crops) if crops else None


def photos_table(photos: str | Path) -> pd.DataFrame:
    """What `own_crops` made of the photos, with those that it could not read."""
    rows = json.loads((_harvest_folder(str(photos)) / HARVESTED).read_bytes())["outcomes"]
    return pd.DataFrame(rows, columns=["outcome", "photos", "examples"])


def _harvested(photos: str, lines: bool) -> Path:
    """Harvests again only if the photos have changed."""
    found, folder = list_photos(photos), _harvest_folder(photos)
    files = [file.absolute() for file in found.files if file.exists()]
    state = digest([FORMAT, lines, [(str(at), at.stat().st_size, at.stat().st_mtime_ns) for at in files]])
    dest, record = folder / "unlabeled", folder / HARVESTED
    with locked(folder / ".harvesting"):  # linking takes the folder's own lock
        if not (dest.exists() and record.exists() and json.loads(record.read_bytes())["state"] == state):
            result = harvest(photos, dest, overwrite=True, lines=lines)
            write_json(record, {"state": state, "outcomes": _outcomes(result)})
    for note in found.link_sets_beside(dest):
        log.warning("%s", note)
    return folder


def _harvest_folder(photos: str) -> Path:
    """The same while photos come and go, since the answers are found by its name."""
    return runs_folder() / f"harvest-{place_name(located(photos))}"


def _outcomes(result: Harvest) -> list[tuple[str, int, str]]:
    groups = {
        "with text": [file.name for file, count in result.words.items() if count],
        "no text found": [file.name for file, count in result.words.items() if not count],
        "unreadable": [f"{file.name} ({error.reason})" for file, error in result.unreadable.items()],
    }
    return [(outcome, len(names), ", ".join(names[:3])) for outcome, names in groups.items()]


def export_run(run: Run) -> Path:
    """Beside the run's own model, so that it never replaces the export of another."""
    with locked(run.folder):
        export_onnx(load_model(run), path := run.folder / EXPORT, overwrite=True)
    return path


def ways_to_read(run: Run, export: Path) -> list[str]:
    """Commands and code with the real paths, which work from any folder."""
    return [
        shlex.join(["strcr", "read", "--model", str(run.folder), "my_crops"]),
        shlex.join(["strcr", "read", "--model", str(export), "my_crops"]),
        f"strcr.load({str(run.folder)!r}).read(images)",
        shlex.join(["strcr", "runs", "name", run.folder.name, "mine"]),
    ]
