"""The encodings and the mask in plain NumPy, from docs/formats.md: the native code's twin."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Floats = NDArray[np.float32]

# Each piece's rotations, top row first, in the order of the pieces' numbers: I O T S Z J L.
SHAPES = [
    ["####", "#/#/#/#"],
    ["##/##"],
    [".#./###", "#./##/#.", "###/.#.", ".#/##/.#"],
    [".##/##.", "#./##/.#"],
    ["##./.##", ".#/##/#."],
    ["#../###", "##/#./#.", "###/..#", ".#/.#/##"],
    ["..#/###", "#./#./##", "###/#..", "##/.#/.#"],
]


def _cells(boards: Ints, height: int) -> Bools:
    """[board, row, column], with row 0 at the floor."""
    return np.asarray(boards[:, None, :] >> np.arange(height)[:, None] & 1, dtype=np.bool_)


def _tops(cells: Bools) -> Ints:
    return np.asarray((cells * np.arange(1, cells.shape[1] + 1)[:, None]).max(axis=1))


def _one_hot(values: Ints, size: int) -> Bools:
    return np.asarray(values[..., None] == np.arange(size))


def encode(boards: Ints, encoding: str, height: int, pieces: Ints | None = None) -> Floats:
    """The inputs of a network, from [n, 10] column bitmasks. Only a policy head takes `pieces`."""
    cells = _cells(boards, height)
    tops = _tops(cells)
    depth = tops[:, None, :] - 1 - np.arange(height)[:, None]
    holes = ~cells & (depth >= 0)
    heights = _one_hot(tops, height + 1).swapaxes(1, 2)

    if encoding == "cells":
        blocks = [cells]
    elif encoding == "steps":
        blocks = [_one_hot(np.diff(tops).clip(-3, 3) + 3, 7)]
    elif encoding == "heights-holes":
        steps = _one_hot(np.diff(tops).clip(-4, 4) + 4, 9)
        blocks = [steps, _one_hot(holes.sum(axis=1).clip(max=3), 4), heights]
    elif encoding == "patterns":
        walled = np.pad(tops, ((0, 0), (1, 1)), constant_values=99)
        left, right = walled[:, :-2] - tops, walled[:, 2:] - tops
        well = np.minimum(left, right)
        rows = 2 * cells.sum(axis=2) + holes.any(axis=2)
        blocks = [
            _one_hot(9 * left.clip(-4, 4) + right.clip(-4, 4) + 40, 81),
            np.asarray(_one_hot(np.where(holes, depth.clip(max=11), -1), 12).any(axis=1)),
            heights,
            holes,
            _one_hot(np.where((depth >= 0).any(axis=2), rows, -1), 20),
            _one_hot(np.where(well >= 3, well, -1), height + 1).swapaxes(1, 2),
        ]
    elif encoding == "columns":
        steps = np.pad(np.diff(tops).clip(-4, 4) + 4, ((0, 0), (0, 1)), constant_values=9)
        empty = np.pad(10 - cells.sum(axis=2), ((0, 0), (0, 4)), constant_values=10)
        gaps = [np.take_along_axis(empty, tops + above, axis=1) - 1 for above in range(4)]
        cover = np.where(holes, depth, 99).min(axis=1)
        features = [
            _one_hot(holes.sum(axis=1).clip(max=3), 4),
            _one_hot(steps, 10),
            *(_one_hot(row, 4) for row in gaps),
            _one_hot(np.where(cover < 99, cover.clip(max=4) - 1, -1), 4),
        ]
        blocks = [cells, holes, heights, *(feature.swapaxes(1, 2) for feature in features)]
    else:
        raise ValueError(f"{encoding!r} is not an encoding")
    if pieces is not None:
        blocks.append(_one_hot(pieces, 7))
    return np.hstack([block.reshape(len(boards), -1) for block in blocks]).astype(np.float32)


def safe_actions(boards: Ints, pieces: Ints, rules: Mapping[str, Any]) -> Bools:
    """[n, 40]: which actions exist and do not lose. Leave the others out of the softmax."""
    safe = np.zeros((len(boards), 40), dtype=np.bool_)
    all_tops = _tops(_cells(boards, rules["height"]))
    for piece, rotations in enumerate(SHAPES):
        own = pieces == piece
        for rotation, shape in enumerate(rotations):
            grid = np.array([[cell == "#" for cell in row] for row in shape.split("/")[::-1]])
            masks = (grid << np.arange(len(grid))[:, None]).sum(axis=0)
            for column in range(11 - len(masks)):
                span = slice(column, column + len(masks))
                row = (all_tops[own, span] - grid.argmax(axis=0)).max(axis=1)
                top = row + len(grid)
                if rules["overflow"] == "clear-first":
                    landed = boards[own]
                    landed[:, span] |= masks << row[:, None]
                    top -= np.bitwise_count(np.bitwise_and.reduce(landed, axis=1))
                safe[own, 10 * rotation + column] = top <= rules["height"]
    return safe
