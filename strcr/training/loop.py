"""The training loop: steps, the log, validation and checkpoints."""

import contextlib
import dataclasses
import json
import pickle
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean

import torch
from torch import Tensor

from strcr.data.batches import Pool
from strcr.data.crops import CropSet
from strcr.errors import StrcrError
from strcr.evaluation.recognizer import Recognizer
from strcr.evaluation.scoring import Results, evaluate
from strcr.model.file import MODEL, save_model
from strcr.model.trba import TRBA
from strcr.progress import progress_bar
from strcr.storage import atomic_write, check_format, write_json
from strcr.training.interrupts import held_interrupts
from strcr.training.learner import Learner
from strcr.training.run import CHECKPOINT, METRICS, RUN_FORMAT, SUMMARY, Run

LOG_LINES = 200  # whatever the length of the run, so that logs and plots stay small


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
        self.config = learner.config
        self.at = Position(skipped={pool.role: dict(pool.skipped) for pool in pools})
        if (path := run.folder / CHECKPOINT).exists():
            try:
                checkpoint = torch.load(path, map_location="cpu", weights_only=True)
            except (OSError, EOFError, RuntimeError, pickle.UnpicklingError):
                raise StrcrError(f"{path} is damaged. Delete it to train this run from the start.") from None
            check_format(path, checkpoint["format"], RUN_FORMAT)
            learner.load_state_dict(checkpoint["learner"])
            self.at = Position(**checkpoint["position"])
        with (run.folder / METRICS).open("ab") as log:
            log.truncate(self.at.log_bytes)  # later lines are about to be written again

    def train(self, title: str, on_log: Callable[[Run], None] | None) -> None:
        config, at = self.config, self.at
        sizes = {"labeled": config.labeled_batch, "unlabeled": config.unlabeled_batch}
        # Labeled batches go on from where the warm start left off.
        warmed = config.warm_steps * config.warm_batch // config.labeled_batch
        firsts = {"labeled": warmed + at.step, "unlabeled": at.step}
        with contextlib.ExitStack() as stack:
            interrupts = stack.enter_context(held_interrupts())
            streams = {
                pool.role: stack.enter_context(
                    contextlib.closing(pool.batches(sizes[pool.role], firsts[pool.role]))
                )
                for pool in self.pools
            }
            bar = stack.enter_context(progress_bar(title, config.steps, "step", at.step))
            saved = time.monotonic()
            while at.step < config.steps and not interrupts:
                began = time.monotonic()
                batches = {role: next(stream) for role, stream in streams.items()}
                at.unlogged.append(self.learner.step(at.step, batches["labeled"], batches.get("unlabeled")))
                at.step += 1
                for role, batch in batches.items():
                    at.skipped[role] = dict(Counter(at.skipped[role]) + batch.skipped)
                scores = self._validate() if self._is_due(config.validations) else {}
                at.seconds += time.monotonic() - began
                if scores or self._is_due(LOG_LINES):
                    bar.set_postfix_str(f"loss {self._log(scores)['loss']:.3f}", refresh=False)
                    if on_log:
                        on_log(self.run)
                bar.update()
                if time.monotonic() - saved >= config.checkpoint_seconds:
                    self._save_checkpoint()
                    saved = time.monotonic()
            self._save_checkpoint()
        self._finish()

    def _is_due(self, times: int) -> bool:
        """True at `times` evenly spaced steps, the last step among them."""
        return self.at.step * times // self.config.steps > (self.at.step - 1) * times // self.config.steps

    def _validate(self) -> dict[str, float]:
        if self.validation is None:
            return {}
        pooled = self._read_validation(self.learner.online).pooled
        scores = {
            "validation_accuracy": pooled.accuracy.value,
            "validation_one_minus_ned": pooled.one_minus_ned.value,
        }
        if pooled.accuracy.value >= (self.at.best_accuracy or 0):
            self.at.best_accuracy, self.at.best_step = pooled.accuracy.value, self.at.step
            weights = self.learner.online.state_dict()
            self.at.best_weights = {name: weight.to("cpu", copy=True) for name, weight in weights.items()}
        if self.learner.target:
            outcomes = self._read_validation(self.learner.target.model).outcomes
            kept = [
                outcome.correct
                for outcome in outcomes
                if outcome.confidence >= self.config.threshold
                and 0 < len(outcome.text) <= self.config.max_length
            ]
            scores |= {
                "pseudo_labels": len(outcomes),
                "pseudo_labels_kept": len(kept),
                "pseudo_labels_right": sum(kept),
            }
        return scores

    def _read_validation(self, model: TRBA) -> Results:
        assert self.validation is not None
        return evaluate(
            Recognizer(model, self.learner.hardware), {"validation": self.validation}, self.config.protocol
        )

    def _log(self, scores: dict[str, float]) -> dict[str, float]:
        at = self.at
        means = {name: fmean(terms[name] for terms in at.unlogged) for name in at.unlogged[0]}
        line = {"step": at.step, "seconds": round(at.seconds, 2), **means, **scores}
        with (self.run.folder / METRICS).open("ab") as log:
            at.log_bytes += log.write(json.dumps(line).encode() + b"\n")
        at.unlogged.clear()
        return line

    def _save_checkpoint(self) -> None:
        position = {entry.name: getattr(self.at, entry.name) for entry in dataclasses.fields(self.at)}
        checkpoint = {"format": RUN_FORMAT, "learner": self.learner.state_dict(), "position": position}
        with atomic_write(self.run.folder / CHECKPOINT) as file:
            torch.save(checkpoint, file)

    def _finish(self) -> None:
        at, folder = self.at, self.run.folder
        if at.best_weights:
            self.learner.online.load_state_dict(at.best_weights)
        summary = {
            "format": RUN_FORMAT,
            "chosen_step": at.best_step or at.step,
            "validation_accuracy": at.best_accuracy,
            "seconds": round(at.seconds, 1),
            "crops": {pool.role: len(pool.members) for pool in self.pools},
            "skipped": at.skipped,
        }
        write_json(folder / SUMMARY, summary)
        save_model(self.learner.online, folder / MODEL)  # its presence marks the run as finished
        (folder / CHECKPOINT).unlink()
