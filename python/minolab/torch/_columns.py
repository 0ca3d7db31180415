"""Inputs and outputs column by column, for a module that treats the board as a sequence."""

import torch
from torch import Tensor

from .._arrays import WIDTH

# The numbers of inputs that can follow a board's: groups of 7 for pieces, and 4 for a clear.
_FOLLOWING = [*range(0, 57, 7), *range(4, 54, 7)]
_LEAST_OF_COLUMNS, _ROW_OF_COLUMNS = 470, 30


def _shared(inputs: int) -> int:
    """How many of the last `inputs` belong to no column."""
    least, row = (_LEAST_OF_COLUMNS, _ROW_OF_COLUMNS) if inputs >= _LEAST_OF_COLUMNS else (0, WIDTH)
    fitting = (count for count in _FOLLOWING if (inputs - least - count) % row == 0)
    return next(fitting, inputs % WIDTH)


def column_features(inputs: int) -> int:
    """The features that `by_column` gives each column, for so many `inputs`."""
    shared = _shared(inputs)
    return (inputs - shared) // WIDTH + WIDTH + shared


def by_column(inputs: Tensor) -> Tensor:
    """Inputs of `columns` or `cells` as [n, 10, features].

    Each column has its own inputs, its place, and all that follow the board's, such as the piece.
    """
    boards, own = len(inputs), inputs.shape[1] - _shared(inputs.shape[1])
    columns = torch.unflatten(inputs[:, :own], 1, (-1, WIDTH)).transpose(1, 2)
    places = torch.eye(WIDTH, dtype=inputs.dtype, device=inputs.device).expand(boards, -1, -1)
    return torch.cat([columns, places, inputs[:, None, own:].expand(-1, WIDTH, -1)], 2)


def join_columns(columns: Tensor) -> Tensor:
    """[n, 40] logits from [n, 10, 4], [n, 80] from [n, 10, 8], or else [n, 1] from [n, 10, 1].

    A column gives the logit of each rotation whose leftmost cell is there. One value is averaged.
    """
    return columns.mean(1) if columns.shape[2] == 1 else columns.transpose(1, 2).flatten(1)
