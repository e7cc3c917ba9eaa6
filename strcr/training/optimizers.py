"""Optimizers, and the learning rate as a function of the step."""

import math
from typing import Any

import torch

from strcr.config import Config
from strcr.model.network import Network
from strcr.training.muon import Muon

START_SHARE = 1 / 20
END_SHARE = START_SHARE / 1000


def learning_rate(config: Config, step: int) -> float:
    """`one_cycle` is PyTorch's OneCycleLR. Steps count from 0."""
    if config.schedule == "constant":
        return config.learning_rate
    peak = max(config.rise * config.steps - 1, 0)
    if step < peak:
        low, distance = START_SHARE, 1 - step / peak
    else:
        low, distance = END_SHARE, (step - peak) / max(config.steps - 1 - peak, 1e-9)
    height = 1 - distance if config.schedule == "linear" else (1 + math.cos(math.pi * distance)) / 2
    return config.learning_rate * (low + (1 - low) * height)


def build_optimizers(model: Network, config: Config, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    """Each parameter group has a `scale`, by which the learning rate is multiplied."""
    special = model.parameter_groups()
    rectifier, hidden = special.rectifier, special.hidden_matrices if config.optimizer == "muon" else []
    output = special.by_class if config.output_rate != 1 else []
    taken = {*rectifier, *hidden, *output}
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in model.parameters() if weight not in taken], "scale": 1.0},
        {"params": rectifier, "scale": config.rectifier_rate},
    ]
    if output:  # only then, since a checkpoint must find the groups that it was saved with
        groups.append({"params": output, "scale": config.output_rate})
    if config.optimizer == "adadelta":
        return [
            torch.optim.Adadelta(groups, rho=0.95, eps=1e-8, weight_decay=config.adadelta_decay, foreach=True)
        ]
    adamw = torch.optim.AdamW(groups, weight_decay=config.weight_decay, fused=True)
    return (
        [adamw, Muon([{"params": hidden, "scale": 1.0}], config.weight_decay, dtype)] if hidden else [adamw]
    )
