"""Nested state, such as an optimiser's, as named tensors. Reading it back runs no stored code."""

import json
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

# The tensor of bytes that holds, as JSON, how the others nest and all that is not a tensor.
LAYOUT = "layout"
SEQUENCES: dict[str, Any] = {"size": torch.Size, "tuple": tuple, "list": list, "set": set}
# Stands for a function or a device, which is taken from the state that is being restored.
KEPT = object()


def to_tensors(state: Any) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}

    def describe(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            kind = "array" if isinstance(value, np.ndarray) else "scalar"
            return {kind: describe(torch.from_numpy(np.array(value)), name)}
        if isinstance(value, bool | int | float | str | None):
            return value
        if isinstance(value, Tensor):
            return describe_tensor(value.detach(), name)
        if isinstance(value, Mapping):
            pairs = value.items()
            return {
                "dict": [
                    [describe(key, name), describe(own, f"{name}{key}.")] for key, own in pairs
                ]
            }
        if isinstance(value, deque):
            return {"deque": describe((list(value), value.maxlen), name)}
        for kind, sequence in SEQUENCES.items():
            if isinstance(value, sequence):
                return {kind: [describe(own, f"{name}{place}.") for place, own in enumerate(value)]}
        if isinstance(value, torch.Generator):
            return {"generator": describe((str(value.device), value.get_state()), name)}
        if callable(value) or isinstance(value, torch.device | torch.dtype):
            return {"kept": None}
        raise TypeError(
            f"a checkpoint cannot hold {name[:-1]}, a {type(value).__name__}, since nothing in it "
            "is pickled; keep tensors, arrays, numbers and text there, in lists and dictionaries"
        )

    def describe_tensor(tensor: Tensor, name: str) -> Any:
        if tensor.is_sparse:
            return {"sparse": describe((tensor._indices(), tensor._values(), tensor.shape), name)}
        if tensor.is_complex():
            return {"complex": describe(torch.view_as_real(tensor.resolve_conj()), name)}
        key = name[:-1] if name[:-1] not in tensors else f"{name}{len(tensors)}"
        tensors[key] = tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
        return {"tensor": key}

    layout = bytearray(json.dumps(describe(state, "")).encode())
    return tensors | {LAYOUT: torch.frombuffer(layout, dtype=torch.uint8)}


def from_tensors(tensors: dict[str, Tensor]) -> Any:
    def read(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        ((kind, inner),) = node.items()
        if kind in SEQUENCES:
            return SEQUENCES[kind](map(read, inner))
        match kind:
            case "tensor":
                return tensors[inner].clone()
            case "dict":
                return {read(key): read(value) for key, value in inner}
            case "array":
                return read(inner).numpy()
            case "scalar":
                return read(inner).numpy()[()]
            case "deque":
                return deque(*read(inner))
            case "complex":
                return torch.view_as_complex(read(inner))
            case "sparse":
                return torch.sparse_coo_tensor(*read(inner), check_invariants=True)
            case "generator":
                device, state = read(inner)
                return torch.Generator(device).set_state(state)
        return KEPT

    return read(json.loads(tensors[LAYOUT].numpy().tobytes()))


def restored(saved: Any, present: Any) -> Any:
    """`saved`, with each tensor on the device of its fellow in `present`."""
    if saved is KEPT:
        return present
    if isinstance(saved, Tensor) and isinstance(present, Tensor):
        return saved.to(present.device)
    if isinstance(saved, dict) and isinstance(present, Mapping):
        return {key: restored(own, present.get(key)) for key, own in saved.items()}
    if type(saved) in (list, tuple) and isinstance(present, list | tuple):
        fellows = [*present, *[None] * len(saved)]
        return type(saved)(restored(own, fellows[place]) for place, own in enumerate(saved))
    return saved
