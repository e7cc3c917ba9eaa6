"""The models and optimizers of a run, and one step of training."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from strcr.augment.policies import augment
from strcr.config import Config
from strcr.consistency.objective import Views, objective
from strcr.consistency.target import TargetModel
from strcr.data.batches import Batch
from strcr.errors import StrcrError
from strcr.evaluation.recognizer import as_tensor
from strcr.hardware import Hardware
from strcr.model.trba import TRBA
from strcr.training.optimizers import build_optimizers, learning_rate


class Diverged(StrcrError):
    """The loss or its gradient is no longer finite."""


class Learner:
    def __init__(self, config: Config, hardware: Hardware, start: TRBA | None = None) -> None:
        self.config, self.hardware = config, hardware
        self.online = (start or _fresh_model(config)).place(hardware.device).train()
        self.target = TargetModel(self.online, config.ema_decay) if config.consistency else None
        self._optimizers = build_optimizers(self.online, config, hardware.dtype)
        self._weights = list(self.online.parameters())

    def step(self, step: int, labeled: Batch, unlabeled: Batch | None) -> dict[str, float]:
        """Train on one batch and return the named diagnostics. Steps count from 0."""
        config = self.config
        views = Views(
            self._view(labeled, config.labeled_augment, step, 0), torch.from_numpy(labeled.tokens).long()
        )
        if unlabeled:
            views = views._replace(
                for_target=self._view(unlabeled, config.target_augment, step, 1),
                for_online=self._view(unlabeled, config.online_augment, step, 2),
            )
        terms = objective(self.online, self.target, views, config, self.hardware)
        terms["loss"].backward()
        terms["gradient_norm"] = torch.nn.utils.clip_grad_norm_(self._weights, config.clip_norm, foreach=True)
        values = torch.stack(list(terms.values())).tolist()
        if not np.isfinite(values).all():
            raise Diverged(f"The loss or its gradient is not finite at step {step + 1}.")
        rate = learning_rate(config, step)
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate * group["scale"]
            optimizer.step()
            optimizer.zero_grad()
        if self.target:
            self.target.update()
        return dict(zip(terms, values, strict=True)) | {"learning_rate": rate}

    def _view(self, batch: Batch, policy: str, step: int, branch: int) -> Tensor:
        # Each branch has its own draws, so a supervised twin sees the very same labeled views.
        random = np.random.default_rng([self.config.seed, 2, branch, self.config.warm_steps + step])
        return augment(
            policy, as_tensor(batch.images, self.hardware.device), torch.from_numpy(batch.aspects), random
        )

    def state_dict(self) -> dict[str, Any]:
        if not all(weight.isfinite().all() for weight in self.online.state_dict().values()):
            raise Diverged("The weights are not finite.")
        return {
            "online": self.online.state_dict(),
            "target": self.target.model.state_dict() if self.target else None,
            "optimizers": [optimizer.state_dict() for optimizer in self._optimizers],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.online.load_state_dict(state["online"])
        if self.target:
            self.target.model.load_state_dict(state["target"])
        for optimizer, saved in zip(self._optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)


def _fresh_model(config: Config) -> TRBA:
    with torch.random.fork_rng(devices=[]):  # leave the caller's random numbers alone
        torch.default_generator.manual_seed(config.seed)
        model = TRBA(config.architecture)
        if config.initialisation == "kaiming":
            model.initialise_kaiming()
    return model
