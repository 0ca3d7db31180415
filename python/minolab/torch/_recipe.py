"""A family's own functions, and calling each with what it asks for."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .. import _native
from .._families import Size
from .._function import ask, parameters_of
from .._queues import NAMES
from ._batch import Rows

Function = Callable[..., Any]
# What `build` is given, if it has parameters with these names.
OF_SIZE = ("width", "layers", "inputs", "outputs", "height", "head")
# The same for `input`.
OF_POSITION = (*NAMES, "lines")


class Functions(NamedTuple):
    build: Function
    input: Function | None
    optimizer: Function | None
    loss: Function | None

    def options_for(self, function: Function, options: dict[str, Any]) -> dict[str, Any]:
        """Those of `options` that `function` names. With `**`, `build` also gets any left over."""

        def names(own: Function) -> set[str]:
            return {parameter.name for parameter in parameters_of(own)}

        taken = names(function)
        if function is self.build and any(
            own.kind == own.VAR_KEYWORD for own in parameters_of(function)
        ):
            taken |= options.keys() - {name for own in self if own for name in names(own)}
        return {name: value for name, value in options.items() if name in taken}


def _like(default: Any, value: Any) -> Any:
    """A `value` from JSON, with the type of the option's `default` where that was lost."""
    if isinstance(default, tuple) and isinstance(value, list):
        return tuple(value)
    return float(value) if isinstance(default, float) and type(value) is int else value


class Recipe:
    """The functions of the family called `family`, for one size and one value of each option."""

    def __init__(
        self, family: str, functions: Functions, defaults: dict[str, Any], size: Size
    ) -> None:
        self.name, self.functions = f"{family}:{size.width}x{size.layers}", functions
        self.size, self.rules = size, _native.Rules.from_json(size.rules)
        given = json.loads(size.options) or {}
        options = {name: _like(own, given.get(name, own)) for name, own in defaults.items()}
        self._options = {
            role: functions.options_for(function, options)
            for role, function in functions._asdict().items()
            if function
        }
        wanted = parameters_of(functions.input)[2:] if functions.input else []
        self._wanted = [own.name for own in wanted if own.name in OF_POSITION]

    def call(self, role: str, *arguments: Any, **more: Any) -> Any:
        return getattr(self.functions, role)(*arguments, **more, **self._options[role])

    def build(self, inputs: int) -> nn.Module:
        wanted = [own.name for own in parameters_of(self.functions.build)]
        size = {name: getattr(self.size, name) for name in OF_SIZE} | {"inputs": inputs}
        is_named = {"width", "layers"} <= set(wanted)
        first = () if is_named else (size.pop("width"), size.pop("layers"))
        named = {name: size[name] for name in wanted[len(first) :] if name in size}
        module = self.call("build", *first, **named)
        if not isinstance(module, nn.Module):
            raise TypeError(f"{self.name} must be built as an nn.Module, not {module!r}")
        return module

    def inputs(self, rows: Rows) -> Tensor:
        """What the module is given for `rows`, in whatever type and on whatever device."""
        if self.functions.input is None:
            return torch.from_numpy(rows)
        # Its rows are those of `cells`, which show all that a network may see.
        positions, lines = _native.decode(rows, self.size.head, self.rules)
        pieces = positions.pieces() if self.size.head == "policy" else None
        more = self._options["input"] | ({"lines": lines} if "lines" in self._wanted else {})
        inputs = ask(self.functions.input, self._wanted, positions, pieces, **more)
        shape = list(getattr(inputs, "shape", []))
        if len(shape) != 2 or shape[0] != len(rows):
            found = shape or f"a {type(inputs).__name__}"
            raise ValueError(
                f"the input function of {self.name} must give an array or a tensor of [n, inputs], "
                f"but for n = {len(rows)} it gave {found}"
            )
        return inputs if isinstance(inputs, Tensor) else torch.from_numpy(np.array(inputs))
