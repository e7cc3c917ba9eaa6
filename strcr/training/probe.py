"""A few numbers that stand for the training code, so that a run is never reused after an edit of it.

A narrow copy of the run's network takes two steps on fixed crops. A comment or a rename changes no number,
and an edit of the network, augmentation, filter, losses, optimizer or moving average changes some.
"""

from collections import Counter

import numpy as np
import torch
from torch import Tensor

from strcr.augment.policies import augment
from strcr.charset import END, FIRST_CHARACTER
from strcr.config import Config
from strcr.consistency.target import TargetModel
from strcr.data.batches import Batch
from strcr.data.shuffle import shuffled
from strcr.hardware import Hardware
from strcr.model.network import Reading
from strcr.training.learner import Learner
from strcr.training.optimizers import learning_rate

TOLERANCE = 2e-3  # relative; processors and thread counts differ by far less
LABELS = ["a", "bc", "cab", "bb"] * 4
CPU = Hardware(torch.device("cpu"), bf16=False)


def same_code(stored: list[float], now: list[float]) -> bool:
    return len(stored) == len(now) and np.allclose(stored, now, TOLERANCE, 0, equal_nan=True)


@torch.enable_grad()
def probe(config: Config) -> list[float]:
    random = np.random.default_rng(0)
    numbers = [learning_rate(config, step) for step in range(0, config.steps, config.steps // 16 + 1)]
    numbers += shuffled(np.arange(4), 400, 0).tolist()
    numbers += _views(config, random) + _two_steps(_narrow(config), random)
    warm = config.warm_start()
    has_own_code = warm and (warm.optimizer, warm.schedule) != (config.optimizer, config.schedule)
    return numbers + probe(warm) if warm and has_own_code else numbers


def _narrow(config: Config) -> Config:
    """With the same kinds of layer, and with values at which every term and the weight decay show."""
    return config.replace(
        charset="abc",
        max_length=3,
        image_size=(32, 32),
        rectifier_width=min(config.rectifier_width, 2),
        stem=[4] * len(config.stem),
        channels=(4, 4, 8, 8),
        blocks=[min(count, 1) for count in config.blocks],
        hidden=16,
        seed=0,
        warm_steps=0,
        schedule="constant",
        learning_rate=1e-3,
        weight_decay=5,
        threshold=0.5,
        ema_decay=0.5,
        alignment_labeled_threshold=0,
        alignment_unlabeled_threshold=0,
    )


def _views(config: Config, random: np.random.Generator) -> list[float]:
    """Of many small crops, so that every operation is drawn: how far each group of them is changed."""
    crops = torch.from_numpy(random.integers(20, 200, (256, 3, 4, 8), np.uint8))
    unlabeled = [config.target_augment, config.online_augment] * config.consistency
    views = (
        augment(policy, crops, torch.full((256,), 3.0), random)
        for policy in [config.labeled_augment, *unlabeled]
    )
    return [float(group.square().mean()) for view in views for group in (view - crops).chunk(4)]


def _two_steps(config: Config, random: np.random.Generator) -> list[float]:
    learner, numbers = Learner(config, CPU), []
    if learner.target:
        learner.target = _ScriptedTarget(learner.online, config.ema_decay)
    models = [learner.online, learner.target.model] if learner.target else [learner.online]
    before = torch.cat([weight.detach().flatten() for weight in learner.online.parameters()])
    for step in range(2):
        images = random.integers(0, 256, (len(LABELS), 32, 32, 3), np.uint8) // random.integers(
            1, 4, (len(LABELS), 1, 1, 3), np.uint8
        )
        batch = Batch(
            images, np.full(len(LABELS), 3, np.float32), learner.online.charset.encode(LABELS), Counter()
        )
        numbers += map(float, learner.step(step, batch, batch if learner.target else None).values())
    for model in models:
        moved = torch.cat([weight.detach().flatten() for weight in model.parameters()]) - before
        numbers += [float(moved.norm()), sum(float(values.norm()) for values in model.statistics())]
    return numbers


class _ScriptedTarget(TargetModel):
    """An untrained network is sure of nothing. This one adds words of every kind and confidence to it."""

    def read(self, crops: Tensor) -> Reading:
        untrained, count = super().read(crops).logits[:, :1], len(crops)
        tokens = FIRST_CHARACTER + torch.arange(count * 4).view(count, 4) % 3
        tokens[torch.arange(4) == torch.arange(count)[:, None] % 5] = END  # some are empty, some never end
        certainty = torch.linspace(1, 6, count)[:, None, None]
        return Reading(untrained + certainty * torch.eye(untrained.shape[2])[tokens], tokens)
