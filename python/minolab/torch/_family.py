"""A PyTorch module as a family of networks."""

import math
from typing import Any

import torch

from .. import _native
from .._arrays import Floats, whole
from .._families import FAMILIES, Registered, Size, current
from ._design import Build, Design
from ._devices import choose
from ._engine import Engine, Network


class Family(Registered):
    """Makes `name` a family for every command of this process, as `mlp` is.

    `build(width, layers)` returns a module that maps [n, inputs] to [n, 40] logits (80 with
    hold), or to [n, 1] for any head but a policy. It is also given `inputs`, `outputs`, `height`
    and `head`, if it has parameters with those names.

    `input` is the one encoding that it takes; with None it takes any. `width` and `layers` are its
    size as an `arch`, and a sweep by `family` takes only the width. `lr` is AdamW's default rate,
    which falls above a width of 64. `device` is where it runs unless a call says otherwise; the
    default is any accelerator.
    """

    def __init__(
        self,
        name: str,
        build: Build,
        input: str | None = None,
        width: int | None = None,
        layers: int = 2,
        lr: float = 0.005,
        device: str | torch.device | None = None,
    ) -> None:
        if not callable(build) or isinstance(build, torch.nn.Module):
            raise TypeError(
                "build must make a new module from a width and a number of layers, as in "
                f"`lambda width, layers: Net(width, layers)`; it is a {type(build).__name__}"
            )
        if not (math.isfinite(lr) and lr > 0):
            raise ValueError(f"lr must be a number above 0, not {lr}")
        self.name, self.build, self.input, self.lr, self.device = name, build, input, lr, device
        self.width = None if width is None else whole("width", width, 1)
        self.layers = whole("layers", layers, 1)
        self._register()

    def _register(self) -> None:
        if FAMILIES.get(self.name) is not self:
            _native.register(self.name, self.input, self.lr, self)
            FAMILIES[self.name] = self

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._register()

    def __repr__(self) -> str:
        return f"Family({self.name!r}, input={self.input!r}, width={self.width})"

    # The native half calls the rest.

    def _design(self, fields: tuple[Any, ...]) -> Design:
        state, size = current(), Size(*fields)
        if (self, size) not in state.designs:
            state.designs[self, size] = Design(self.name, self.build, size)
        design: Design = state.designs[self, size]
        return design

    def _revision(self, fields: tuple[Any, ...]) -> str:
        revisions, key = current().revisions, (self.name, Size(*fields))
        if key not in revisions:
            revisions[key] = self._design(fields).revision
        return str(revisions[key])

    def _device(self) -> torch.device:
        return choose(current().device, self.device)

    def _library(self) -> str:
        where = "on the workers' devices" if current().has_workers else self._device()
        return f"PyTorch {torch.__version__.split('+')[0]}, {where}"

    def _network(self, fields: tuple[Any, ...], parameters: Floats) -> Network:
        return Network(self._design(fields), parameters, self._device())

    def _engine(self, fields: tuple[Any, ...], state: list[Floats], loss: str) -> Engine:
        return Engine(self._design(fields), state, loss, self._device())
