"""A few numbers that stand for the training code, so that a run is never reused after an edit of it.

A narrow copy of the run's network takes two steps on fixed crops. A comment or a rename changes no number,
and an edit of the network, augmentation, filter, losses, optimizer or moving average changes some.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from strcr.augment.policies import augment, batched
from strcr.charset import END, FIRST_CHARACTER
from strcr.config import Config
from strcr.consistency.guided_target import GAIN, LOOKS
from strcr.consistency.online import follow_both
from strcr.consistency.target import TargetModel
from strcr.data.batches import Batch
from strcr.data.shuffle import shuffled
from strcr.hardware import Hardware
from strcr.model.network import Reading
from strcr.own_code import is_label
from strcr.seeding import seeded
from strcr.training.learner import Learner, Loss, view_policies
from strcr.training.optimizers import learning_rate

TOLERANCE = 2e-3  # relative; processors and thread counts differ by far less
LABELS = ["a", "bc", "cab", "bb"] * 2
CPU = Hardware(torch.device("cpu"), bf16=False)


def same_code(stored: list[float], now: list[float]) -> bool:
    return len(stored) == len(now) and np.allclose(stored, now, TOLERANCE, 0, equal_nan=True)


@torch.enable_grad()
def probe(config: Config) -> list[float]:
    numbers = [learning_rate(config, step) for step in range(0, config.steps, config.steps // 16 + 1)]
    numbers += shuffled(np.arange(4), 400, 0).tolist()
    random, learner = np.random.default_rng(0), Learner(_narrow(config), CPU)
    if learner.target:
        learner.target = _ScriptedTarget(learner.online, learner.config.ema_decay)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # on a busy machine, threads would wait for each other at every small operation
    try:
        with seeded(0):
            numbers += _views(config, random) + _gradients(learner, random) + _two_steps(learner, random)
    finally:
        torch.set_num_threads(threads)
    warm = config.warm_start()
    has_own_code = warm and (warm.optimizer, warm.schedule) != (config.optimizer, config.schedule)
    return numbers + probe(warm) if warm and has_own_code else numbers


def _narrow(config: Config) -> Config:
    """With the same kinds of layer, and with values at which every term and the weight decay show.

    A user's own terms and augmentations are left out, since their labels stand for their code.
    """
    narrow = (config.image_size[0] if config.keep_shape else 32, 32)
    return config.replace(
        charset="abc",
        max_length=3,
        image_size=config.image_size if is_label(config.network) else narrow,
        labeled_term=None,
        unlabeled_term=None,
        pattern=None,
        lexicon=None,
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
        labeled_augment="none",  # a pixel rounded the other way would change the gradient too much
        target_augment="none",
        online_augment="none",
        threshold=0.5,
        ema_decay=0.5,
        alignment_labeled_threshold=0,
        alignment_unlabeled_threshold=0,
    )


def _views(config: Config, random: np.random.Generator) -> list[float]:
    """Of many small crops, so that every operation is drawn: how far each group of them is changed."""
    crops = torch.from_numpy(random.integers(20, 200, (256, 3, 4, 8), np.uint8))
    views = (
        augment(batched(policy), crops, torch.full((256,), 3.0), random)
        for policy in view_policies(config).values()
    )
    looks = [
        float(LOOKS[look](crops.repeat(1, 1, 4, 1).float()).diff().norm()) * GAIN
        for look in config.second_looks
    ]
    return looks + [float(group.square().mean()) for view in views for group in (view - crops).chunk(4)]


def _batch(learner: Learner, random: np.random.Generator) -> Batch:
    brightest = random.integers(60, 256, (len(LABELS), 1, 1, 3))
    images = random.integers(0, brightest, (len(LABELS), *learner.config.image_size, 3)).astype(np.uint8)
    return Batch(images, np.ones(len(LABELS), np.float32), learner.online.charset.encode(LABELS), Counter())


def _gradients(learner: Learner, random: np.random.Generator) -> list[float]:
    """Each term and the norm of its gradient, since the total would hide a small one."""
    online, config, batches = learner.online, learner.config, [_batch(learner, random) for _ in range(3)]
    crops = {
        name: torch.as_tensor(batch.images).permute(0, 3, 1, 2).float()
        for name, batch in zip(view_policies(config), batches, strict=False)
    }
    loss = Loss(online, learner.target, config, CPU)
    loss.online_pass = follow_both
    terms = loss.terms(crops, dict.fromkeys(crops, torch.from_numpy(batches[0].tokens).long()))
    weights = [weight for weight in online.parameters() if weight.requires_grad]
    return [float(term.detach()) for term in terms.values()] + [
        float(_flat(torch.autograd.grad(term, weights, retain_graph=True, materialize_grads=True)).norm())
        for term in terms.values()
        if term.requires_grad
    ]


def _two_steps(learner: Learner, random: np.random.Generator) -> list[float]:
    """Each step's terms, and how the models move."""

    def fixed(like: Tensor, phase: int) -> Tensor:
        return torch.arange(like.numel()).double().square().add(phase).sin().float().view(like.shape)

    weights, numbers = list(learner.online.parameters()), list[float]()
    for weight in weights:
        if (
            weight.requires_grad
        ):  # optimizers magnify the rounding of a gradient near 0, so they get fixed ones
            weight.register_hook(lambda gradient: fixed(gradient, len(numbers)))
    before = _flat(weights)
    for step in range(2):
        batch = _batch(learner, random)
        numbers += map(float, learner.step(step, batch, batch).values())
    for model in learner.models.values():
        moved = _flat(model.parameters()) - before
        along_first_gradient = moved @ _flat(fixed(weight, 0) for weight in weights)
        numbers += map(
            float, [moved.norm(), along_first_gradient, sum(each.norm() for each in model.statistics())]
        )
    return numbers


def _flat(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


class _ScriptedTarget(TargetModel):
    """An untrained network is sure of nothing. This one adds words of every kind and confidence to it."""

    def read(self, crops: Tensor) -> Reading:
        untrained, count = super().read(crops).logits[:, :1], len(crops)
        tokens = FIRST_CHARACTER + torch.arange(count * 4).view(count, 4) % 3
        tokens[torch.arange(4) == torch.arange(count)[:, None] % 5] = END  # some are empty, some never end
        certainty = (torch.linspace(0, 4, count) + crops[:, 0, 0, 0] / 64)[:, None, None]
        return Reading(untrained + certainty * torch.eye(untrained.shape[2])[tokens], tokens)
