"""Getting along with `torch.compile`. Nothing here loads the compiler, which takes seconds."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

from ._devices import GLOBALS

# The graphs that had been compiled when the last run began.
_graphs: int | None = None


@contextmanager
def uncompiled() -> Iterator[None]:
    """For the few passes that try a module, which are not worth compiling."""
    is_loaded = "torch._dynamo" in sys.modules
    with GLOBALS, torch.compiler.set_stance("force_eager") if is_loaded else nullcontext():
        yield


def begin_run() -> None:
    """Makes the compiler forget what earlier runs have compiled, as if each had its own process.

    It compiles one function only 8 times, so the later cells of a sweep would run eagerly.
    """
    global _graphs
    utilities = sys.modules.get("torch._dynamo.utils")
    graphs = utilities.counters["stats"]["unique_graphs"] if utilities else 0
    with GLOBALS:
        if _graphs not in (None, graphs):
            torch.compiler.reset()
        _graphs = graphs
