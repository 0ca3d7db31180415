"""Muon for what `torch.optim.Muon` does not serve."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

COEFFICIENTS, STEPS = (3.4445, -4.775, 2.0315), 5


def _orthogonalised(matrix: Tensor) -> Tensor:
    """About the nearest matrix whose singular values are all 1, by Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix.to(torch.promote_types(matrix.dtype, torch.float32))
    matrix, (a, b, c) = matrix / matrix.norm().clamp_min(1e-7), COEFFICIENTS
    matrix = matrix.bfloat16() if matrix.is_cuda else matrix
    for _ in range(STEPS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class Muon(torch.optim.Optimizer):
    """`torch.optim.Muon` with `adjust_lr_fn="match_rms_adamw"`, but for two things. It takes a
    convolution, as its outputs against all the rest. And it uses bfloat16 only with CUDA, since
    a processor that lacks that type takes 20 to 40 times as long in it."""

    def __init__(
        self, params: Iterable[Any], lr: float, momentum: float, weight_decay: float = 0
    ) -> None:
        super().__init__(params, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            rate, momentum = group["lr"], group["momentum"]
            for weight in (own for own in group["params"] if own.grad is not None):
                state = self.state[weight]
                if not state:
                    state["momentum_buffer"] = torch.zeros_like(weight)
                mean = state["momentum_buffer"].mul_(momentum).add_(weight.grad)
                matrix = weight.grad.add(mean, alpha=momentum).flatten(1)
                direction = _orthogonalised(matrix).reshape(weight.shape)
                weight.mul_(1 - rate * group["weight_decay"])
                weight.sub_(direction, alpha=rate * 0.2 * max(matrix.shape) ** 0.5)
