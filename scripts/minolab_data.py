"""minolab's datasets as NumPy batches, and NumPy or PyTorch weights as minolab's models.

    for inputs, safe, actions in batches("datasets/tuned", "train", "heights-holes"):
        ...

It needs safetensors and the `minolab` package, whose `encode`, `safe_actions` and `Dataset` do the
work and offer more.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

import minolab

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Floats = NDArray[np.float32]


def encode(boards: Ints, encoding: str, height: int, pieces: Ints | None = None) -> Floats:
    """The inputs of a network, from [n, 10] column bitmasks. Only a policy head takes `pieces`."""
    return minolab.encode(boards, pieces, encoding, height)


def safe_actions(boards: Ints, pieces: Ints, rules: Mapping[str, Any]) -> Bools:
    """[n, 40]: which actions exist and do not lose. Leave the others out of the softmax."""
    return minolab.safe_actions(boards, pieces, rules["height"], rules["overflow"])


def read_manifest(folder: str | Path) -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads((Path(folder) / "manifest.json").read_text("utf-8"))
    if manifest["version"] > 1:
        raise ValueError(f"{folder} has a newer format than this module reads")
    return manifest


def batches(
    folder: str | Path, split: str, encoding: str, size: int = 1024, seed: int | None = None
) -> Iterator[tuple[Floats, Bools, Ints]]:
    """One pass of (inputs, safe actions, labels) for a policy head, shuffled by any `seed`."""
    for batch in minolab.Dataset(folder).batches(split, encoding, size, seed):
        yield batch.inputs, batch.safe, batch.actions


def save_model(
    path: str | Path,
    tensors: Mapping[str, Floats],
    arch: str,
    encoding: str,
    rules: Mapping[str, Any],
    head: str = "policy",
) -> None:
    """Writes a model that `minolab eval` plays, from tensors such as `hidden.0.weight`."""
    metadata = {"format": "minolab-model", "version": 1, "arch": arch, "input": encoding}
    metadata |= {"head": head, "rules": dict(rules)}
    arrays = {name: np.ascontiguousarray(values, np.float32) for name, values in tensors.items()}
    save_file(arrays, str(path), metadata={"minolab": json.dumps(metadata)})
