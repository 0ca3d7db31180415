"""minolab's own families as PyTorch modules. Their `state_dict` has the names of the model file."""

from typing import Any

import torch
from torch import Tensor, nn

from .._arrays import WIDTH
from .._families import Size
from ._columns import by_column, column_features, join_columns


class Operations(nn.Module):
    """A family that has kernels, from its list of operations.

    Each value is [n, channels, rows, columns], and a plain vector has one cell.
    """

    def __init__(self, operations: list[dict[str, Any]], shapes: dict[str, torch.Size]) -> None:
        super().__init__()
        self.operations = operations
        self.activations = nn.ModuleList(nn.ReLU() for own in operations if own["kind"] == "relu")
        for operation in operations:
            if operation["sources"]:
                self.register_buffer("sources", torch.tensor(operation["sources"]), False)
            if name := operation["layer"]:
                self._add(
                    name, _layer(operation, shapes[f"{name}.weight"], f"{name}.bias" in shapes)
                )

    def _add(self, name: str, layer: nn.Module) -> None:
        parent: nn.Module = self
        *path, last = name.split(".")
        for part in path:
            if not hasattr(parent, part):
                parent.add_module(part, nn.ModuleDict())
            parent = parent.get_submodule(part)
        parent.add_module(last, layer)

    def forward(self, inputs: Tensor) -> Tensor:
        values: list[Tensor] = []
        activations = iter(self.activations)
        for operation in self.operations:
            operands = [values[index] for index in operation["operands"]] or [inputs]
            if operation["kind"] == "relu":
                values.append(self._activate(next(activations), *operands))
            else:
                values.append(self._apply_one(operation, *operands))
        return values[-1].flatten(1)

    @staticmethod
    def _activate(activation: nn.Module, value: Tensor) -> Any:
        if getattr(activation, "inplace", False):
            # A later operation may read the same value.
            value = value.clone()
        return activation(value)

    def _apply_one(self, operation: dict[str, Any], value: Tensor, *other: Tensor) -> Any:
        rows, columns, channels = operation["shape"]
        layer = self.get_submodule(operation["layer"] or "")
        match operation["kind"]:
            case "planes":
                constants = [torch.zeros_like(value[:, :1]), torch.ones_like(value[:, :1])]
                cells = torch.cat([value, *constants], 1)[:, self.get_buffer("sources")]
                return torch.unflatten(cells, 1, (rows, columns, channels)).movedim(3, 1)
            case "linear":
                return layer(value.flatten(1))[:, :, None, None]
            case "convolution":
                return layer(value)
            case "norm":
                return layer(value.movedim(1, 3)).movedim(3, 1)
            case "mean":
                return value.mean((2, 3) if columns == 1 else 2, keepdim=True)
            case "flatten":
                return value.flatten(1)[:, :, None, None]
            case _:
                return value + other[0]


def _layer(operation: dict[str, Any], shape: torch.Size, bias: bool) -> nn.Module:
    if operation["kind"] == "norm":
        return nn.LayerNorm(shape[0], operation["epsilon"], bias=bias)
    if operation["kind"] == "convolution":
        return nn.Conv2d(shape[1], shape[0], (shape[2], shape[3]), padding="same", bias=bias)
    return nn.Linear(shape[1], shape[0], bias)


class _Linear(nn.Module):
    """As Burn stores one, with a weight of [inputs, outputs]."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs @ self.weight + self.bias


class _Norm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gamma, self.beta = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.layer_norm(inputs, self.gamma.shape, self.gamma, self.beta)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = max(heads for heads in range(1, 5) if width % heads == 0)
        names = ("query", "key", "value", "output")
        self.mha = nn.ModuleDict({name: _Linear(width, width) for name in names})
        inner, outer = _Linear(width, 2 * width), _Linear(2 * width, width)
        self.pwff = nn.ModuleDict({"linear_inner": inner, "linear_outer": outer})
        self.norm_1, self.norm_2 = _Norm(width), _Norm(width)
        self.activation = nn.ReLU()

    def forward(self, columns: Tensor) -> Any:
        normed = self.norm_2(columns)
        query, key, value = (
            self.mha[name](normed).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for name in ("query", "key", "value")
        )
        attended = nn.functional.scaled_dot_product_attention(query, key, value)
        columns = columns + self.mha["output"](attended.transpose(1, 2).flatten(2))
        hidden = self.activation(self.pwff["linear_inner"](self.norm_1(columns)))
        return columns + self.pwff["linear_outer"](hidden)


class Transformer(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.embed = _Linear(column_features(size.inputs), size.width)
        layers = nn.Sequential(*(_Block(size.width) for _ in range(size.layers)))
        self.encoder = nn.ModuleDict({"layers": layers})
        self.norm = _Norm(size.width)
        self.output = _Linear(size.width, max(size.outputs // WIDTH, 1))

    def forward(self, inputs: Tensor) -> Tensor:
        columns = self.encoder["layers"](self.embed(by_column(inputs)))
        return join_columns(self.output(self.norm(columns)))
