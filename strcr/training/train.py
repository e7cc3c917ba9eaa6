"""`train(config)`: find the run that a config names, and do whatever it still lacks."""

import contextlib
import dataclasses
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path

from strcr.config import Config
from strcr.data.batches import describe_skips
from strcr.data.folder import Data
from strcr.errors import StrcrError
from strcr.evaluation.recognizer import Recognizer
from strcr.evaluation.scoring import evaluate
from strcr.hardware import Hardware
from strcr.model.file import MODEL, load_model
from strcr.model.transfer import carry_over
from strcr.model.trba import TRBA
from strcr.storage import digest, locked, runs_folder
from strcr.training.failures import explained
from strcr.training.feed import batch_sizes, open_pools
from strcr.training.learner import Learner
from strcr.training.loop import Loop
from strcr.training.ranks import Ranks
from strcr.training.run import CHECKPOINT, MANIFEST, Run
from strcr.training.workers import train_apart

WARM_START = "warm start"

log = logging.getLogger(__name__)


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
    ranks = Ranks.launched()
    hardware = ranks.connect(config.device, config.precision)
    folder = Path(out).expanduser().absolute() if out else None
    if folder:
        ranks.lead(lambda: _refuse_foreign(folder))
    job = Job(config, Data(config), folder)
    if config.processes > ranks.count == 1 and not job.run.finished:
        train_apart(config, job.run.folder, on_log, title)
    job.fit(hardware, ranks, on_log, title or _kind(config))
    ranks.lead(job.score)
    return job.run


class Job:
    """A config with its data, and the run that they identify."""

    def __init__(self, config: Config, data: Data, folder: Path | None = None) -> None:
        self.config, self.data = config, data
        # A run of format 1 knows its large LMDBs by the hashes of the whole files.
        whole = bool(folder and (folder / MANIFEST).exists() and Run(folder).manifest["format"] == 1)
        self.fingerprints = data.training_fingerprints(config.consistency, whole)
        self.start: TRBA | None = None
        if config.start_from:
            model = load_model(config.start_from)
            self.fingerprints["start"] = _fingerprint(model)
            self.start = carry_over(model, config.architecture)
        # Defaults are left out, so that a setting added later does not rename the runs of today.
        defaults = dataclasses.asdict(Config())
        changed = {
            name: value for name, value in config.effective_settings().items() if value != defaults[name]
        }
        self.identity = digest([changed, self.fingerprints])
        self.run = Run(folder or runs_folder() / f"{_kind(config)}-{self.identity}")

    def fit(self, hardware: Hardware, ranks: Ranks, on_log: Callable[[Run], None] | None, title: str) -> Run:
        config, run = self.config, self.run
        if len(set(ranks.gather(self.identity))) > 1:
            raise StrcrError("The processes differ in their settings or data. Give every machine the same.")
        pools = [] if ranks.lead(lambda: run.finished) else open_pools(config, self.data)
        batch_sizes(config, pools, ranks)
        with locked(run.folder) if ranks.leads else contextlib.nullcontext():
            ranks.lead(lambda: run.claim(self.identity, config, self.fingerprints, hardware, ranks.count))
            if ranks.lead(lambda: run.finished):
                # Left by a kill just after the model was saved.
                ranks.lead(lambda: (run.folder / CHECKPOINT).unlink(missing_ok=True))
                return run
            for pool in pools:
                if pool.skipped and ranks.leads and title != WARM_START:
                    log.warning("Skipping %s crops: %s.", pool.role, describe_skips(pool.skipped))
            start = self.start
            if (warm := config.warm_start()) and not ranks.lead((run.folder / CHECKPOINT).exists):
                warmed = Job(warm, self.data).fit(hardware, ranks, on_log, WARM_START)
                start = ranks.lead(lambda: load_model(warmed.folder / MODEL))
            with explained(config, run, is_warm_start=title == WARM_START):
                loop = Loop(run, Learner(config, hardware, start, ranks), pools, self.data.validation)
                loop.train(f"{title} (simulated data)" if self.data.simulated else title, on_log)
        return run

    def score(self) -> None:
        if not (tests := self.data.tests):
            return
        config, run = self.config, self.run
        fingerprints = {name: test.fingerprint for name, test in tests.items()}
        with locked(run.folder):
            if run.tested_on != fingerprints:
                recognizer = Recognizer.load(run, config.device, config.precision)
                run.save_results(evaluate(recognizer, tests, config.protocol), fingerprints)
            _ = run.results  # read under the lock: a later call may score it on other test sets


def _kind(config: Config) -> str:
    return "consistency" if config.consistency else "supervised"


def _fingerprint(model: TRBA) -> str:
    hasher = hashlib.sha256(model.architecture.charset.encode())
    for weight in model.state_dict().values():
        hasher.update(weight.numpy().tobytes())
    return digest(hasher.hexdigest())


def _refuse_foreign(folder: Path) -> None:
    in_use = folder.is_file() or any(not path.name.startswith(".") for path in folder.glob("*"))
    if in_use and not (folder / MANIFEST).exists():
        raise StrcrError(f"{folder} exists and is not a run. Choose a new or empty folder.")
