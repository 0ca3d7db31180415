"""Inputs and outputs column by column, for a module that treats the board as a sequence."""

import torch
from torch import Tensor

from .._arrays import WIDTH


def column_features(inputs: int, piece_inputs: int | None = None) -> int:
    """The features that `by_column` gives each column, for so many `inputs`."""
    shared = inputs % WIDTH if piece_inputs is None else piece_inputs
    return (inputs - shared) // WIDTH + WIDTH + shared


def by_column(inputs: Tensor, piece_inputs: int | None = None) -> Tensor:
    """Inputs of `columns` or `cells` as [n, 10, features].

    Each column has its own inputs, its place, and the last `piece_inputs`, which give the pieces.
    A family's `build` is told their number. Only the classic game's can be left out.
    """
    boards, width = inputs.shape
    own = width - (width % WIDTH if piece_inputs is None else piece_inputs)
    columns = torch.unflatten(inputs[:, :own], 1, (-1, WIDTH)).transpose(1, 2)
    places = torch.eye(WIDTH, dtype=inputs.dtype, device=inputs.device).expand(boards, -1, -1)
    return torch.cat([columns, places, inputs[:, None, own:].expand(-1, WIDTH, -1)], 2)


def join_columns(columns: Tensor) -> Tensor:
    """A policy's [n, 40] from [n, 10, 4], or [n, 80] from [n, 10, 8]; or else [n, 1] from [n, 10, 1].

    A column gives the logit of each rotation whose leftmost cell is there. One value is averaged.
    """
    return columns.mean(1) if columns.shape[2] == 1 else columns.transpose(1, 2).flatten(1)
