"""The families that this process has defined, and what one call knows of them.

Nothing here imports PyTorch.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Size(NamedTuple):
    """The network that a family is asked for."""

    width: int
    layers: int
    inputs: int
    outputs: int
    height: int
    head: str


class Registered:
    """What the commands need of a family."""

    name: str
    width: int | None
    layers: int

    def _register(self) -> None:
        raise NotImplementedError


FAMILIES: dict[str, Registered] = {}


@dataclass
class CallState:
    """Designs last for one call, since a notebook may define a class again between two."""

    device: str | None = None
    designs: dict[tuple[Registered, Size], Any] = field(default_factory=dict)
    revisions: dict[tuple[str, Size], str] = field(default_factory=dict)
    """A worker is given those of the process that sent its work, so that both name cells alike."""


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
