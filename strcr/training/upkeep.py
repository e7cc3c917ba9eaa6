"""Naming and removing runs."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from strcr.convert.reader_copy import READER
from strcr.errors import StrcrError
from strcr.methods import START_MODEL
from strcr.run_names import BUILT_IN, MANIFEST, MODEL, NAME, find_model, find_run, folders_named, run_folders
from strcr.storage import LOCK, atomic_write, locked, runs_folder
from strcr.training import run as files
from strcr.training.run import Run

# In the order of removal: what is left after a kill is an unfinished run, which can be removed again.
OWN_FILES = (
    *(MODEL, files.CHECKPOINT, files.RESULTS, files.READINGS, files.START_READINGS, files.SUMMARY),
    *(files.METRICS, files.EXPORT, READER, files.TENSORBOARD, ".*.partial", ".DS_Store", NAME, MANIFEST),
)
# A dot only before a digit, as in lr0.1, so that no name looks like a file's.
_NAME = re.compile(r"\w[\w-]*(\.\d[\w-]*)*")
LONGEST_NAME = 60


def open_run(run: str | os.PathLike[str]) -> Run:
    """By its name or folder. Anything that strcr did not write as a run is refused."""
    found = Run(find_run(run).absolute())
    if not os.fspath(run) or not (found.folder / MANIFEST).is_file():
        raise StrcrError(f"'{os.fspath(run)}' is not the name or folder of a run. `strcr runs` lists them.")
    if not {"identity", "settings"} <= found.manifest.keys():
        raise StrcrError(f"{found.folder / MANIFEST} is damaged, or was not written by strcr.")
    return found


def open_for_removal(run: str) -> Run:
    """Elsewhere a path comes before a name. Here the wrong choice could not be undone."""
    found = open_run(run)
    if others := [at for at in folders_named(run) if not at.samefile(found.folder)]:
        raise StrcrError(f"'{run}' names both {found.folder} and {others[0]}. Give one of these paths.")
    return found


def is_running(run: Run) -> bool:
    """Whether a process is training or scoring it."""
    try:
        with filelock.FileLock(run.folder / LOCK, timeout=0):
            return False
    except OSError as error:  # other than by a timeout, in a folder that is not ours to write in
        return isinstance(error, filelock.Timeout)


def name_run(run: Run, name: str) -> None:
    """The folder stays where it is, so training finds the run as before. An empty name removes the name."""
    if not (folder := next((at for at in run_folders() if at.samefile(run.folder)), None)):
        raise StrcrError(f"Only runs in {runs_folder()} have names. Give {run.folder} by its path.")
    if not name:
        (folder / NAME).unlink(missing_ok=True)
        return
    if not _NAME.fullmatch(name) or len(name) > LONGEST_NAME:
        raise StrcrError(f"A name is up to {LONGEST_NAME} letters, digits, _ and -, and {name!r} is not.")
    if name in (*BUILT_IN, START_MODEL):
        raise StrcrError(f"'{name}' already stands for a model. Choose another name.")
    with locked(runs_folder()):
        if others := [at for at in folders_named(name) if at != folder]:
            raise StrcrError(f"'{name}' already names {others[0].name}. Choose another, or rename that run.")
        with atomic_write(folder / NAME) as file:
            file.write(f"{name}\n".encode())


def remove_runs(runs: Sequence[Run]) -> None:
    """All of them or, if one cannot go, none."""
    by_place = {run.folder.resolve(): run for run in runs}
    with ExitStack() as locks:
        for run in runs:
            if run.folder.is_symlink():
                raise StrcrError(f"{run.folder} is a link. Delete the link, or give the folder it leads to.")
        for run in by_place.values():
            locks.enter_context(_idle(run))
            if strangers := sorted(set(run.folder.iterdir()) - {*_own_files(run), run.folder / LOCK}):
                raise StrcrError(f"{strangers[0]} is not part of the run. Move it out, and try again.")
        for dependent, model in _models_in_use():
            needed = by_place.get(model) or by_place.get(model.parent)
            if needed and dependent.folder.resolve() not in by_place:
                raise StrcrError(
                    f"{dependent.name} has not finished, and cannot go on without {needed.name}. "
                    "Finish it, or remove both."
                )
        for path in [path for run in by_place.values() for path in _own_files(run)]:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
    for folder in by_place:
        # A process that was waiting to train this run has the folder now, and keeps it.
        with suppress(OSError), filelock.FileLock(folder / LOCK, timeout=0):
            (folder / LOCK).unlink()
            folder.rmdir()


def _own_files(run: Run) -> list[Path]:
    return [path for pattern in OWN_FILES for path in run.folder.glob(pattern)]


@contextmanager
def _idle(run: Run) -> Iterator[None]:
    try:
        held = filelock.FileLock(run.folder / LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise StrcrError(f"{run.name} is running. Stop it first.") from None
    with held:
        yield


def _models_in_use() -> list[tuple[Run, Path]]:
    """Each unfinished run, with the start model and the teacher that it loads when it resumes."""
    used = []
    for run in map(Run, run_folders()):
        with suppress(StrcrError, KeyError):  # a damaged run will not resume
            # One that failed before its first checkpoint has nothing to lose, and may never finish.
            if not run.finished and (run.has_trained or is_running(run)):
                models = map(find_model, filter(None, (run.config.start_from, run.config.teacher)))
                used += [(run, model.resolve()) for model in models if isinstance(model, Path)]
    return used
