"""Muon (Jordan et al. 2024) for weights of any shape. PyTorch's own takes no convolutions."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5
ADAM_RMS = 0.2  # updates get the size that AdamW's typically have, so that one rate serves both


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of [B, rows, columns] near 1; quickest with rows <= columns."""
    linear, cubic, quintic = NEWTON_SCHULZ
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    if matrices.dtype == torch.float32 and matrices.shape[2] > 2 * matrices.shape[1]:
        return _correction(matrices @ matrices.mT) @ matrices
    for _ in range(ITERATIONS):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices


def _correction(gram: Tensor) -> Tensor:
    """The same iterations as one square factor, which is far less work for a wide matrix. Not for bf16."""
    linear, cubic, quintic = NEWTON_SCHULZ
    product: Tensor | None = None
    for left in reversed(range(ITERATIONS)):
        factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        factor.diagonal(dim1=1, dim2=2).add_(linear)
        product = factor if product is None else factor @ product
        if left:
            gram = factor @ gram @ factor.mT
    assert product is not None
    return product


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: Iterable[dict[str, Any]], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                if not self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
                momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
                nesterov = weight.grad.lerp(momentum, MOMENTUM).movedim(
                    1, -1
                )  # channels last: flattens for free
                matrix = nesterov.flatten(1).to(self._dtype)[None]
                tall = matrix.shape[1] > matrix.shape[2]
                update = orthogonalise(matrix.mT).mT if tall else orthogonalise(matrix)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                size = group["lr"] * ADAM_RMS * math.sqrt(max(matrix.shape))
                weight.sub_(update.reshape(nesterov.shape).movedim(-1, 1), alpha=size)
