"""Where a module runs, and its random numbers there."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

CPU = torch.device("cpu")

# PyTorch has one generator for each device, whatever the thread.
_GENERATORS = threading.RLock()


def choose(asked: str | None, usual: str | torch.device | None) -> torch.device:
    """The device of the call, or else of the family, or else any accelerator."""
    name = (asked or "auto").split(",")[0].lower()
    if name == "auto":
        name = str(usual or "auto")
    if name == "cpu":
        # Even looking for an accelerator would keep this process's forks from using it.
        return CPU
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return accelerator or CPU
    kind, colon, index = name.partition(":")
    if kind in ("gpu", "wgpu"):
        if accelerator is None:
            raise ValueError(f'PyTorch has no accelerator here for device="{name}"; use "cpu"')
        kind = accelerator.type
    return torch.device(kind + colon + index)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Random numbers inside follow from `seed`, and the user's own go on undisturbed afterwards."""
    with _GENERATORS:
        before = torch.get_rng_state()
        torch.default_generator.manual_seed(seed)
        module = None if device.type == "cpu" else torch.get_device_module(device)
        if module:
            there = module.get_rng_state(device)
            module.set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        try:
            yield
        finally:
            torch.set_rng_state(before)
            if module:
                module.set_rng_state(there, device)


@contextmanager
def all_seeded(seed: int) -> Iterator[None]:
    """The same on the CPU, and for the global generators of NumPy and Python too."""
    with seeded(seed, CPU):
        numpys, pythons = np.random.get_state(), random.getstate()
        np.random.seed(seed % 2**32)
        random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(numpys)
            random.setstate(pythons)
