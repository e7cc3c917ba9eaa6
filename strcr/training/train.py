"""`train(config)`: find the run that a config names, and do whatever it still lacks."""

import dataclasses
import logging
from collections.abc import Callable
from pathlib import Path

from strcr.charset import Charset
from strcr.config import Config
from strcr.data.batches import Pool, describe_skips
from strcr.data.folder import Data
from strcr.errors import StrcrError
from strcr.evaluation.recognizer import Recognizer
from strcr.evaluation.scoring import evaluate
from strcr.hardware import Hardware
from strcr.model.file import MODEL, load_model
from strcr.storage import digest, locked, runs_folder
from strcr.training.learner import Diverged, Learner
from strcr.training.loop import Loop
from strcr.training.run import CHECKPOINT, MANIFEST, Run

WARM_START = "warm start"

log = logging.getLogger(__name__)


def train(
    config: Config,
    out: str | Path | None = None,
    on_log: Callable[[Run], None] | None = None,
    title: str = "",
) -> Run:
    """Train and score. A finished run is reused and an interrupted one resumes.

    The run's folder is `out`, or one under runs/ that is named after its identity. `on_log` is called with
    the run in training, which may be the warm start, after each line of its log. `title` names
    the progress bar.
    """
    folder = Path(out).expanduser().absolute() if out else None
    if folder:
        _refuse_foreign(folder)
    data = Data(config)
    run = _fit(config, data, folder, on_log, title or _kind(config))
    fingerprints = {name: test.fingerprint for name, test in data.tests.items()}
    with locked(run.folder):
        if run.tested_on != fingerprints:
            recognizer = Recognizer.load(run, config.device, config.precision)
            run.save_results(evaluate(recognizer, data.tests, config.protocol), fingerprints)
        _ = run.results  # read under the lock: a later call may score it on other test sets
    return run


def _fit(
    config: Config, data: Data, folder: Path | None, on_log: Callable[[Run], None] | None, title: str
) -> Run:
    hardware = Hardware.choose(config.device, config.precision)
    fingerprints = data.training_fingerprints(config.consistency)
    # Defaults are left out, so that a setting added later does not rename the runs of today.
    defaults = dataclasses.asdict(Config())
    changed = {name: value for name, value in config.effective_settings().items() if value != defaults[name]}
    identity = digest([changed, fingerprints])
    run = Run(folder or runs_folder() / f"{_kind(config)}-{identity}")
    pools = [] if run.finished else _pools(config, data)
    with locked(run.folder):
        run.claim(identity, config, fingerprints, hardware)
        if run.finished:
            (run.folder / CHECKPOINT).unlink(missing_ok=True)  # left by a kill just after the model was saved
            return run
        for pool in pools:
            if pool.skipped:
                log.warning("Skipping %s crops: %s.", pool.role, describe_skips(pool.skipped))
        start = None
        if (warm := config.warm_start()) and not (run.folder / CHECKPOINT).exists():
            start = load_model(_fit(warm, data, None, on_log, WARM_START).folder / MODEL)
        try:
            loop = Loop(run, Learner(config, hardware, start), pools, data.validation)
            loop.train(f"{title} (simulated data)" if data.simulated else title, on_log)
        except Diverged as error:
            kept = (
                f" The last good checkpoint is {run.folder / CHECKPOINT}."
                * (run.folder / CHECKPOINT).exists()
            )
            rate = "warm_learning_rate" if title == WARM_START else "learning_rate"
            raise StrcrError(f"{error} Try a lower {rate}.{kept}") from None
    return run


def _kind(config: Config) -> str:
    return "consistency" if config.consistency else "supervised"


def _pools(config: Config, data: Data) -> list[Pool]:
    pools = [Pool(data.labeled, "labeled", Charset(config.charset, config.max_length), config.seed)]
    if config.consistency:
        pools.append(Pool(data.unlabeled, "unlabeled", None, config.seed, config.unlabeled_share))
    return pools


def _refuse_foreign(folder: Path) -> None:
    in_use = folder.is_file() or any(not path.name.startswith(".") for path in folder.glob("*"))
    if in_use and not (folder / MANIFEST).exists():
        raise StrcrError(f"{folder} exists and is not a run. Choose a new or empty folder.")
