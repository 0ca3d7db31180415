"""Knowing a module and its recipe by what they do, in numbers that differ between machines only by
rounding."""

import json
import random
import uuid
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from .. import _native
from .._arrays import Floats
from ._compiler import uncompiled
from ._design import Design, for_training
from ._devices import seeded
from ._engine import state_of
from ._losses import differentiate
from ._optimizers import IMPLEMENTATION, Optimizers, Settings
from ._weights import as_real, assign, flattened

STEPS, RATE = 4, 0.01
# More passes for a module that draws random numbers, which may change what it does only seldom.
RANDOM_PASSES = 48
# The share of their size by which another machine may move first weights, outputs in float32,
# and gradients, which jump whenever a ReLU's input is rounded across 0.
OF_FIRST_WEIGHTS, OF_OUTPUTS, OF_GRADIENTS = 1e-5, 1e-4, 3e-2
# The same for outputs in shorter types. An accelerator may multiply float32 in as few bits as
# float16 has.
OF_TYPES = {torch.float16: 4e-3, torch.bfloat16: 3e-2}

Reading = tuple[list[Floats], float]


class Rounding(TorchFunctionMode):
    """Watches the types that are used inside it, since autocast shows in no parameter."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.share = OF_OUTPUTS if device.type == "cpu" else OF_TYPES[torch.float16]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        first = result[0] if isinstance(result, tuple) and result else result
        if isinstance(first, Tensor):
            self.share = max(self.share, OF_TYPES.get(first.dtype, 0))
        return result

    def allows(self, one: Tensor, other: Tensor) -> bool:
        one, other = (own.float().nan_to_num(0, 0, 0) for own in (one, other))
        return one.shape == other.shape and bool((one - other).norm() <= self.share * one.norm())


def rounding_of_play(design: Design) -> float | None:
    """None if its outputs are not a function of its weights: it draws from a generator of its own,
    or from an accelerator's, which differs from one kind to another."""
    rounding = Rounding(design.device)

    def outputs(seed: int) -> Tensor:
        module = design.build(0).eval()
        with seeded(seed, design.device), uncompiled(), torch.no_grad():
            assign(module, weights)
            with rounding:
                return design.forward(module, design.fixed.rows)

    stirred = design.build(0)
    with torch.inference_mode(False):
        _stir(stirred, 1)
    weights = design.stored(stirred)
    is_repeatable = rounding.allows(outputs(0), outputs(int(design.device.type != "cpu")))
    return rounding.share if is_repeatable else None


def _noise(like: Tensor, generator: torch.Generator) -> Tensor:
    """From -1 to 1, and the same on every device."""
    return (2 * torch.rand(like.shape, generator=generator, device="cpu") - 1).to(like)


def _stir(module: nn.Module, strength: float) -> None:
    """Moves every weight away from 0, so that a layer of zeros hides nothing before it."""
    generator = torch.Generator().manual_seed(0)
    for weight in (own for own in map(as_real, module.parameters()) if own.is_floating_point()):
        inputs = weight[0].numel() if weight.ndim > 1 and len(weight) else 4
        noise = _noise(weight, generator) * strength / (2 * max(inputs, 1) ** 0.5)
        weight += torch.where(weight.abs() > 1e-5, noise.copysign(weight), noise)


def _next_draws(device: torch.device) -> tuple[float, ...]:
    return (
        random.random(),
        np.random.rand(),
        *(float(torch.rand(1, device=own)) for own in ("cpu", device)),
    )


def _settings(optimizers: Optimizers) -> list[Any]:
    """Of each group, since a few steps would hardly show a change to its decay or its epsilon."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(own) for own in value]
        if isinstance(value, int | float | np.number) or getattr(value, "shape", None) == ():
            return f"{float(value):.6g}"
        return value if isinstance(value, str) else None

    left_out = ("params", "param_names", *IMPLEMENTATION)
    return [
        {key: plain(own) for key, own in group.items() if own and key not in left_out}
        for group in optimizers.groups()
    ]


def _train(design: Design, module: nn.Module, strength: float) -> tuple[list[Any], list[Reading]]:
    """The optimisers' settings, and readings of a few steps on the fixed samples."""
    rounding, generator = Rounding(design.device), torch.Generator().manual_seed(1)
    readings: list[Reading] = []

    def read(tensors: Iterable[Tensor], least: float = 0) -> None:
        readings.append(([flattened([own]) for own in tensors], max(rounding.share, least)))

    with seeded(0, design.device), rounding:
        _stir(module, strength)
        optimizers = Optimizers(design, module, Settings("sgd", RATE * strength))
    settings, weights = _settings(optimizers) * optimizers.are_own, list(module.parameters())
    first = flattened(map(as_real, weights))
    passes: list[Tensor] = []
    for step in range(STEPS):
        with seeded(step, design.device), nullcontext() if step else rounding:
            passes += differentiate(design, module, design.fixed)
            draws, gradients = _next_draws(design.device), [*map(as_real, optimizers.gradients())]
            if step == 0:
                read(passes)
                whole = torch.from_numpy(flattened(gradients))
                read([whole], max(OF_GRADIENTS, 3 * rounding.share))
            # An optimiser such as Adam makes a whole step of a gradient that is only rounding.
            for gradient in gradients:
                gradient.copy_(_noise(gradient, generator) / 10)
            optimizers.step(1)
    # What a checkpoint cannot hold is refused now, and not once the run is under way.
    state_of(module, optimizers)
    read(passes)
    read([torch.from_numpy(flattened(map(as_real, weights)) - first)], 10 * rounding.share)
    with seeded(STEPS - 1, design.device):
        is_random = draws != _next_draws(design.device)
        passes = [
            design.forward(module, design.fixed.rows).detach()
            for _ in range(RANDOM_PASSES * is_random)
        ]
        read(passes)
        with torch.no_grad():
            read([design.forward(module.eval(), design.fixed.rows)])
    return settings, readings


def behaviour_of(design: Design, revision: str | int | None) -> str:
    module = design.build(0)
    stored = design.stored(module)
    coarsest = max(OF_TYPES.get(own.dtype, 0) for own in stored.values())
    first = ([flattened([own]) for own in stored.values()], max(OF_FIRST_WEIGHTS, coarsest / 30))
    exact: list[Any] = [revision, design.tensors, [str(own.dtype) for own in stored.values()]]
    exact.append([own.requires_grad for own in module.parameters()])
    # A module may need its weights to stay within some range.
    for strength in (1, 0.001):
        module = module if strength == 1 else design.build(0)
        with uncompiled(), torch.inference_mode(False), torch.enable_grad():
            settings, readings = _train(design, for_training(module), strength)
        if not any(np.isnan(own).any() for tensors, _ in readings for own in tensors):
            break
    else:
        # NaN would hide any change, so no stored work is taken for this module's.
        exact.append(uuid.uuid4().hex)
    return _native.behaviour(json.dumps([*exact, settings]), [first, *readings])
