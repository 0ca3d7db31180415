"""Boards, reports and games as a notebook shows them."""

import html
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from . import _render
from ._arrays import PIECES, WIDTH, as_boards, as_pieces, to_numpy
from ._rules import rules_of

MOST_BOARDS = 64

# Before Python 3.12, only the system's own kind of path can be subclassed.
if TYPE_CHECKING:
    _Path = Path
else:
    _Path = type(Path())


class Report(_Path):
    """The path of an HTML report, which a notebook shows in place."""

    def _repr_html_(self) -> str | None:
        if self.suffix != ".html":
            return None
        page = html.escape(self.read_text("utf-8"))
        style = "width: 100%; height: 720px; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


class Picture:
    """Boards, which print as text and which a notebook draws."""

    def __init__(self, boards: ArrayLike, pieces: ArrayLike | None, height: int | None) -> None:
        self.height = rules_of(boards, (height, None))[0]
        array = to_numpy(boards)
        self.boards = as_boards(array[None] if array.ndim == 1 else array)
        given = None if pieces is None else np.atleast_1d(to_numpy(pieces))
        self.pieces = None if given is None else as_pieces(given, len(self.boards))
        if len(self.boards) > MOST_BOARDS:
            raise ValueError(f"show draws at most {MOST_BOARDS} boards, not {len(self.boards)}")
        if (self.boards >> self.height).any():
            raise ValueError(f"a board is higher than {self.height} rows; give its height")

    def __repr__(self) -> str:
        drawn = [_render.rows(board, self.height) for board in self.boards]
        if self.pieces is not None:
            names = [f"piece {PIECES[piece]}".ljust(WIDTH) for piece in self.pieces]
            drawn = [[name, *rows] for name, rows in zip(names, drawn, strict=True)]
        return "\n".join("  ".join(row) for row in zip(*drawn, strict=True))

    def _repr_html_(self) -> str:
        pieces = [None] * len(self.boards) if self.pieces is None else self.pieces.tolist()
        games = zip(self.boards, pieces, strict=True)
        return " ".join(_render.svg(board, piece, self.height) for board, piece in games)


def show(boards: ArrayLike, pieces: ArrayLike | None = None, height: int | None = None) -> Picture:
    """One board [10] or several [n, 10], each with its piece, for `print` or a notebook."""
    return Picture(boards, pieces, height)
