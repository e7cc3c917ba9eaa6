"""A config with its data: which run they name, and the work that it still lacks."""

import contextlib
import dataclasses
import itertools
import logging
from collections.abc import Callable
from pathlib import Path

from strcr.config import READING_ONLY, SHIPPED, Config
from strcr.convert.loading import load_model
from strcr.data.batches import describe_skips
from strcr.data.folder import Data
from strcr.errors import StrcrError
from strcr.evaluation.recognizer import Recognizer
from strcr.evaluation.scoring import evaluate
from strcr.hardware import Hardware
from strcr.hints import Hints, compile_own_hints
from strcr.methods import START_MODEL
from strcr.model.file import MODEL, save_model
from strcr.model.network import Network
from strcr.model.transfer import carry_over
from strcr.run_names import find_run
from strcr.storage import atomic_write, digest, locked, runs_folder
from strcr.training.failures import explained
from strcr.training.feed import batch_sizes, open_pools, open_taught_pool
from strcr.training.interrupts import explained_stop
from strcr.training.learner import Learner
from strcr.training.loop import Loop
from strcr.training.probe import probe, same_code
from strcr.training.ranks import Ranks
from strcr.training.run import (
    CHECKPOINT,
    METRICS,
    RUN_FORMAT,
    SUMMARY,
    Run,
    library_versions,
)
from strcr.training.start import Loader, weights_fingerprint
from strcr.training.teacher import Teacher
from strcr.training.tensorboard_log import mirrored

log = logging.getLogger(__name__)


class Job:
    def __init__(
        self,
        config: Config,
        data: Data,
        folder: Path | None = None,
        is_warm_start: bool = False,
        load: Loader = load_model,
    ) -> None:
        self.config, self.data, self.is_warm_start = config, data, is_warm_start
        self._load = load
        self.kind = "consistency" if config.consistency else "supervised"
        # A bad hint should fail at once.
        compile_own_hints(Hints.of(config), config.charset, config.max_length)
        stored = Run(folder) if folder and Run(folder).has_trained else None
        # A run of format 1 knows its large LMDBs by the hashes of the whole files.
        whole = bool(stored and stored.manifest["format"] == 1)
        self.fingerprints = data.training_fingerprints(config.consistency, whole)
        self.start: Network | None = None
        if stored and _outlives_start(stored, config.start_from):
            self.fingerprints["start"] = stored.manifest["data"]["start"]
        elif config.start_from:
            model = load(config.start_from)
            self.fingerprints["start"] = weights_fingerprint(model)
            self.start = carry_over(model, config.architecture)
            new = "".join(c for c in config.charset if c not in model.architecture.charset)
            if new and not (is_warm_start or stored):
                log.warning("The start model has to learn %d new characters: %r", len(new), new[:100])
        if config.is_taught:
            self.fingerprints["teacher"] = self._teacher_fingerprint(stored)
        if config.lexicon:
            self.fingerprints["lexicon"] = digest(Hints.of(config).lexicon)
        # Defaults are left out, so that a setting added later does not rename the runs of today.
        defaults = Config().settings()
        changed = {
            name: value for name, value in config.effective_settings().items() if value != defaults[name]
        }
        self.identity, self.probe = digest([changed, self.fingerprints]), probe(config)
        self.run = Run(folder) if folder else self._in_workspace()

    def fit(self, hardware: Hardware, ranks: Ranks, on_log: Callable[[Run], None] | None, title: str) -> Run:
        config, run = self.config, self.run
        if len(set(ranks.gather(self.identity))) > 1:
            raise StrcrError("The processes differ in their settings or data. Give every machine the same.")
        pools = [] if ranks.lead(lambda: run.finished) else open_pools(config, self.data)
        batch_sizes(config, pools, ranks)  # to fail before the warm start, not after it
        with explained_stop(run), locked(run.folder) if ranks.leads else contextlib.nullcontext():
            ranks.lead(
                lambda: self._claim(f"{ranks.count} × {hardware}" if ranks.count > 1 else str(hardware))
            )
            if ranks.lead(self._reuse):
                return run
            for pool in pools:
                if pool.skipped and ranks.leads and not self.is_warm_start:
                    log.warning("Skipping %s crops: %s.", pool.role, describe_skips(pool.skipped))
            start, teacher, taught = self.start, _named_teacher(config), None
            is_new = not ranks.lead((run.folder / CHECKPOINT).exists)
            if (warm := config.warm_start()) and (is_new or teacher == START_MODEL):
                warm_job = Job(warm, self.data, is_warm_start=True, load=self._load)
                warmed = warm_job.fit(hardware, ranks, on_log, "warm start")
                start = ranks.lead(lambda: load_model(warmed))
                teacher = str(warmed.folder) if teacher == START_MODEL else teacher
            if teacher:
                taught = ranks.lead(lambda: Teacher(teacher, self._load).teach(config, self.data, hardware))
                pools.append(open_taught_pool(config, self.data, taught))
            with explained(config, run, self.is_warm_start):
                learner = Learner(config, hardware, start, ranks, taught.kept_share if taught else 1)
                loop = Loop(run, learner, pools, self.data.validation)
                if taught:
                    loop.count_teaching(taught.dropped, taught.seconds)
                if self.start and not self.is_warm_start:
                    loop.consider(self.start)
                with mirrored(run, on_log, config.tensorboard and ranks.leads) as on_each_log:
                    loop.train(f"{title} (simulated data)" if self.data.simulated else title, on_each_log)
        return run

    def score(self) -> None:
        config, run, tests = self.config, self.run, self.data.tests
        fingerprints = {name: test.fingerprint for name, test in tests.items()}
        with locked(run.folder):
            if not tests:
                run.remove_results()
            elif not run.is_scored_on(fingerprints):
                recognizer = Recognizer.load(run, config.device, config.precision)
                run.save_results(evaluate(recognizer, tests, config.protocol), fingerprints)
                _ = run.results  # read under the lock: a later call may score it on other test sets

    def _teacher_fingerprint(self, stored: Run | None) -> str:
        config, teacher = self.config, _named_teacher(self.config)
        if teacher == START_MODEL:  # the settings name the warm start, and these decide how it reads
            return digest([START_MODEL, *(getattr(config, name) for name in READING_ONLY)])
        assert teacher
        # A finished run outlives a teacher that was deleted, or that an upgrade has replaced.
        is_own = stored and stored.finished and _named_teacher(stored.config) == teacher
        if stored and is_own and (teacher in SHIPPED or not find_run(teacher).exists()):
            return str(stored.manifest["data"]["teacher"])
        return Teacher(teacher, self._load).fingerprint

    def _in_workspace(self) -> Run:
        """Runs of one identity are numbered by their code, so that undoing an edit finds the earlier one."""
        name = f"{self.kind}-{self.identity}"
        folders = (
            runs_folder() / (f"{name}-{number}" if number > 1 else name) for number in itertools.count(1)
        )
        runs = (Run(folder) for folder in folders)
        return Run(next(run.folder for run in runs if not run.has_trained or self._has_same_code(run)))

    def _has_same_code(self, run: Run) -> bool:
        return same_code(run.manifest.get("probe", []), self.probe)

    def _difference(self, run: Run) -> str | None:
        """How the training of `run` differs from this job's, if it does."""
        theirs, ours = run.config.effective_settings(), self.config.effective_settings()
        if changed := [n for n in ours if n not in READING_ONLY and theirs.get(n, ours[n]) != ours[n]]:
            return "it has " + ", ".join(f"{name}={run.config.shown(name)}" for name in changed[:3])
        if run.manifest["data"] != self.fingerprints:
            return "other data"
        # Before format 4 no probe was stored. Such a run is taken up only where its folder is named.
        if "probe" in run.manifest and not self._has_same_code(run):
            return "it was trained by code that computed something else"
        return None

    def _claim(self, hardware: str) -> None:
        """Make the folder this run's. The caller holds its lock."""
        run, settings = self.run, self.config.settings()
        if not run.has_trained:
            run.remove_results()
            manifest = {"format": RUN_FORMAT, "identity": self.identity, "settings": settings}
            inputs = {"data": self.fingerprints, "probe": self.probe, "simulated": self.data.simulated}
            run.write_manifest(manifest | inputs | {"hardware": hardware, "versions": library_versions()})
        elif difference := self._difference(run):
            raise StrcrError(f"{run.folder} holds a different run ({difference}). Use another folder.")
        elif self._reads_differently(run):
            settings = run.manifest["settings"] | {name: settings[name] for name in READING_ONLY}
            run.write_manifest(run.manifest | {"identity": self.identity, "settings": settings})

    def _reads_differently(self, run: Run) -> bool:
        return any(getattr(run.config, name) != getattr(self.config, name) for name in READING_ONLY)

    def _reuse(self) -> bool:
        """Whether the weights are there: in this run, or in one that differs only in how it reads."""
        run = self.run
        if not run.finished:
            others = (Run(path.parent) for path in runs_folder().glob(f"*/{MODEL}"))
            if not (other := next(filter(self._has_these_weights, others), None)):
                return False
            for name in (METRICS, SUMMARY, MODEL):
                with atomic_write(run.folder / name) as file:
                    file.write((other.folder / name).read_bytes())
        try:
            model = load_model(run)
        except StrcrError as error:
            raise StrcrError(f"{error} Restore it, or delete it to train this run again.") from None
        reading = {name: getattr(self.config, name) for name in READING_ONLY}
        if dataclasses.replace(model.architecture, **reading) != self.config.architecture:
            raise StrcrError(f"{run.folder / MODEL} is another run's model. Move it away to train this run.")
        if model.architecture != self.config.architecture:
            save_model(carry_over(model, self.config.architecture), run.folder / MODEL)
        (run.folder / CHECKPOINT).unlink(missing_ok=True)  # left by a kill just after the model was saved
        return True

    def _has_these_weights(self, run: Run) -> bool:
        try:
            is_alike = self._has_same_code(run) and self._reads_differently(run) and not self._difference(run)
            return bool(is_alike and run.metrics and run.summary and load_model(run))
        except StrcrError:  # a damaged run, or one of a later release, is not this one's concern
            return False


def _named_teacher(config: Config) -> str | None:
    """`START_MODEL` only where that is the warm start."""
    if not config.is_taught:
        return None
    if config.teacher != START_MODEL or config.warm_steps:
        return config.teacher
    if not config.start_from:
        raise StrcrError(
            "teacher=start, as in method=noisy_student, needs a trained model to start from. "
            "Set start_from or warm_steps, or name another teacher."
        )
    return config.start_from


def _outlives_start(run: Run, start_from: str | None) -> bool:
    """An upgrade may replace the shipped model, and the start of a finished run may be deleted."""
    if not start_from or start_from != run.config.start_from:
        return False
    return start_from in SHIPPED or (run.finished and not find_run(start_from).exists())
