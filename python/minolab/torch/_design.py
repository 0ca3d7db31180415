"""One size of a user's module: how it is built, what it stores, and what it costs."""

import inspect
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._arrays import Floats
from .._digest import digest
from .._families import Size
from ._devices import CPU, seeded

Build = Callable[..., nn.Module]

# Boards in the forward pass that tries a new module.
TRIAL_BOARDS = 3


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


class Design:
    def __init__(self, name: str, build: Build, size: Size) -> None:
        self.name, self.size, self._build = f"{name}:{size.width}x{size.layers}", size, build
        generator = np.random.RandomState(0)
        self._trial = torch.from_numpy(generator.rand(TRIAL_BOARDS, size.inputs) < 0.2)
        self._sample = self.build(0)
        stored: dict[int, tuple[str, list[int]]] = {}
        for key, own in self._state(self._sample).items():
            # A tied tensor is stored under its first name.
            if _is_storable(own):
                stored.setdefault(id(own), (key, list(own.shape)))
        self.tensors = list(stored.values())
        if not any(own.requires_grad for own in self._sample.parameters()):
            raise ValueError(f"{self.name} has no parameters to train")

    @staticmethod
    def _state(module: nn.Module) -> dict[str, Any]:
        return module.state_dict(keep_vars=True)

    def build(self, seed: int) -> nn.Module:
        """A new module on the CPU, ready to play. Its lazy layers have been sized."""
        wanted = inspect.signature(self._build).parameters
        more = {key: value for key, value in self.size._asdict().items() if key in wanted}
        more = {key: value for key, value in more.items() if key not in list(wanted)[:2]}
        with seeded(seed, CPU), torch.inference_mode(False):
            module = self._build(self.size.width, self.size.layers, **more)
            if not isinstance(module, nn.Module):
                raise TypeError(f"{self.name} must be built as an nn.Module, not {module!r}")
            with torch.no_grad():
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
    def revision(self) -> str:
        """A digest of its code and its settings, and roughly of its outputs, which show whatever
        it reads from a list or a file."""
        parts: list[Any] = [self._build, repr(self.tensors)]
        for layer in self._sample.modules():
            settings = [own for own in vars(layer).items() if not own[0].startswith("_")]
            parts += [type(layer), *settings]
        with seeded(0, CPU), torch.no_grad():
            outputs = self.forward(self._sample, self._trial)
        return digest(*parts, f"{float(outputs.abs().sum()):.2e}")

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
