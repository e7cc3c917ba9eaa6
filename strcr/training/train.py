"""`train(config)`: find the run that a config names, and do whatever it still lacks."""

import functools
from collections.abc import Callable
from pathlib import Path

from strcr.config import Config
from strcr.convert.loading import load_model
from strcr.data.folder import Data
from strcr.errors import StrcrError
from strcr.model.kinds import network_class
from strcr.own_code import code_of, label_of
from strcr.training.interrupts import explained_stop
from strcr.training.job import Job
from strcr.training.ranks import Ranks
from strcr.training.run import MANIFEST, Run
from strcr.training.start import with_start_settings
from strcr.training.workers import train_in_processes


@explained_stop()
def train(
    config: Config,
    out: str | Path | None = None,
    on_log: Callable[[Run], None] | None = None,
    title: str = "",
) -> Run:
    """Train, and score if there are test sets. A finished run is reused and an interrupted one resumes.

    The run's folder is `out`, or one under runs/ that is named after its identity. `on_log` is called with
    the run in training, which may be the warm start, after each line of its log. `title` names
    the progress bar. Under torchrun, every rank calls this.
    """
    load = functools.cache(load_model)
    config, ranks = _as_defined_now(with_start_settings(config, load)), Ranks.launched()
    hardware = ranks.connect(config.device, config.precision)
    folder = Path(out).expanduser().absolute() if out else None
    if folder:
        ranks.lead(lambda: _refuse_foreign(folder))
    job = Job(config, Data(config), folder, load=load)
    if config.processes > ranks.count == 1 and not job.run.finished:
        train_in_processes(config, job.run.folder, on_log, title)
    job.fit(hardware, ranks, on_log, title or job.kind)
    ranks.lead(job.score)
    return job.run


def _as_defined_now(config: Config) -> Config:
    """A constant or a helper that the user's code reads may have changed since the config was made."""
    if config.own_code and config.processes > 1:
        raise StrcrError(
            f"Other processes cannot run your own {' and '.join(config.own_code)}. "
            "Leave processes at 1, and run your script under torchrun."
        )
    labels = {
        setting: label_of(network_class(label) if setting == "network" else code_of(setting, label))
        for setting, label in config.own_code.items()
    }
    return config.replace(**labels)


def _refuse_foreign(folder: Path) -> None:
    if (folder / MANIFEST).exists():
        _ = Run(folder).manifest  # other tools write a run.json too, and results beside it
    elif folder.is_file() or any(not path.name.startswith(".") for path in folder.glob("*")):
        raise StrcrError(f"{folder} exists and is not a run. Choose a new or empty folder.")
