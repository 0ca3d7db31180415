"""Functions of boards."""

from numpy.typing import ArrayLike

from . import _native
from ._arrays import Boards, Bools, Floats, as_boards, as_pieces
from ._rules import rules_of, with_rules


def encode(
    boards: ArrayLike, pieces: ArrayLike | None, input: str = "heights-holes", height: int = 20
) -> Floats:
    """A network's inputs, [n, inputs], each 0 or 1.

    `input` is cells, steps, heights-holes, patterns, patterns-rows, patterns-shapes or columns.
    The last 7 are the piece; with `pieces=None` they are left out, as for a network that scores
    afterstates.
    """
    checked = as_boards(boards)
    given = None if pieces is None else as_pieces(pieces, len(checked))
    return _native.encode(checked, given, input, _native.Rules(height, "fit-first"))


def safe_actions(
    boards: ArrayLike, pieces: ArrayLike, height: int | None = None, overflow: str | None = None
) -> Bools:
    """[n, 40]: which actions are placements of the piece that do not lose.

    The rules default to those of the game that the boards came from. Otherwise they are 20 and
    fit-first, unless a game with other rules is open, in which case `height` must be given.
    """
    checked, rules = as_boards(boards), _native.Rules(*rules_of(boards, (height, overflow)))
    return _native.safe_actions(checked, as_pieces(pieces, len(checked)), rules)


def afterstates(
    boards: ArrayLike, pieces: ArrayLike, height: int | None = None, overflow: str | None = None
) -> tuple[Boards, Bools]:
    """The board that each action leaves once full rows are cleared, [n, 40, 10], and which are
    safe, [n, 40]. An action that is not safe leaves an empty board. The rules are as for
    `safe_actions`."""
    checked, rules = as_boards(boards), rules_of(boards, (height, overflow))
    given = as_pieces(pieces, len(checked))
    after, safe = _native.afterstates(checked, given, _native.Rules(*rules))
    return with_rules(after, rules), safe
