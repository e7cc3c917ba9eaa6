"""The online model's two branches: labeled crops, and the strong view of unlabeled ones."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from strcr.charset import PAD
from strcr.config import Config
from strcr.consistency.target import PseudoLabels
from strcr.model.network import Network


class Views(NamedTuple):
    """One step's augmented crops. A run may have no labeled ones, or no unlabeled ones."""

    labeled: Tensor | None
    tokens: Tensor | None  # [N, T]: their labels
    for_target: Tensor | None = None  # the unlabeled crops, weakly augmented
    for_online: Tensor | None = None  # the same crops, strongly augmented
    taught: PseudoLabels | None = None  # their readings by a fixed teacher, in the place of `for_target`


class Branch(NamedTuple):
    """What the online model computed for N crops, along T steps of their labels or pseudo-labels."""

    columns: Tensor
    logits: Tensor  # [N, T, classes]
    glimpses: Tensor  # [N, T, width]
    tokens: Tensor  # [N, T]
    steps: Tensor  # [N, T]: true for those that count


class Branches(NamedTuple):
    labeled: Branch | None
    unlabeled: Branch | None
    pseudo: PseudoLabels | None  # of the crops in `unlabeled`


OnlinePass = Callable[[Network, Views, PseudoLabels | None, Config], Branches]


def follow_labels(online: Network, crops: Tensor, tokens: Tensor) -> Branch:
    columns, steps = online.encode(crops), tokens != PAD
    states, glimpses = online.follow(columns, tokens, steps)
    return Branch(columns, online.classify(states), glimpses, tokens, steps)


def follow_both(online: Network, views: Views, pseudo: PseudoLabels | None, config: Config) -> Branches:
    """As in the paper: each branch is a batch of its own, and only the unlabeled one is projected."""
    labeled = unlabeled = None
    if views.labeled is not None and views.tokens is not None:
        labeled = follow_labels(online, views.labeled, views.tokens)
    if views.for_online is not None and pseudo:
        unlabeled = follow_pseudo_labels(online, views.for_online, pseudo, config)
    return Branches(labeled, unlabeled, pseudo)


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
