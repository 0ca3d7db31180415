"""The values of a module that its model holds, and the 32-bit floats that stand for them."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from .._arrays import Floats

LARGEST = torch.finfo(torch.float32).max


def _places(values: Any, prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The name, the container and the key of each number and dense tensor in a `state_dict`."""
    for key, value in values.items() if isinstance(values, dict) else enumerate(values):
        if isinstance(value, dict | list):
            yield from _places(value, f"{prefix}{key}.")
        elif isinstance(value, int | float) or getattr(value, "layout", None) == torch.strided:
            yield f"{prefix}{key}", values, key


def as_real(value: Tensor | float) -> Tensor:
    if not isinstance(value, Tensor):
        return torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None)
    return torch.view_as_real(value.detach()) if value.is_complex() else value.detach()


def values_of(module: nn.Module) -> dict[str, Tensor]:
    """Those of its `state_dict`, as real tensors. A tied one is there under its first name."""
    found: dict[int | str, tuple[str, Tensor]] = {}
    for name, container, key in _places(module.state_dict(keep_vars=True)):
        value = container[key]
        if not nn.parameter.is_lazy(value):
            known_by = id(value) if isinstance(value, Tensor) else name
            found.setdefault(known_by, (name, as_real(value)))
    return {name: tensor for name, tensor in found.values() if tensor.numel()}


def is_weight(value: Any) -> bool:
    """Whether a model holds it even if training leaves it alone. A mask of -inf, or an integer too
    large for a float, is left to the module's own code."""
    if not isinstance(value, Tensor) or isinstance(value, nn.Parameter):
        return isinstance(value, Tensor)
    if value.is_floating_point():
        return bool(value.isfinite().all())
    return not value.is_complex() and torch.equal(value.float().to(value.dtype), value)


def flattened(tensors: Iterable[Tensor]) -> Floats:
    values: Floats = torch.cat([own.detach().reshape(-1).float().cpu() for own in tensors]).numpy()
    return values


def bounded(tensor: Tensor) -> Tensor:
    """With the largest 32-bit float for infinity, as a running minimum starts at."""
    if not tensor.is_floating_point():
        return tensor
    most = min(LARGEST, torch.finfo(tensor.dtype).max)
    return tensor.clamp(-most, most)


def in_type_of(own: Tensor, values: Tensor) -> Tensor:
    """`values` in the type of `own`, whose exact value is taken wherever they stand for that."""
    values = values.to(own.device)
    if values.dtype == own.dtype and own.dtype != torch.float32:
        return torch.where(values == bounded(own), own, values)
    converted = (values if own.is_floating_point() else values.float().round()).to(own.dtype)
    return torch.where(values.float() == bounded(own).float(), own, converted)


def assign(module: nn.Module, values: dict[str, Tensor]) -> None:
    state = module.state_dict()
    for name, container, key in _places(state):
        if name in values:
            own = as_real(container[key])
            own.copy_(in_type_of(own, values[name]))
            if not isinstance(container[key], Tensor):
                container[key] = own.item()
    # The tensors were changed in place, but a module's extra state is a copy.
    module.load_state_dict(state)
