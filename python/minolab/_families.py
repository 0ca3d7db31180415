"""The families that this process has defined, and what one call knows of them.

Nothing here imports PyTorch.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ._digest import digest


class Size(NamedTuple):
    """The network that a family is asked for."""

    width: int
    layers: int
    inputs: int
    outputs: int
    height: int
    head: str


class Revision(NamedTuple):
    """What tells one version of a module from another."""

    code: str
    """A digest of its code and its layers' settings."""
    outputs: float
    """The sum of its first outputs, which shows what it reads from elsewhere."""

    def __str__(self) -> str:
        return digest(self.code, f"{self.outputs:.2e}")

    def matches(self, other: "Revision") -> bool:
        """Whether they are the same but for another machine's rounding."""
        return self.code == other.code and math.isclose(self.outputs, other.outputs, rel_tol=1e-3)


class Registered:
    """What the commands need of a family."""

    name: str
    width: int | None
    layers: int

    def _register(self) -> None:
        raise NotImplementedError

    def _design(self, fields: tuple[Any, ...]) -> Any:
        raise NotImplementedError


FAMILIES: dict[str, Registered] = {}


@dataclass
class CallState:
    """Designs last for one call, since a notebook may define a class again between two."""

    device: str | None = None
    designs: dict[tuple[Registered, Size], Any] = field(default_factory=dict)
    revisions: dict[tuple[str, Size], Revision] = field(default_factory=dict)
    """A worker is given those of the process that sent its work, so that both name cells alike."""
    has_workers: bool = False
    """Whether an executor does its work, on devices that this process must not look at."""


_state: ContextVar[CallState | None] = ContextVar("minolab_call", default=None)


def current() -> CallState:
    return _state.get() or CallState()


@contextmanager
def within(state: CallState) -> Iterator[None]:
    token = _state.set(state)
    try:
        yield
    finally:
        _state.reset(token)
