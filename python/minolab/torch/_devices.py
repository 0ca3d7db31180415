"""Where a module runs, and its random numbers there."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

CPU = torch.device("cpu")

# The generators are shared by all threads, as is the compiler's stance.
GLOBALS = threading.RLock()


def _name(asked: str | None, usual: str | torch.device | None) -> str:
    name = (asked or "auto").split(",")[0].lower()
    return str(usual or "auto") if name == "auto" else name


def is_surely_cpu(asked: str | None, usual: str | torch.device | None) -> bool:
    """Whether `choose` gives the CPU on any machine."""
    return _name(asked, usual) == "cpu"


def choose(asked: str | None, usual: str | torch.device | None) -> torch.device:
    """The device of the call, or else of the family, or else any accelerator."""
    if is_surely_cpu(asked, usual):
        # Even looking for an accelerator would keep this process's forks from using it.
        return CPU
    name = _name(asked, usual)
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return accelerator or CPU
    kind, colon, index = name.partition(":")
    if kind in ("gpu", "wgpu"):
        if accelerator is None:
            raise ValueError(f'PyTorch has no accelerator here for device="{name}"; use "cpu"')
        kind = accelerator.type
    return torch.device(kind + colon + index)


def reseed(seed: int, device: torch.device) -> None:
    """Seeds PyTorch, NumPy and Python. It is for use inside `seeded`."""
    torch.default_generator.manual_seed(seed)
    np.random.seed(seed % 2**32)
    random.seed(seed)
    if device.type != "cpu":
        state = torch.Generator(device).manual_seed(seed).get_state()
        torch.get_device_module(device).set_rng_state(state, device)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Random numbers inside follow from `seed`, and the user's own go on undisturbed afterwards.
    Nor does a user's `inference_mode` reach inside."""
    with GLOBALS, torch.inference_mode(False):
        torchs, numpys, pythons = torch.get_rng_state(), np.random.get_state(), random.getstate()
        module = None if device.type == "cpu" else torch.get_device_module(device)
        there = module and module.get_rng_state(device)
        try:
            reseed(seed, device)
            yield
        finally:
            torch.set_rng_state(torchs)
            np.random.set_state(numpys)
            random.setstate(pythons)
            if module:
                module.set_rng_state(there, device)
