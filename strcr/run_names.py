"""A run by its name, wherever a run's folder or a model file can be given."""

import os
from pathlib import Path

from strcr.config import PPOCR_NAME, SHIPPED
from strcr.errors import StrcrError
from strcr.storage import located, runs_folder

MANIFEST, MODEL, NAME = "run.json", "model.safetensors", "name.txt"  # in a run's folder
BUILT_IN = (*SHIPPED, PPOCR_NAME)  # a file of such a name is ./pretrained


def run_folders() -> list[Path]:
    return sorted(path.parent for path in runs_folder().glob(f"*/{MANIFEST}"))


def given_name(folder: Path) -> str | None:
    try:
        return (folder / NAME).read_text(encoding="utf-8", errors="replace").strip() or None
    except OSError:
        return None


def folders_named(name: str) -> list[Path]:
    """The workspace's runs with that folder name or, failing that, with that given name."""
    folders = run_folders()
    return [at for at in folders if at.name == name] or [at for at in folders if given_name(at) == name]


def find_run(run: str | os.PathLike[str]) -> Path:
    """A path to a run or a file comes first. A folder of data that is named like a run does not."""
    path = located(run)
    if any(map(os.path.isfile, (path, path / MANIFEST, path / MODEL))):
        return path
    folders = folders_named(os.fspath(run))
    if len(folders) > 1:  # a run's folder was copied
        raise StrcrError(f"'{run}' names {' and '.join(at.name for at in folders)}. Rename one of them.")
    return folders[0] if folders else path


def find_model(model: str | os.PathLike[str]) -> str | Path:
    return str(model) if model in BUILT_IN else find_run(model)
