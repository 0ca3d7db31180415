"""The encodings and the mask in plain NumPy, from docs/formats.md: the native code's twin."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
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


def _kinds(cells: Bools, holes: Bools) -> Ints:
    """Each row's kind, and then that of an empty row."""
    counts, holed = (~cells & ~holes).sum(axis=1), holes.any(axis=1)
    kinds = np.select([counts == 0, holed, counts < 3, counts < 5], [0, 1, counts + 1, 4], 5)
    return np.append(kinds, 5)


def _shapes(cells: Bools, holes: Bools) -> Bools:
    """What `patterns-shapes` adds for one board."""
    walled, kinds = np.pad((cells | holes).sum(axis=0), 1, constant_values=99), _kinds(cells, holes)
    on = []
    for window in sliding_window_view(walled, 4):
        (b, *_), (a, m, _) = sorted(
            list(np.diff(w).clip(-3, 3) + 3) for w in (window, window[::-1])
        )
        on.append(35 * (a * (a + 1) // 2 + b) + 5 * m + kinds[window.min()] - 1)
    for window in sliding_window_view(walled, 7):
        most = np.array([1, 2, 2])
        b, a = sorted(
            np.diff(w[:4]).clip(-most, most) @ [25, 5, 1] + 37 for w in (window, window[::-1])
        )
        on.append(980 + a * (a + 1) // 2 + b)
    return np.isin(np.arange(3830), on)


def _row_inputs(cells: Bools, holes: Bools) -> Bools:
    """What `patterns-rows` adds for one board."""
    cells, holes = (np.pad(grid, ((0, 2), (0, 0))) for grid in (cells, holes))
    is_open, holed = ~cells & ~holes, holes.any(axis=1)
    tops, counts, kinds = (~is_open).sum(axis=0), is_open.sum(axis=1), _kinds(cells, holes)
    walled = np.pad(tops, 1, constant_values=99)
    left, right = ((side - tops).clip(-1, 2) + 1 for side in (walled[:-2], walled[2:]))

    def cost(rows):
        return min((~cells[rows]).sum(), 12) - 1 + 12 * holed[rows].any()

    on = list(80 * np.arange(10) + 20 * left + 5 * right + kinds[tops] - 1)
    for r in range(tops.max()):
        on.append(800 + kinds[r : r + 3] @ [36, 6, 1])
        for c, end in np.flatnonzero(np.diff(is_open[r], prepend=0, append=0)).reshape(-1, 2):
            others = 0 if holed[r] else min(1 + counts[r] - (end - c), 3)
            no_wider = min(walled[c], walled[end + 1]) > r + 1
            on.append(1016 + 8 * (c * (21 - c) // 2 + end - c - 1) + 2 * others + no_wider)
    for c in np.flatnonzero(holes.any(axis=0)):
        on.append(1456 + 24 * c + cost(slice(np.flatnonzero(holes[:, c])[-1] + 1, tops[c])))
    for rank, r in enumerate(np.flatnonzero(holed)[::-1][:2]):
        cover = r + np.flatnonzero(cells[r:, holes[r]].any(axis=1))
        on.append(1696 + 96 * rank + 24 * (min(len(cover), 4) - 1) + cost(cover))
    return np.isin(np.arange(1888), on)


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
    elif encoding in ("patterns", "patterns-rows", "patterns-shapes"):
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
        added = {"patterns-rows": [_row_inputs], "patterns-shapes": [_row_inputs, _shapes]}
        for inputs in added.get(encoding, []):
            blocks.append(np.array([inputs(*board) for board in zip(cells, holes, strict=True)]))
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
