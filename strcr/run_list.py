"""The workspace's runs, each as a preset and the settings that differ from it. This imports no PyTorch."""

import dataclasses
import json
import shlex
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from strcr.config import Architecture, Config
from strcr.errors import StrcrError
from strcr.presets import PRESETS
from strcr.run_names import MANIFEST, given_name, run_folders
from strcr.storage import describe_bytes
from strcr.training.run import Run
from strcr.training.upkeep import is_running, open_run

INPUTS = ("start_from", "teacher", "lexicon", "fonts", "words", "backgrounds", "rendered_words")
FROM_THE_START_MODEL = (*(field.name for field in dataclasses.fields(Architecture)), "warm_steps")


class Entry(NamedTuple):
    folder: str
    name: str | None
    started: str
    bytes: int
    state: str = "unreadable"
    method: str | None = None
    data: str | None = None  # none if it is simulated
    accuracy: float | None = None
    seconds: float | None = None
    preset: str | None = None
    settings: Mapping[str, object] = {}

    def in_words(self) -> dict[str, str]:
        """The cells of its row."""
        settings = (shlex.quote(f"{name}={as_typed(value)}") for name, value in self.settings.items())
        return {
            "run": Path(self.folder).name,
            "name": self.name or "",
            "state": self.state,
            "method": self.method or "",
            "data": self.data or ("simulated" if self.method else ""),
            "accuracy": "" if self.accuracy is None else f"{self.accuracy:.1f}%",
            "time": "" if self.seconds is None else _duration(self.seconds),
            "size": describe_bytes(self.bytes),
            "settings": " ".join([self.preset or "", *settings]),
        }


def method_of(config: Config) -> str:
    return config.method or "consistency"


def as_typed(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool | None) else str(value)


def list_runs() -> list[Entry]:
    """Oldest first. One that cannot be read is listed as such, and does not hide the rest."""
    configs: dict[Path, Config] = {}
    for folder in run_folders():
        with suppress(StrcrError, OSError, TypeError):
            configs[folder] = open_run(folder).config
    entries = []
    for folder in run_folders():
        with suppress(FileNotFoundError):  # it was removed meanwhile
            entries.append(_entry(Run(folder), configs))
    return sorted(entries, key=lambda entry: entry.started)


def _entry(run: Run, configs: Mapping[Path, Config]) -> Entry:
    started = datetime.fromtimestamp((run.folder / MANIFEST).stat().st_mtime).astimezone().isoformat()
    entry = Entry(str(run.folder), given_name(run.folder), started, _bytes_in(run.folder))
    if not (config := configs.get(run.folder)):
        return entry
    preset, settings = _nearest_preset(config, [each for each in configs.values() if each is not config])
    last: dict[str, float] = next(map(json.loads, run.intact_log()[-1:]), {})
    entry = entry._replace(
        method=method_of(config),
        data=config.data,
        seconds=last.get("seconds"),
        preset=preset,
        settings=settings,
    )
    if not run.finished:
        state = "running" if is_running(run) else "stopped"
        return entry._replace(state=f"{state} at {last.get('step', 0)}/{config.steps}")
    try:
        return entry._replace(state="finished", accuracy=run.accuracy)
    except (StrcrError, KeyError, TypeError):
        return entry._replace(state="damaged scores")


def _nearest_preset(config: Config, others: list[Config]) -> tuple[str, dict[str, object]]:
    """What a start model supplies is left out, unless runs from that model differ in it."""
    supplied = FROM_THE_START_MODEL if config.start_from else ()
    names = [*config.effective_settings(), *INPUTS, *["simulated_words"] * (config.data is None)]
    names = [name for name in names if name not in supplied and (config.consistency or name != "teacher")]
    candidates = {name: preset.replace(method=config.method) for name, preset in PRESETS.items()}
    if not config.consistency:
        candidates |= {
            f"{name}'s warm start": warm for name in PRESETS if (warm := PRESETS[name].warm_start())
        }
    differing = {
        preset: [name for name in names if getattr(config, name) != getattr(base, name)]
        for preset, base in candidates.items()
    }
    nearest = min(differing, key=lambda preset: len(differing[preset]))
    siblings = [other for other in others if other.start_from == config.start_from]
    varied = [
        name for name in supplied if any(getattr(each, name) != getattr(config, name) for each in siblings)
    ]
    return nearest, {name: config.shown(name) for name in (*differing[nearest], *varied)}


def _bytes_in(folder: Path) -> int:
    size = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # a running run replaces its files
            size += 0 if path.is_dir() else path.lstat().st_size
    return size


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
