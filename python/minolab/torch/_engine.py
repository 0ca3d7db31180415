"""A user's module in play and in training, as the native half drives it."""

import math
import zlib
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim.adamw import adamw

from .._arrays import Floats
from ._design import Design, flattened
from ._devices import seeded
from ._losses import LOSSES

Inputs = NDArray[np.uint8]

FUSED_DEVICES = ("cpu", "cuda", "xpu")
ADAM: dict[str, Any] = dict(beta1=0.9, beta2=0.999, eps=1e-8, amsgrad=False, maximize=False)


def _gradients(tensors: list[Tensor]) -> list[Tensor]:
    return [own.grad for own in tensors if own.grad is not None]


class Network:
    def __init__(self, design: Design, parameters: Floats, device: torch.device) -> None:
        self.design, self.device = design, device
        self.module = design.load(parameters, device)

    def forward(self, inputs: Inputs) -> Tensor:
        return self.design.forward(self.module, torch.from_numpy(inputs).to(self.device))

    def play(self, inputs: Inputs) -> Floats:
        with torch.no_grad():
            outputs = flattened([self.forward(inputs)])
        if np.isnan(outputs).any():
            raise ValueError(f"{self.design.name} gave NaN for a board")
        return outputs


class Update(NamedTuple):
    step: int
    rate: float
    keep: float
    """What weight decay leaves of each parameter."""
    later_share: float
    """The share of the rate and the decay that the layers after the first take."""
    clip_norm: float | None
    momentum: float | None
    """SGD's, or None for AdamW."""


class Engine(Network):
    def __init__(
        self, design: Design, state: list[Floats], loss: str, device: torch.device
    ) -> None:
        super().__init__(design, state[0], device)
        self.differentiate = LOSSES[loss]
        self.module.train()
        self.stored = design.stored(self.module)
        self.trained = [own for own in self.stored if own.requires_grad]
        with torch.inference_mode(False):
            self.all_moments = [
                [
                    torch.empty_like(own.detach()).copy_(part)
                    for own, part in zip(self.stored, design.split(moments), strict=True)
                ]
                for moments in state[1:]
            ]
        self.losses: list[Tensor] = []
        self.trained_moments = [
            [part for own, part in zip(self.stored, moments, strict=True) if own.requires_grad]
            for moments in self.all_moments
        ]
        layers = (
            [own for own in layer.parameters(False) if own.requires_grad]
            for layer in self.module.modules()
        )
        self.first_layer = len(next(filter(None, layers)))

    def step(self, inputs: Inputs, targets: Floats, fields: tuple[float, ...]) -> None:
        update = Update._make(fields)
        # Dropout then depends on the run's seed and the step, and not on when it was resumed.
        seed = zlib.crc32(inputs[:4].tobytes()) << 32 | update.step % 2**32
        with torch.inference_mode(False), torch.enable_grad(), seeded(seed, self.device):
            outputs = self.forward(inputs)
            self.losses.append(
                self.differentiate(outputs, torch.from_numpy(targets).to(self.device))
            )
            self._descend(update)

    def _descend(self, update: Update) -> None:
        for own in self.trained:
            if own.grad is None or own.grad.is_sparse:
                own.grad = torch.zeros_like(own) if own.grad is None else own.grad.to_dense()
        if update.clip_norm:
            norm = nn.utils.get_total_norm(_gradients(self.trained))
            # Only on the CPU can the norm be read without waiting.
            if self.device.type != "cpu" or norm > update.clip_norm:
                nn.utils.clip_grads_with_norm_(self.trained, update.clip_norm, norm)
        first = self.first_layer if update.later_share != 1 else 0
        with torch.no_grad():
            self._apply(slice(first), update, 1)
            self._apply(slice(first, None), update, update.later_share)
        for own in self.trained:
            own.grad = None

    def _apply(self, part: slice, update: Update, share: float) -> None:
        """Updates `part` of the trained tensors, by `share` of the rate and the decay."""
        tensors, rate = self.trained[part], update.rate * share
        means, squares = (moments[part] for moments in self.trained_moments)
        if update.momentum is not None:
            for own, mean, gradient in zip(tensors, means, _gradients(tensors), strict=True):
                mean.mul_(update.momentum).add_(gradient)
                own.mul_(1 - (1 - update.keep) * share).sub_(mean, alpha=rate)
        elif tensors:
            is_fused = self.device.type in FUSED_DEVICES
            steps = torch.full(
                [len(tensors)], float(update.step), device=self.device if is_fused else "cpu"
            )
            adamw(
                *(tensors, _gradients(tensors), means, squares, [], list(steps)),
                fused=is_fused or None,
                lr=rate,
                weight_decay=(1 - update.keep) / update.rate if update.rate else 0,
                **ADAM,
            )

    def take_loss(self) -> float:
        losses, self.losses = self.losses, []
        return math.fsum(torch.stack(losses).tolist()) if losses else 0.0

    def parameters(self) -> Floats:
        # A layer may have replaced a buffer, and not changed it in place.
        return flattened(self.design.stored(self.module))

    def moments(self, order: int) -> Floats:
        return flattened(self.all_moments[order])
