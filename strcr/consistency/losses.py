"""The consistency loss. Logits are [N, T, classes]; masks multiply."""

from torch import Tensor
from torch.nn import functional

from strcr.consistency.target import PseudoLabels


def sharpen(logits: Tensor, temperature: float) -> Tensor:
    return (logits / temperature).softmax(-1)


def consistency_loss(online_logits: Tensor, pseudo: PseudoLabels, kind: str, temperature: float) -> Tensor:
    """The mean over the kept crops' steps, times the confident ratio."""
    online, target = online_logits.log_softmax(2), sharpen(pseudo.logits, temperature)
    if kind == "kl":
        per_step = functional.kl_div(online, target, reduction="none").sum(2)
    elif kind == "ce":
        per_step = -online.gather(2, pseudo.tokens[:, :, None])[:, :, 0]
    else:
        per_step = (online.exp() - target).square().sum(2)
    counted = pseudo.steps & pseudo.kept[:, None]
    return (per_step * counted).sum() / counted.sum().clamp(min=1) * pseudo.ratio
