"""A user's module in play and in training, as the native half drives it."""

import math
import zlib
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .._arrays import Floats
from ._design import Design, flattened
from ._devices import seeded

Inputs = NDArray[np.uint8]

# The logit of a placement that is left out of the softmax.
MASKED = -1e30
FUSED_DEVICES = ("cpu", "cuda", "xpu")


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
    def __init__(self, design: Design, state: list[Floats], device: torch.device) -> None:
        super().__init__(design, state[0], device)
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
        self.optimizer: torch.optim.Optimizer | None = None
        self.is_broken = False

    def step(self, inputs: Inputs, targets: Floats, fields: tuple[float, ...]) -> None:
        # Steps that were already on their way do not run after one has failed.
        if self.is_broken:
            return
        self.is_broken = True
        update = Update._make(fields)
        # Dropout then depends on the run's seed and the step, and not on when it was resumed.
        seed = zlib.crc32(inputs[:4].tobytes()) << 32 | update.step % 2**32
        with torch.inference_mode(False), torch.enable_grad(), seeded(seed, self.device):
            loss = self._loss(self.forward(inputs), torch.from_numpy(targets).to(self.device))
            loss.backward()  # type: ignore[no-untyped-call]
            self.losses.append(loss.detach())
            self._descend(update)
        self.is_broken = False

    def _loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        head = self.design.size.head
        if head in ("risk", "value"):
            return nn.functional.huber_loss(outputs, targets)
        if head == "afterstate":
            logits = torch.full_like(targets, MASKED).masked_scatter(targets >= 0, outputs)
        else:
            logits = outputs.masked_fill(targets < 0, MASKED)
        return nn.functional.cross_entropy(logits, targets.clamp_min(0))

    def _descend(self, update: Update) -> None:
        for own in self.trained:
            if own.grad is None:
                own.grad = torch.zeros_like(own)
        if update.clip_norm:
            nn.utils.clip_grad_norm_(self.trained, update.clip_norm)
        self.optimizer = self.optimizer or self._optimizer(update)
        for group, share in zip(self.optimizer.param_groups, (1, update.later_share), strict=False):
            group["lr"] = update.rate * share
            if update.momentum is None:
                group["weight_decay"] = (1 - update.keep) / update.rate if update.rate else 0
            else:
                # PyTorch's SGD would add the decay to the gradient.
                for own in group["params"]:
                    own.detach().mul_(1 - (1 - update.keep) * share)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _optimizer(self, update: Update) -> torch.optim.Optimizer:
        """One that keeps its moments in ours."""
        layers = (list(layer.parameters(recurse=False)) for layer in self.module.modules())
        first = (
            {id(own) for own in next(filter(None, layers))} if update.later_share != 1 else set()
        )
        later = [own for own in self.trained if id(own) not in first]
        groups = [{"params": [own for own in self.trained if id(own) in first]}, {"params": later}]
        optimizer: torch.optim.Optimizer
        is_fused = self.device.type in FUSED_DEVICES
        if update.momentum is None:
            optimizer = torch.optim.AdamW(groups, fused=is_fused or None)
        else:
            optimizer = torch.optim.SGD(groups, momentum=update.momentum)
        for own, mean, square in zip(self.stored, *self.all_moments, strict=True):
            if own.requires_grad:
                step = torch.tensor(float(update.step), device=self.device if is_fused else None)
                state = {"step": step, "exp_avg": mean, "exp_avg_sq": square}
                optimizer.state[own] = state | {"momentum_buffer": mean}
        return optimizer

    def take_loss(self) -> float:
        losses, self.losses = self.losses, []
        return math.fsum(torch.stack(losses).tolist()) if losses else 0.0

    def parameters(self) -> Floats:
        # A layer may have replaced a buffer, and not changed it in place.
        return flattened(self.design.stored(self.module))

    def moments(self, order: int) -> Floats:
        return flattened(self.all_moments[order])
