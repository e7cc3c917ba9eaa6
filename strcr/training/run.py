"""The run folder: what a training leaves behind, and how it is read."""

import dataclasses
import json
import platform
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

from strcr.config import Config
from strcr.errors import StrcrError
from strcr.evaluation.scoring import Outcome, Results
from strcr.hardware import Hardware
from strcr.model.file import MODEL
from strcr.storage import atomic_write, check_format, runs_folder, write_json

RUN_FORMAT = 3  # earlier ones lack some settings, whose defaults apply
MANIFEST, METRICS, CHECKPOINT = "run.json", "metrics.jsonl", "checkpoint.pt"
SUMMARY, RESULTS, READINGS = "summary.json", "results.json", "readings.jsonl"
LIBRARIES = ("strcr", "torch", "numpy", "pillow", "lmdb", "opencv-python-headless")


@dataclass(frozen=True)
class Run:
    folder: Path

    def __fspath__(self) -> str:
        return str(self.folder)

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """Identity, settings, data fingerprints, versions and hardware."""
        return self._json(MANIFEST)

    @cached_property
    def config(self) -> Config:
        # With every setting given, the start model is not consulted: it may have changed or gone.
        return Config().replace(**dataclasses.asdict(Config()) | self.manifest["settings"])

    @property
    def simulated(self) -> bool:
        return self.config.data is None

    @property
    def finished(self) -> bool:
        return (self.folder / MODEL).exists()

    @property
    def summary(self) -> dict[str, Any]:
        """Of a finished run: the chosen step, seconds trained, crops used and crops skipped."""
        return self._json(SUMMARY)

    @property
    def metrics(self) -> list[dict[str, float]]:
        path = self.folder / METRICS
        whole_lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in whole_lines]

    @property
    def tested_on(self) -> dict[str, str] | None:
        """The fingerprints of the test sets in the results, if there are results."""
        return self._json(RESULTS)["data"] if (self.folder / RESULTS).exists() else None

    @cached_property
    def results(self) -> Results:
        if self.finished and not self.tested_on:
            raise StrcrError(f"{self.folder} has no scores: its data has no test set. See `strcr eval`.")
        protocol = self._json(RESULTS)["protocol"]
        lines = (self.folder / READINGS).read_bytes().splitlines()
        return Results(protocol, [Outcome(**json.loads(line)) for line in lines]).rescored()

    def claim(
        self, identity: str, config: Config, fingerprints: dict[str, str], hardware: Hardware, processes: int
    ) -> None:
        """Make the folder this run's, unless it is already. The caller holds its lock."""
        if (self.folder / MANIFEST).exists():
            if self.manifest["identity"] == identity:
                return
            # A run that failed before its first checkpoint, as for want of memory, has nothing to lose.
            if self.finished or (self.folder / CHECKPOINT).exists():
                raise StrcrError(
                    f"{self.folder} holds a different run ({self._difference(config)}). Use another folder."
                )
            vars(self).pop("manifest")
        manifest = {
            "format": RUN_FORMAT,
            "identity": identity,
            "settings": dataclasses.asdict(config),
            "data": fingerprints,
            "simulated": config.data is None,
            "hardware": f"{processes} × {hardware}" if processes > 1 else str(hardware),
            "versions": library_versions(),
        }
        write_json(self.folder / MANIFEST, manifest)

    def save_results(self, results: Results, fingerprints: dict[str, str]) -> None:
        (self.folder / RESULTS).unlink(missing_ok=True)  # never an old summary beside new readings
        with atomic_write(self.folder / READINGS) as file:
            results.write_readings(file)
        header = {"format": RUN_FORMAT, "simulated": self.simulated, "data": fingerprints}
        write_json(self.folder / RESULTS, header | results.as_json())

    def _difference(self, config: Config) -> str:
        theirs, ours = self.config.effective_settings(), config.effective_settings()
        changed = [name for name in ours if theirs.get(name, ours[name]) != ours[name]]
        return (
            "it has " + ", ".join(f"{name}={theirs[name]}" for name in changed[:3])
            if changed
            else "other data"
        )

    def _json(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        try:
            content: dict[str, Any] = json.loads(path.read_bytes())
            check_format(path, content["format"], RUN_FORMAT)
        except FileNotFoundError:
            raise StrcrError(
                f"{self.folder} has no {name}: it is not a run, or has not got that far."
            ) from None
        except (ValueError, KeyError):
            raise StrcrError(f"{path} is damaged, or was not written by strcr.") from None
        return content


def library_versions() -> dict[str, str]:
    installed = {name: package.version for name in LIBRARIES for package in metadata.distributions(name=name)}
    return {"python": platform.python_version(), **installed}


def scored_runs() -> list[Run]:
    """The workspace's runs that have results, newest first."""
    results = sorted(runs_folder().glob(f"*/{RESULTS}"), key=lambda path: -path.stat().st_mtime)
    return [Run(path.parent) for path in results]
