"""The families that this process has defined, and what one call knows of them.

Nothing here imports PyTorch.
"""

import sys
from collections.abc import Callable, Iterator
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
    loss: str
    """That of its head."""
    encoding: str
    rules: str
    """As JSON, as are the options."""
    options: str


class Registered:
    """What the commands need of a family."""

    name: str
    width: int | None
    layers: int
    options: dict[str, Any]
    build: Callable[..., Any]

    def _register(self) -> None:
        raise NotImplementedError

    def _fact(self, fields: tuple[Any, ...], name: str) -> Any:
        raise NotImplementedError

    def _open_device(self) -> None:
        raise NotImplementedError


FAMILIES: dict[str, Registered] = {}


@dataclass
class CallState:
    """It lasts for one call, since a notebook may define a class again between two."""

    device: str | None = None
    threads: int | None = None
    ask_worker: Callable[[Registered, Size, str], Any] | None = None
    """If an executor does the work, this finds a fact there, and this process opens no device."""
    facts: dict[tuple[str, Size, str], Any] = field(default_factory=dict)
    """What is known of each family at each size. A worker is given its caller's."""
    faults: dict[tuple[str, Size, str], Exception] = field(default_factory=dict)
    """What was raised in place of a fact."""
    designs: dict[tuple[Registered, Size], Any] = field(default_factory=dict)

    def for_its_models(self) -> "CallState":
        """A state in which to load this call's models later, on no device that it did not open.

        If it had workers, the models are checked only by the next call that plays them.
        """
        facts: dict[tuple[str, Size, str], Any] = {}
        for (family, size, name), fact in self.facts.items() if self.ask_worker else ():
            if name == "tensors":
                facts |= {(family, size, name): fact, (family, size, "rounding"): None}
        return CallState(self.device, self.threads, facts=facts)


_state: ContextVar[CallState | None] = ContextVar("minolab_call", default=None)
# The command line's, which all its threads share.
_of_process: CallState | None = None


def current() -> CallState:
    return _state.get() or _of_process or CallState()


@contextmanager
def within(state: CallState) -> Iterator[None]:
    """Makes `state` that of this thread, and holds PyTorch to its threads."""
    torch = sys.modules.get("torch") if state.threads else None
    token, before = _state.set(state), torch and torch.get_num_threads()
    try:
        if torch and before != state.threads:
            torch.set_num_threads(state.threads)
        yield
    finally:
        _state.reset(token)
        if torch and torch.get_num_threads() != before:
            torch.set_num_threads(before)


def share_with_every_thread(state: CallState) -> None:
    global _of_process
    _of_process = state
