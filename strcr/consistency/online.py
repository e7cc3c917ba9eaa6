"""The online model's two branches: labeled crops, and the strong view of unlabeled ones."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from strcr.charset import PAD
from strcr.config import Config
from strcr.consistency.target import PseudoLabels
from strcr.model.network import Network


class Views(NamedTuple):
    """One step's augmented crops."""

    labeled: Tensor
    tokens: Tensor  # [N, T]: their labels
    for_target: Tensor  # the unlabeled crops, weakly augmented
    for_online: Tensor  # the same crops, strongly augmented


class Branch(NamedTuple):
    """What the online model computed for N crops, along T steps of their labels or pseudo-labels."""

    columns: Tensor
    logits: Tensor  # [N, T, classes]
    glimpses: Tensor  # [N, T, width]
    tokens: Tensor  # [N, T]
    steps: Tensor  # [N, T]: true for those that count


# Gives both branches, and the pseudo-labels of the crops in the second.
OnlinePass = Callable[[Network, Views, PseudoLabels, Config], tuple[Branch, Branch, PseudoLabels]]


def follow_labels(online: Network, crops: Tensor, tokens: Tensor) -> Branch:
    columns, steps = online.encode(crops), tokens != PAD
    states, glimpses = online.follow(columns, tokens, steps)
    return Branch(columns, online.classify(states), glimpses, tokens, steps)


def follow_both(
    online: Network, views: Views, pseudo: PseudoLabels, config: Config
) -> tuple[Branch, Branch, PseudoLabels]:
    """As in the paper: each branch is a batch of its own, and only the unlabeled one is projected."""
    labeled = follow_labels(online, views.labeled, views.tokens)
    return labeled, follow_pseudo_labels(online, views.for_online, pseudo, config), pseudo


def follow_pseudo_labels(online: Network, crops: Tensor, pseudo: PseudoLabels, config: Config) -> Branch:
    if pseudo.turned is not None:
        crops = crops.flip(2, 3).where(pseudo.turned.view(-1, 1, 1, 1), crops)
    columns = online.encode(crops)
    states, glimpses = online.follow(columns, tokens_to_feed(online, columns, pseudo, config), pseudo.steps)
    return Branch(columns, online.classify(states, config.projection), glimpses, pseudo.tokens, pseudo.steps)


def tokens_to_feed(online: Network, columns: Tensor, pseudo: PseudoLabels, config: Config) -> Tensor:
    """The target's, which keep both sequences aligned; at the sequence level, the online model's own."""
    if config.level == "character":
        return pseudo.tokens
    return online.read(columns, pseudo.tokens.shape[1], config.projection).tokens
