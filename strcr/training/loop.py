"""The training loop: steps, the log, validation and checkpoints. Of several ranks, the leader writes."""

import contextlib
import dataclasses
import json
import logging
import math
import pickle
import time
import zipfile
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from strcr.data.batches import Pool
from strcr.data.crops import CropSet
from strcr.data.leaks import left_out
from strcr.errors import StrcrError
from strcr.model.file import MODEL, save_model
from strcr.model.network import Network
from strcr.progress import progress_bar
from strcr.storage import atomic_write, check_format, write_json
from strcr.training.feed import TAUGHT, feed
from strcr.training.interrupts import held_interrupts
from strcr.training.learner import Diverged, Learner
from strcr.training.optimizers import learning_rate
from strcr.training.run import CHECKPOINT, METRICS, RUN_FORMAT, SUMMARY, Run
from strcr.training.validation import score_pseudo_labels, score_validation

LOG_LINES = 200  # whatever the length of the run, so that logs and plots stay small
RUN_AHEAD = 50  # steps that the host may queue before it looks at their losses

log = logging.getLogger(__name__)


@dataclass
class Position:
    """How far a run has come. With the learner's state, it is the checkpoint."""

    step: int = 0
    seconds: float = 0.0
    log_bytes: int = 0
    unlogged: list[dict[str, float]] = field(default_factory=list)
    skipped: dict[str, dict[str, int]] = field(default_factory=dict)
    best_accuracy: float | None = None
    best_step: int | None = None
    best_weights: dict[str, Tensor] | None = None


class Loop:
    def __init__(self, run: Run, learner: Learner, pools: list[Pool], validation: CropSet | None) -> None:
        self.run, self.learner, self.pools, self.validation = run, learner, pools, validation
        self.config, self.ranks = learner.config, learner.ranks
        self.at = Position(skipped={pool.role: dict(pool.skipped) for pool in pools} | left_out(validation))
        self._queued: list[dict[str, Tensor]] = []
        self._skipped: Counter[tuple[str, str]] = Counter()
        if checkpoint := self.ranks.lead(self._read_checkpoint):
            learner.load_state_dict(checkpoint["learner"])
            self.at = Position(**checkpoint["position"])
        if self.ranks.leads:
            self._rewind_log()

    def consider(self, start: Network) -> None:
        """Make the start model a candidate, as step 0, so that adapting never validates worse than it."""
        if not self.at.step:
            start.hints = self.learner.online.hints
            self._validate(start)

    def count_teaching(self, dropped: Mapping[str, int], seconds: float) -> None:
        """The unlabeled crops whose readings by a fixed teacher were not kept, and the time of reading."""
        self.at.skipped["unlabeled"] = dict(dropped)
        if not self.at.step:
            self.at.seconds = seconds

    def train(self, title: str, on_log: Callable[[Run], None] | None) -> None:
        config, at, ranks = self.config, self.at, self.ranks
        with (
            held_interrupts() as interrupts,
            contextlib.closing(feed(config, self.pools, at.step, self.learner.hardware, ranks)) as stream,
            progress_bar(title, config.steps, "step", at.step) as bar,
        ):
            saved, stop = time.monotonic(), False
            while at.step < config.steps and not stop:
                began, batches = time.monotonic(), next(stream)
                unlabeled = batches.get("unlabeled", batches.get(TAUGHT))
                self._queued.append(self.learner.step(at.step, batches.get("labeled"), unlabeled))
                at.step += 1
                for role, batch in batches.items():
                    self._skipped.update({(role, reason): n for reason, n in batch.skipped.items()})
                validates = self.validation is not None and self._is_due(config.validations)
                logs = validates or self._is_due(LOG_LINES)
                if logs or len(self._queued) >= RUN_AHEAD:
                    self._collect()
                scores = self._validate(self.learner.result()) if validates else {}
                at.seconds += time.monotonic() - began
                if logs:
                    bar.set_postfix_str(f"loss {self._log(scores)['loss']:.3f}", refresh=False)
                    if on_log and ranks.leads:
                        on_log(self.run)
                bar.update()
                stop, save = ranks.any(
                    bool(interrupts), time.monotonic() - saved >= config.checkpoint_seconds
                )
                if save:
                    self._save_checkpoint()
                    saved = time.monotonic()
            self._save_checkpoint()
        if at.step < config.steps:
            raise KeyboardInterrupt  # another rank was told to stop
        ranks.lead(self._finish)

    def _is_due(self, times: int) -> bool:
        """True at `times` evenly spaced steps, the last step among them."""
        return self.at.step * times // self.config.steps > (self.at.step - 1) * times // self.config.steps

    def _collect(self) -> None:
        """Wait for the queued steps, and take in every rank's diagnostics."""
        if not self._queued:
            return
        at, names = self.at, list(self._queued[0])
        values = torch.stack([term for terms in self._queued for term in terms.values()])
        self.ranks.average([values])
        for step, row in enumerate(values.view(-1, len(names)).tolist(), at.step - len(self._queued)):
            if not all(map(math.isfinite, row)):
                raise Diverged(f"The loss or its gradient is not finite at step {step + 1}.")
            rate = learning_rate(self.config, step)
            at.unlogged.append(dict(zip(names, row, strict=True), learning_rate=rate))
        for (role, reason), count in sum(self.ranks.gather(self._skipped), Counter[Any]()).items():
            at.skipped[role][reason] = at.skipped[role].get(reason, 0) + count
        self._queued, self._skipped = [], Counter()

    def _validate(self, model: Network) -> dict[str, float]:
        if self.validation is None or not self.ranks.leads:
            return {}
        at, learner = self.at, self.learner
        scores = score_validation(model, self.validation, self.config, learner.hardware)
        if scores["validation_accuracy"] >= (at.best_accuracy or 0):
            at.best_accuracy, at.best_step = scores["validation_accuracy"], at.step
            weights = model.state_dict()
            at.best_weights = {name: weight.to("cpu", copy=True) for name, weight in weights.items()}
        if learner.target and not learner.target.IS_GUIDED and at.step:  # a guided one keeps other readings
            scores |= score_pseudo_labels(
                learner.target.model, self.validation, self.config, learner.hardware
            )
        return scores

    def _log(self, scores: dict[str, float]) -> dict[str, float]:
        at = self.at
        means = {name: fmean(terms[name] for terms in at.unlogged) for name in at.unlogged[0]}
        line = {"step": at.step, "seconds": round(at.seconds, 2), **means, **scores}
        if self.ranks.leads:
            with (self.run.folder / METRICS).open("ab") as file:
                at.log_bytes += file.write(json.dumps(line).encode() + b"\n")
        at.unlogged.clear()
        return line

    def _rewind_log(self) -> None:
        """To the checkpoint's last line, since later ones are about to be written again."""
        lines = [line for line in self.run.intact_log() if json.loads(line)["step"] <= self.at.step]
        if (size := sum(map(len, lines))) < self.at.log_bytes:
            log.warning(
                "%s is damaged: its curves will have a gap before step %d.", METRICS, self.at.step + 1
            )
        with atomic_write(self.run.folder / METRICS) as file:
            file.writelines(lines)
        self.at.log_bytes = size

    def _read_checkpoint(self) -> dict[str, Any] | None:
        if not (path := self.run.folder / CHECKPOINT).exists():
            return None
        try:
            with zipfile.ZipFile(path) as archive:  # it holds checksums, at which torch does not look
                if archive.testzip():
                    raise zipfile.BadZipFile
            checkpoint: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, pickle.UnpicklingError):
            raise StrcrError(f"{path} is damaged. Delete it to train this run from the start.") from None
        check_format(path, checkpoint["format"], RUN_FORMAT)
        return checkpoint

    def _save_checkpoint(self) -> None:
        self._collect()
        self.ranks.lead(self._write_checkpoint)

    def _write_checkpoint(self) -> None:
        position = {entry.name: getattr(self.at, entry.name) for entry in dataclasses.fields(self.at)}
        checkpoint = {"format": RUN_FORMAT, "learner": self.learner.state_dict(), "position": position}
        with atomic_write(self.run.folder / CHECKPOINT) as file:
            torch.save(checkpoint, file)

    def _finish(self) -> None:
        at, folder, model = self.at, self.run.folder, self.learner.result()
        if at.best_weights:
            model.load_state_dict(at.best_weights)
        summary = {
            "format": RUN_FORMAT,
            "chosen_step": at.step if at.best_step is None else at.best_step,
            "validation_accuracy": at.best_accuracy,
            "seconds": round(at.seconds, 1),
            "crops": {pool.role: pool.count for pool in self.pools},
            "skipped": at.skipped,
        }
        write_json(folder / SUMMARY, summary)
        save_model(model, folder / MODEL)  # its presence marks the run as finished
        (folder / CHECKPOINT).unlink()
