"""One size of a user's module: how it is built, what it stores, and what it costs."""

import copy
import inspect
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._arrays import Floats
from .._digest import digest, frozen
from .._families import Revision, Size
from ._devices import CPU, all_seeded, seeded

Build = Callable[..., nn.Module]

# Boards in the forward pass that tries a new module.
TRIAL_BOARDS = 3
# The attributes that every module has.
BOOKKEEPING = set(vars(nn.Module()))


def flattened(tensors: Iterable[Tensor]) -> Floats:
    values: Floats = torch.cat([own.detach().reshape(-1).float().cpu() for own in tensors]).numpy()
    return values


def _is_storable(tensor: Any) -> bool:
    """A mask of -inf, or an integer too large for a float, is left to the module's own code."""
    if not isinstance(tensor, Tensor) or tensor.numel() == 0:
        return False
    if isinstance(tensor, nn.Parameter):
        if tensor.is_complex():
            raise TypeError("a module's parameters must be real; use torch.view_as_complex on them")
        return True
    if tensor.is_floating_point():
        return bool(tensor.isfinite().all())
    return not tensor.is_complex() and torch.equal(tensor.float().to(tensor.dtype), tensor)


def _tensors(module: nn.Module) -> list[Tensor]:
    return [*module.parameters(), *module.buffers()]


def _settings(layer: nn.Module, twin: nn.Module) -> tuple[Any, ...]:
    """A new layer's class and attributes. A list that its twin shares is taken to be a log."""
    own = {key: value for key, value in vars(layer).items() if key not in BOOKKEEPING}
    logs = [key for key in own if isinstance(own[key], list) and own[key] is vars(twin).get(key)]
    return type(layer), frozen({key: value for key, value in own.items() if key not in logs}, 5)


class Design:
    def __init__(self, name: str, build: Build, size: Size) -> None:
        self.name, self.size, self._build = f"{name}:{size.width}x{size.layers}", size, build
        generator = np.random.RandomState(0)
        self._trial = torch.from_numpy(generator.rand(TRIAL_BOARDS, size.inputs) < 0.2)
        first, second = self._make(0), self._make(0)
        theirs = {id(own) for own in _tensors(second)}
        # Such as a pretrained part, which must stay as the user has it.
        self._shares_tensors = any(id(own) in theirs for own in _tensors(first))
        self._settings = [
            _settings(*pair) for pair in zip(first.modules(), second.modules(), strict=False)
        ]
        self._sample = self.build(0)
        stored: dict[int, tuple[str, list[int]]] = {}
        for key, own in self._state(self._sample).items():
            # A tied tensor is stored under its first name.
            if _is_storable(own):
                stored.setdefault(id(own), (key, list(own.shape)))
        self.tensors = list(stored.values())
        self.parameter_count = sum(own.numel() for own in self._sample.parameters())
        if not any(own.requires_grad for own in self._sample.parameters()):
            raise ValueError(f"{self.name} has no parameters to train")

    @staticmethod
    def _state(module: nn.Module) -> dict[str, Any]:
        return module.state_dict(keep_vars=True)

    def _make(self, seed: int) -> nn.Module:
        wanted, size = list(inspect.signature(self._build).parameters), self.size._asdict()
        first = (
            () if {"width", "layers"} <= set(wanted) else (size.pop("width"), size.pop("layers"))
        )
        named = {key: size[key] for key in wanted[len(first) :] if key in size}
        with all_seeded(seed), torch.inference_mode(False):
            module = self._build(*first, **named)
        if not isinstance(module, nn.Module):
            raise TypeError(f"{self.name} must be built as an nn.Module, not {module!r}")
        return module

    def build(self, seed: int) -> nn.Module:
        """A new module on the CPU, ready to play. Its lazy layers have been sized."""
        module = self._make(seed)
        with all_seeded(seed ^ 1), torch.inference_mode(False), torch.no_grad():
            module = copy.deepcopy(module) if self._shares_tensors else module
            self.forward(module.cpu().eval(), self._trial)
        return module

    def stored(self, module: nn.Module) -> list[Tensor]:
        state = self._state(module)
        return [state[key] for key, _ in self.tensors]

    def split(self, values: Floats) -> list[Tensor]:
        """Parameters or moments, as tensors."""
        sizes = [int(np.prod(shape)) for _, shape in self.tensors]
        if sum(sizes) != len(values):
            raise ValueError(f"{self.name} has changed shape since this model was loaded")
        parts = torch.from_numpy(values).split(sizes)  # type: ignore[no-untyped-call]
        return [part.view(shape) for part, (_, shape) in zip(parts, self.tensors, strict=True)]

    def load(self, parameters: Floats, device: torch.device) -> nn.Module:
        """Whatever it does not store comes from seed 0, so that it is the same at every load."""
        module = self.build(0)
        with torch.inference_mode(False), torch.no_grad():
            for own, values in zip(self.stored(module), self.split(parameters), strict=True):
                own.copy_(values if own.is_floating_point() else values.round())
            return module.to(device)

    def first_parameters(self, seed: int) -> Floats:
        return flattened(self.stored(self.build(seed)))

    def forward(self, module: nn.Module, inputs: Tensor) -> Tensor:
        """The module's outputs for rows of zeros and ones, checked."""
        first = next(module.parameters(), None)
        outputs = module(inputs.to(torch.float32 if first is None else first.dtype))
        shape = (len(inputs), self.size.outputs)
        if not isinstance(outputs, Tensor):
            found: object = f"a {type(outputs).__name__}"
        elif outputs.shape == shape or (*outputs.shape, 1) == shape:
            return outputs.reshape(shape).float()
        else:
            found = list(outputs.shape)
        raise ValueError(
            f"with a {self.size.head} head, {self.name} must map [n, {self.size.inputs}] to "
            f"[n, {self.size.outputs}], but for n = {len(inputs)} it gave {found}"
        )

    @cached_property
    def revision(self) -> Revision:
        trained = tuple(own.requires_grad for own in self._sample.parameters())
        code = digest(self._build, repr(self.tensors), trained, *self._settings)
        sums = []
        for module in (self._sample, self.build(0)):
            with all_seeded(0), torch.no_grad():
                sums.append(float(self.forward(module, self._trial).abs().sum()))
        # A module that draws from an unseeded generator is known by its code alone.
        return Revision(code, sums[0] if sums[0] == sums[1] else 0.0)

    @cached_property
    def multiply_adds(self) -> int:
        from torch.nn.attention import SDPBackend, sdpa_kernel
        from torch.utils.flop_counter import FlopCounterMode

        module = self.build(0)
        # The counter cannot see inside fused kernels, which these settings turn off.
        with seeded(0, CPU), torch.enable_grad(), sdpa_kernel(SDPBackend.MATH):
            backend: Any = torch.backends.mkldnn
            before, backend.enabled = backend.enabled, False
            try:
                with FlopCounterMode(display=False) as counter:
                    self.forward(module, self._trial)
            finally:
                backend.enabled = before
        return int(counter.get_total_flops()) // (2 * TRIAL_BOARDS)
