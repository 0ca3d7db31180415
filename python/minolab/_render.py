"""A game as text or as a picture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import PIECES, WIDTH, Boards

CELL_PIXELS = 16
WALL, EMPTY, FILLED = (16, 16, 20), (40, 42, 52), (170, 174, 186)
# In the order of the pieces.
COLOURS = [
    (80, 200, 220),
    (235, 205, 80),
    (175, 110, 220),
    (110, 200, 110),
    (225, 95, 95),
    (95, 130, 230),
    (235, 155, 70),
]


def _cells(board: Boards, height: int) -> NDArray[np.bool_]:
    """[row, column], top row first."""
    return np.asarray(board >> np.arange(height)[::-1, None] & 1, dtype=np.bool_)


def rows(board: Boards, height: int) -> list[str]:
    return ["".join(".#"[int(cell)] for cell in row) for row in _cells(board, height)]


def text(game: dict[str, Any], height: int) -> str:
    """From a game's `info`: its pieces and its score, and then the board."""
    parts = ["piece " + " ".join(PIECES[own] for own in [game["piece"], *game.get("preview", [])])]
    if "held" in game:
        parts.append("held " + (PIECES + "-")[game["held"]])
    parts += [f"{key} {game[key]}" for key in ("lines", "points") if key in game]
    return "\n".join([", ".join(parts), *rows(game["board"], height)]) + "\n"


def _colours(board: Boards, piece: int | None, height: int) -> NDArray[np.uint8]:
    """That of each cell of the board, with the current piece waiting above it."""
    colours = np.full((height + 3, WIDTH, 3), WALL, dtype=np.uint8)
    colours[3:] = np.where(_cells(board, height)[..., None], FILLED, EMPTY)
    if piece is None:
        return colours[3:]
    for row, cells in enumerate(_native.draw(piece)):
        for column, cell in enumerate(cells):
            if cell == "#":
                colours[row, 3 + column] = COLOURS[piece]
    return colours


def picture(board: Boards, piece: int, height: int) -> NDArray[np.uint8]:
    pixels = _colours(board, piece, height).repeat(CELL_PIXELS, axis=0).repeat(CELL_PIXELS, axis=1)
    pixels[::CELL_PIXELS] = pixels[:, ::CELL_PIXELS] = WALL
    return pixels


def svg(board: Boards, piece: int | None, height: int) -> str:
    colours = _colours(board, piece, height)
    cells = "".join(
        f'<rect x="{x}" y="{y}" width="1" height="1" fill="#{colours[y, x].tobytes().hex()}"/>'
        for y, x in np.ndindex(colours.shape[:2])
    )
    box = f'viewBox="0 0 {WIDTH} {len(colours)}" width="{WIDTH * CELL_PIXELS}"'
    return f'<svg {box} stroke="#{bytes(WALL).hex()}" stroke-width="0.08">{cells}</svg>'
