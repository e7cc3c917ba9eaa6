"""A study's runs outside the notebook: on a GPU each, or as commands for a job array."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from strcr.config import Config
from strcr.data.folder import Data
from strcr.errors import StrcrError
from strcr.hardware import gpus
from strcr.presets import PRESETS, preset
from strcr.run_list import FROM_THE_START_MODEL
from strcr.storage import atomic_write, workspace
from strcr.training.interrupts import explained_stop
from strcr.training.job import Job
from strcr.training.workers import train_side_by_side
from strcr.workbench.notebook import Notebook
from strcr.workbench.studies.plan import Plan
from strcr.workbench.studies.variants import Arms


def commands(notebook: Notebook, arms: Arms, seeds: object = None) -> list[str]:
    """A shell command for each run of a study, warm starts first. They may run in any order, or at once."""
    return list(map(command, _runs(Plan(notebook, arms, seeds)).values()))


def command(config: Config) -> str:
    """One line that trains the run into this workspace, from any folder."""
    if config.own_code:
        own = " and ".join(f"{name}={label}" for name, label in config.own_code.items())
        raise StrcrError(f"A command cannot carry code, as in {own}. Train that arm in the notebook.")
    place = f"cd {shlex.quote(str(Path.cwd()))} && STRCR_HOME={shlex.quote(str(workspace()))}"
    line = f"{place} {shlex.join(['strcr', 'train', *_options(config)])}"
    if len(line.splitlines()) > 1:
        raise StrcrError(f"A job is one line, and a setting or a path here has a line break: {line!r}")
    return line


def _options(config: Config) -> list[str]:
    supplied = set(FROM_THE_START_MODEL if config.start_from else ())
    names = sorted(PRESETS.keys() - {"adapt"})  # what `adapt` stands for depends on its start model
    name = min(names, key=lambda name: len(_differing(PRESETS[name], config).keys() - supplied))
    given = {key: text for key, text in _differing(PRESETS[name], config).items() if key == "start_from"}
    while differing := _differing(preset(name, **given), config):  # a setting may change what others inherit
        if differing.keys() <= given.keys():
            raise StrcrError(f"{', '.join(differing)} cannot be given on a command line. Train it here.")
        given |= differing
    return ["--preset", name, *["--set"] * bool(given), *(f"{key}={text}" for key, text in given.items())]


def _differing(base: Config, config: Config) -> dict[str, str]:
    """The settings of `config` that `base` does not have, as `--set` takes them."""
    known = base.settings()
    return {name: _typed(value) for name, value in config.settings().items() if value != known[name]}


def _typed(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return "" if value is None else str(value)


def _runs(plan: Plan) -> dict[str, Config]:
    return plan.warm_starts | plan.arms


def require_finished(plan: Plan, jobs: Path) -> None:
    """`jobs` gets every command, so that its line numbers hold while an array is running."""
    runs = _runs(plan)
    lines = "".join(f"{command(config)}\n" for config in runs.values())
    jobs.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(jobs) as file:
        file.write(lines.encode())
    missing = {
        line: f"'{title}'" + " (begun)" * run.has_trained
        for line, (title, config) in enumerate(runs.items(), 1)
        if not (run := Job(config, Data(config)).run).finished
    }
    if missing:
        raise StrcrError(
            f"With train=false nothing is trained, and {len(missing)} of {len(runs)} runs have not finished: "
            f"{', '.join(missing.values())}. Run these lines of {jobs}, and then this again: "
            + ",".join(map(str, missing))
        )


@explained_stop()
def train_one_per_gpu(configs: Mapping[str, Config]) -> None:
    """With several GPUs, and no device or processes asked for, the arms train side by side."""
    devices = gpus()
    if len(devices) > 1:
        free = {
            title: config
            for title, config in configs.items()
            if config.device in ("auto", "cuda") and config.processes == 1
            if not Job(config, Data(config)).run.finished
        }
        # Seeds apart first: the arms of one seed wait for their shared warm start.
        seeds = [config.seed for config in free.values()]
        turns = {title: seeds[:place].count(seeds[place]) for place, title in enumerate(free)}
        train_side_by_side(sorted(free.items(), key=lambda item: turns[item[0]]), devices)
