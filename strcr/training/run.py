"""The run folder: what a training leaves behind, and how it is read."""

import json
import platform
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from strcr.config import Config
from strcr.data.file_hashes import hash_file
from strcr.errors import StrcrError
from strcr.run_names import MANIFEST as MANIFEST
from strcr.run_names import MODEL, given_name
from strcr.storage import atomic_write, check_format, runs_folder, write_json

if TYPE_CHECKING:
    from strcr.evaluation.scoring import Results

RUN_FORMAT = 5  # earlier ones lack some settings, whose defaults apply, and before 4 the probe of the code
METRICS, CHECKPOINT = "metrics.jsonl", "checkpoint.pt"
SUMMARY, RESULTS, READINGS = "summary.json", "results.json", "readings.jsonl"
START_READINGS, EXPORT, TENSORBOARD = "start_readings.json", "model.onnx", "tensorboard"
LIBRARIES = ("strcr", "torch", "numpy", "pillow", "lmdb", "opencv-python-headless")


@dataclass(frozen=True)
class Run:
    folder: Path

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def name(self) -> str:
        """The one that `strcr runs name` gave it, or else its folder's."""
        return given_name(self.folder) or self.folder.name

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """Identity, settings, data fingerprints, the probe of the code, versions and hardware."""
        return self._json(MANIFEST)

    @cached_property
    def config(self) -> Config:
        # With every setting given, the start model has none to supply: it may have changed or gone.
        return Config().replace(**Config().settings() | self.manifest["settings"])

    @property
    def simulated(self) -> bool:
        return self.config.data is None

    @property
    def finished(self) -> bool:
        return (self.folder / MODEL).exists()

    @property
    def summary(self) -> dict[str, Any]:
        """Of a finished run: the chosen step, seconds trained, crops used and crops skipped."""
        if self.finished and not (self.folder / SUMMARY).exists():
            raise StrcrError(
                f"{self.folder / SUMMARY} is missing, so the run's chosen step and counts are lost. Its "
                f"model and scores are not. To have them again, delete {MODEL} and train again."
            )
        return self._json(SUMMARY)

    @property
    def metrics(self) -> list[dict[str, float]]:
        is_finished = self.finished  # asked first, since it may finish while the log is read
        lines = [json.loads(line) for line in self.intact_log()]
        if is_finished and not (lines and lines[-1]["step"] == self.config.steps):
            raise StrcrError(
                f"{self.folder / METRICS} is missing or damaged, so the run's curves are lost. Its model and "
                f"scores are not. To have the curves again, delete {MODEL} and train again."
            )
        return lines

    def intact_log(self) -> list[bytes]:
        """The lines of the log, up to one that is damaged or still being written."""
        lines = []
        with suppress(FileNotFoundError, ValueError), (self.folder / METRICS).open("rb") as file:
            for line in file:
                if line.endswith(b"\n") and json.loads(line):
                    lines.append(line)
        return lines

    @property
    def tested_on(self) -> dict[str, str] | None:
        """The fingerprints of the test sets in the results, if there are results of this very model."""
        if not (self.finished and (self.folder / RESULTS).exists()):
            return None
        header, model = self._json(RESULTS), hash_file(self.folder / MODEL)
        return header["data"] if header.get("model", model) == model else None  # not stored before format 4

    @cached_property
    def results(self) -> "Results":
        from strcr.evaluation.scoring import (
            Results,
            parse_outcomes,
        )  # with PyTorch, which listing runs avoids

        if not self.tested_on:
            raise StrcrError(
                f"{self.folder} has no scores: it has not finished, its model was replaced, or its data has "
                "no test set. See `strcr eval`."
            )
        header, path = self._json(RESULTS), self.folder / READINGS
        with suppress(FileNotFoundError, ValueError, TypeError):
            outcomes = parse_outcomes(path.read_bytes())
            if len(outcomes) == sum(score["n"] for score in header["sets"].values()):
                return Results(header["protocol"], outcomes).rescored()
        raise StrcrError(f"{path} is missing or damaged. Train this run again, which will only score it.")

    @property
    def accuracy(self) -> float | None:
        """Pooled over the test sets, as it was stored. Unlike `results`, this opens no reading."""
        return float(self._json(RESULTS)["pooled"]["accuracy"]) if self.tested_on else None

    def is_scored_on(self, fingerprints: dict[str, str]) -> bool:
        """Whether its results are whole, by today's rules, and of its model on those test sets."""
        try:
            is_current = self.tested_on == fingerprints and self._json(RESULTS)["format"] == RUN_FORMAT
            return is_current and bool(self.results)
        except StrcrError:
            return False

    @property
    def has_trained(self) -> bool:
        """A run that failed before its first checkpoint, as for want of memory, has nothing to lose."""
        return (self.folder / MANIFEST).exists() and (self.finished or (self.folder / CHECKPOINT).exists())

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        write_json(self.folder / MANIFEST, manifest)
        vars(self).update(manifest=manifest)
        vars(self).pop("config", None)

    def remove_results(self) -> None:
        for name in (RESULTS, READINGS):
            (self.folder / name).unlink(missing_ok=True)

    def save_results(self, results: "Results", fingerprints: dict[str, str]) -> None:
        self.remove_results()  # never an old summary beside new readings
        with atomic_write(self.folder / READINGS) as file:
            results.write_readings(file)
        scored = {"model": hash_file(self.folder / MODEL), "data": fingerprints, "simulated": self.simulated}
        write_json(self.folder / RESULTS, {"format": RUN_FORMAT} | scored | results.as_json())

    def _json(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        try:
            content: dict[str, Any] = json.loads(path.read_bytes())
            check_format(path, content["format"], RUN_FORMAT)
        except FileNotFoundError:
            raise StrcrError(
                f"{self.folder} has no {name}: it is not a run, or has not got that far."
            ) from None
        except (ValueError, KeyError, TypeError):
            raise StrcrError(f"{path} is damaged, or was not written by strcr.") from None
        return content


def library_versions() -> dict[str, str]:
    installed = {name: package.version for name in LIBRARIES for package in metadata.distributions(name=name)}
    return {"python": platform.python_version(), **installed}


def scored_runs() -> list[Run]:
    """The workspace's runs that have results, newest first."""
    results = sorted(runs_folder().glob(f"*/{RESULTS}"), key=lambda path: -path.stat().st_mtime)
    return [Run(path.parent) for path in results]
