"""Model files as PyTorch modules, and back."""

import hashlib
import json
import os
from dataclasses import dataclass
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from .. import _native
from .._agent import Agent
from .._families import FAMILIES, Size
from ._built_in import Operations, Transformer
from ._design import flattened
from ._devices import CPU, seeded
from ._family import Family


@dataclass
class _Origin:
    """What a loaded module keeps of its file."""

    metadata: dict[str, Any]
    names: list[str]
    checksum: str


@dataclass
class _FirstGuess:
    """minolab adds this to a risk or points head with no kernels, which learns only the rest."""

    weights: Tensor
    bias: float

    def __call__(self, _: nn.Module, inputs: tuple[Tensor], outputs: Tensor) -> Tensor:
        guess = inputs[0] @ self.weights.to(inputs[0]) + self.bias
        return outputs + guess.view_as(outputs)


def _checksum(tensors: dict[str, Tensor], names: list[str]) -> str:
    return hashlib.sha256(flattened(tensors[name] for name in names).tobytes()).hexdigest()


def load(model: str | os.PathLike[str] | Agent) -> nn.Module:
    """A built-in network, a model file or a training folder, as a module on the CPU.

    It maps inputs from `minolab.encode` to minolab's raw outputs, and starts in eval mode. Its
    attributes `arch`, `input`, `head` and `height` say what to encode.
    """
    agent = model if isinstance(model, Agent) else Agent(model)
    contents = agent._player.file(agent._spec)
    if not contents or contents.startswith(b'{"'):
        raise ValueError(f"{agent.name} is not one network, so it has no module")
    fields, described = _native.describe_model(contents)
    size, graph, tensors = Size(*fields), json.loads(described), safetensors.torch.load(contents)
    header = json.loads(contents[8 : 8 + int.from_bytes(contents[:8], "little")])
    metadata = json.loads(header["__metadata__"]["minolab"])
    family = FAMILIES.get(metadata["arch"].split(":")[0])
    if isinstance(family, Family):
        design = family._design(fields)
        module = design.load(flattened(tensors[name] for name, _ in design.tensors), CPU)
    else:
        shapes = {name: tensor.shape for name, tensor in tensors.items()}
        with seeded(0, CPU):
            operations = graph["operations"]
            module = Operations(operations, shapes) if operations else Transformer(size)
        module.load_state_dict(tensors)
    if graph["first_guess"]:
        weights, bias = graph["first_guess"]
        module.register_forward_hook(_FirstGuess(torch.tensor(weights), bias))
    facts = {key: metadata[key] for key in ("arch", "input", "head")} | {"height": size.height}
    vars(module).update({key: value for key, value in facts.items() if not hasattr(module, key)})
    names = sorted(tensors)
    vars(module)["_minolab"] = _Origin(metadata, names, _checksum(tensors, names))
    return module.eval()


def save(module: nn.Module, path: str | os.PathLike[str]) -> Agent:
    """Writes a module that came from `load` as a model file, and returns that as an agent.

    It may have been trained, moved, compiled or wrapped in `DataParallel` meanwhile.
    """
    loaded = next((own for own in module.modules() if "_minolab" in vars(own)), None)
    if loaded is None:
        raise TypeError(
            "save takes a module from minolab.torch.load; for tensors of your own, see "
            "minolab.save_model"
        )
    origin: _Origin = vars(loaded)["_minolab"]
    state, metadata = loaded.state_dict(), origin.metadata
    for name in origin.names:
        if name not in state:
            raise ValueError(
                f"the module has lost its tensor {name}, which {metadata['arch']} needs"
            )
    for name in dict(loaded.named_parameters()).keys() - set(origin.names):
        raise ValueError(f"{metadata['arch']} has no place for the module's tensor {name}")
    tensors = {name: state[name].float().cpu().contiguous().clone() for name in origin.names}
    if _checksum(tensors, origin.names) != origin.checksum:
        # Its history no longer describes it, but it has still seen the same games.
        footprint = ((metadata["provenance"] or {}).get("lineage") or {}).get("footprint")
        metadata = metadata | {"provenance": footprint and {"lineage": {"footprint": footprint}}}
    contents = safetensors.torch.save(tensors, {"minolab": json.dumps(metadata)})
    _native.write_model(os.fspath(path), contents)
    return Agent(path)
