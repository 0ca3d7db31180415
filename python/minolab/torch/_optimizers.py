"""A run's `torch.optim` optimisers: those that its flags ask for, or its family's own."""

import inspect
import warnings
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ._design import Design
from ._muon import Muon
from ._nested import restored

FUSED_DEVICES = ("cpu", "cuda", "xpu")
# The settings of a group that say how its arithmetic is done, which may suit only one device.
IMPLEMENTATION = ("foreach", "fused", "capturable", "differentiable")


class Settings(NamedTuple):
    """A run's flags. A family's own optimiser is given only the rate."""

    rule: str
    rate: float
    momentum: float = 0.0
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.0
    decays_all: bool = False
    later_share: float = 1.0
    """The share of the rate and the decay that the layers after the first take."""
    clip_norm: float | None = None


def own_optimizers(design: Design, module: nn.Module, rate: float) -> list[Optimizer]:
    made = design.recipe.call("optimizer", module, rate)
    optimizers = list(made) if isinstance(made, list | tuple) else [made]
    if not optimizers or not all(hasattr(own, "param_groups") for own in optimizers):
        raise TypeError(
            f"the optimizer of {design.name} must give a torch.optim optimiser, or a list of "
            f"them, not {made!r}"
        )
    for own in optimizers:
        arguments = list(inspect.signature(own.step).parameters.values())
        if any(one.name == "closure" and one.default is one.empty for one in arguments):
            raise TypeError(
                f"{type(own).__name__} needs a closure, and minolab takes one gradient for each "
                "step; choose another optimiser"
            )
    ours = set(module.parameters())
    if not any(ours & set(group["params"]) for own in optimizers for group in own.param_groups):
        raise ValueError(
            f"the optimizer of {design.name} must train the module that it is given, and has "
            "none of its parameters"
        )
    return optimizers


def _decay_apart(optimizer: Optimizer, *_: Any) -> None:
    """PyTorch's SGD would add its decay to the gradient, and so to the momentum."""
    for group in optimizer.param_groups:
        for own in group["params"] if group["decay"] else []:
            if own.grad is not None:
                own.detach().mul_(1 - group["lr"] * group["decay"])


def _usual_optimizers(design: Design, module: nn.Module, settings: Settings) -> list[Optimizer]:
    weights = [own for own in module.parameters() if own.is_floating_point() or own.is_complex()]
    if settings.rule != "sgd" and any(
        own.dtype == torch.float16 and own.requires_grad for own in weights
    ):
        raise ValueError(
            f"{design.name} has float16 parameters, in which Adam's squared gradients round to 0 "
            "and training diverges; keep them in float32 and use torch.autocast, or use bfloat16, "
            'optimizer="sgd" or an optimizer of your own'
        )
    layers = (
        [own for own in layer.parameters(False) if own.requires_grad] for layer in module.modules()
    )
    first_layer = set(next(filter(None, layers)))
    matrices = (own for own in weights if own.ndim > 1 and 1 < len(own) < own.numel())
    for_muon = {own for own in matrices if settings.rule == "muon" and not own.is_complex()}

    def groups(taken: list[nn.Parameter], decay: str = "weight_decay") -> list[dict[str, Any]]:
        found: dict[tuple[float, float], list[Tensor]] = {}
        for own in taken:
            rate = settings.rate * (1 if own in first_layer else settings.later_share)
            decays = settings.decays_all or own.ndim > 1
            found.setdefault((rate, settings.weight_decay * decays), []).append(own)
        return [{"params": own, "lr": key[0], decay: key[1]} for key, own in found.items()]

    if settings.rule == "sgd":
        sgd = torch.optim.SGD(groups(weights, "decay"), momentum=settings.momentum)
        sgd.register_step_pre_hook(_decay_apart)
        return [sgd]
    optimizers: list[Optimizer] = []
    if taken := groups([own for own in weights if own in for_muon]):
        optimizers.append(Muon(taken, settings.rate, settings.momentum))
    if taken := groups([own for own in weights if own not in for_muon]):
        fuses = all(own.device.type in FUSED_DEVICES and not own.is_complex() for own in weights)
        optimizers.append(torch.optim.AdamW(taken, betas=settings.betas, fused=fuses or None))
    return optimizers


class Optimizers:
    def __init__(self, design: Design, module: nn.Module, settings: Settings) -> None:
        self.are_own = design.recipe.functions.optimizer is not None
        self.all = (
            own_optimizers(design, module, settings.rate)
            if self.are_own
            else _usual_optimizers(design, module, settings)
        )
        self._module, self._clip_norm = module, settings.clip_norm
        self._weights = list(module.parameters())
        self._first_rates = [float(group.get("lr") or 0) for group in self.groups()]

    def groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.all for group in optimizer.param_groups]

    def gradients(self) -> list[Tensor]:
        """The values of each. A sparse one stays sparse only for a family's own optimiser."""
        found = []
        for own in self._weights:
            if own.grad is not None:
                if own.grad.is_sparse:
                    own.grad = own.grad.coalesce() if self.are_own else own.grad.to_dense()
                found.append(own.grad.values() if own.grad.is_sparse else own.grad)
        return found

    def step(self, share: float) -> None:
        """Steps down the module's gradients, with each group at `share` of its first rate."""
        for group, rate in zip(self.groups(), self._first_rates, strict=True):
            if isinstance(group.get("lr"), Tensor):
                group["lr"].fill_(rate * share)
            elif rate:
                group["lr"] = rate * share
        gradients = self.gradients()
        if self._clip_norm and gradients:
            norm = nn.utils.get_total_norm(gradients)
            # Only on the CPU can the norm be read without waiting.
            if not norm.is_cpu or norm > self._clip_norm:
                nn.utils.clip_grads_with_norm_(self._weights, self._clip_norm, norm)
        for optimizer in self.all:
            optimizer.step()
        for own in self._weights:
            own.grad = None

    def state(self) -> list[dict[str, Any]]:
        return [optimizer.state_dict() for optimizer in self.all]

    def restore(self, states: list[dict[str, Any]]) -> None:
        for optimizer, saved in zip(self.all, states, strict=True):
            present = optimizer.state_dict()
            saved = restored(saved, present)
            for group, own in zip(saved["param_groups"], present["param_groups"], strict=True):
                group |= {key: own[key] for key in IMPLEMENTATION if key in own}
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Optimizer.load_state_dict .*casts")
                optimizer.load_state_dict(saved)
            if type(optimizer).load_state_dict is Optimizer.load_state_dict:
                # That has cast all state to its parameter's type, whatever type it had.
                weights = [own for group in optimizer.param_groups for own in group["params"]]
                for place, state in saved["state"].items():
                    key = weights[place] if isinstance(place, int) else place
                    self._set_state(optimizer, key, restored(state, optimizer.state[key]))

    @staticmethod
    def _set_state(optimizer: Optimizer, weight: Any, state: Any) -> None:
        """A fused kernel needs each moment to be laid out as its parameter is."""
        if isinstance(weight, Tensor) and not weight.is_contiguous():
            for key, own in state.items():
                if isinstance(own, Tensor) and own.shape == weight.shape:
                    state[key] = torch.empty_like(weight, dtype=own.dtype).copy_(own)
        optimizer.state[weight] = state

    def take_moments(self, first: dict[str, Tensor], second: dict[str, Tensor], steps: int) -> None:
        """Goes on from the moments of each named parameter, as minolab's own engines keep them."""
        names = {own: name for name, own in self._module.named_parameters()}
        for optimizer in self.all:
            for weight in (own for group in optimizer.param_groups for own in group["params"]):
                if names[weight] not in first:
                    continue
                mean, square = (own[names[weight]].to(weight, copy=True) for own in (first, second))
                state = {"momentum_buffer": mean}
                if isinstance(optimizer, torch.optim.AdamW):
                    where = weight.device if optimizer.defaults["fused"] else "cpu"
                    count = torch.tensor(float(steps), dtype=torch.float32, device=where)
                    state = {"step": count, "exp_avg": mean, "exp_avg_sq": square}
                self._set_state(optimizer, weight, state)
