"""Domain alignment: CORAL between the glimpses of labeled and of unlabeled characters."""

import torch
from torch import Tensor

from strcr.charset import FIRST_CHARACTER
from strcr.consistency.online import Branch
from strcr.model.network import confidence


@torch.no_grad()
def confident_characters(branch: Branch, threshold: float) -> Tensor:
    """[N, T]: the characters, without special tokens, of crops that the online model is sure of."""
    is_sure = confidence(branch.logits, branch.steps) >= threshold
    return branch.steps & (branch.tokens >= FIRST_CHARACTER) & is_sure[:, None]


def alignment_loss(
    labeled: Tensor, labeled_mask: Tensor, unlabeled: Tensor, unlabeled_mask: Tensor, form: str
) -> Tensor:
    """Glimpses [N, T, d] with masks [N, T]. Zero unless both domains have two characters or more."""
    width = labeled.shape[2]
    gap = _covariance(labeled, labeled_mask, form) - _covariance(unlabeled, unlabeled_mask, form)
    scale = 4 * width**4 if form == "scatter" else 4 * width**2
    return gap.square().sum() / float(scale) * ((labeled_mask.sum() > 1) & (unlabeled_mask.sum() > 1))


def _covariance(glimpses: Tensor, mask: Tensor, form: str) -> Tensor:
    """The released code's `scatter` is not divided by the count."""
    rows, weights, count = glimpses.flatten(0, 1), mask.reshape(-1, 1), mask.sum()
    centred = (rows - (rows * weights).sum(0) / count.clamp(min=1)) * weights
    scatter = centred.T @ centred
    return scatter if form == "scatter" else scatter / (count - 1).clamp(min=1)
