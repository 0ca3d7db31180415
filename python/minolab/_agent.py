"""minolab's own agents."""

import json
import os
import warnings

from numpy.typing import ArrayLike

from . import _native
from ._arrays import Floats, as_boards, as_pieces
from ._rules import rules_of


class Agent:
    """An agent named as on the command line: `champion-10`, `bcts,depth=1`, `runs/a`.

    `height` and `overflow` default to those of the game that the boards came from, or else to what
    its network was made for. A heuristic takes other boards to have 20 rows, unless a game with
    other rules is open, in which case it asks for `height`.
    A copy or a pickle keeps the weights that it had, whatever becomes of its files.
    """

    def __init__(
        self, name: str | os.PathLike[str], height: int | None = None, overflow: str | None = None
    ) -> None:
        self.name = os.fspath(name)
        self._player = _native.Player(self.name)
        for warning in self._player.warnings():
            warnings.warn(warning, stacklevel=2)
        made_for = self._player.made_for()
        usual = json.loads((made_for or _native.Rules(20, "fit-first")).json())
        self.height: int = usual["height"] if height is None else height
        self.overflow: str = overflow or usual["overflow"]
        self._given = (height, overflow)
        self._usual = (usual["height"], usual["overflow"]) if made_for else None
        # This refuses rules that do not exist.
        _native.Rules(self.height, self.overflow)

    def score(self, boards: ArrayLike, pieces: ArrayLike) -> Floats:
        """[n, 40] scores, where higher is better.

        An action gets -inf if it loses, does not exist, or is off the agent's shortlist.
        """
        checked = as_boards(boards)
        rules = _native.Rules(*rules_of(boards, self._given, self._usual))
        return self._player.score(checked, as_pieces(pieces, len(checked)), rules)

    def __call__(self, boards: ArrayLike, pieces: ArrayLike) -> Floats:
        return self.score(boards, pieces)

    def __repr__(self) -> str:
        return f"Agent({self.name!r}, height={self.height}, overflow={self.overflow!r})"
