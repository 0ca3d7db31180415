"""A user's callable as the native half calls it, with its answers checked."""

import copy
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _native
from ._arrays import ACTIONS, PIECES, WIDTH, Boards, Floats, Pieces, to_numpy
from ._boards import afterstates
from ._digest import digest
from ._rules import note_source, with_rules

# The games, and the random moves in each, on which a function's play is recognised.
PROBES = (64, 8)


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        # A PyTorch module passes its arguments on to `forward`.
        return list(inspect.signature(getattr(function, "forward", function)).parameters.values())
    except (TypeError, ValueError):
        return []


def _as_floats(answer: Any, what: str, *shapes: tuple[int, ...]) -> Floats:
    scores = to_numpy(answer)
    if scores.shape not in shapes:
        found = list(scores.shape) if scores.ndim else type(answer).__name__
        raise ValueError(f"the {what} must return scores of shape {list(shapes[0])}, not {found}")
    if not np.can_cast(scores.dtype, np.float64, "same_kind"):
        raise TypeError(f"the {what} must return real numbers, not {scores.dtype}")
    floats: Floats = np.require(scores, np.float32, ["C", "A"]).reshape(shapes[0])
    return floats


class _Asking:
    """While one lives, boards that have lost their mark may be from a game with its rules."""

    def __init__(self, height: int, overflow: str) -> None:
        note_source(self, (height, overflow))


class Function:
    def __init__(
        self, function: Callable[..., Any], head: str | None, made_for: _native.Rules | None
    ) -> None:
        if not callable(function):
            raise TypeError(f"an agent must be a callable, an Agent or a name, not {function!r}")
        if head not in (None, "policy", "afterstate"):
            raise ValueError(f'head must be "policy" or "afterstate", not {head!r}')
        parameters = _parameters(function)
        needed = [own for own in parameters if own.default is own.empty]
        takes_boards_alone = len(needed) == 1 and needed[0].kind != needed[0].VAR_POSITIONAL
        if any(own.name in ("piece", "pieces") for own in parameters):
            takes_boards_alone = False
        if takes_boards_alone and head is None and hasattr(function, "state_dict"):
            raise TypeError(
                "a module of encoded inputs is not yet an agent; call it from a function of boards "
                "and pieces, with minolab.encode, or see minolab.torch.Family"
            )
        self.function, self.made_for = function, made_for
        self.head = head or ("afterstate" if takes_boards_alone else "policy")
        self.takes_preview = self.head == "policy" and "preview" in [own.name for own in parameters]
        self.fingerprint = ""

    def score_actions(
        self, boards: Boards, pieces: Pieces, shown: Pieces, height: int, overflow: str
    ) -> Floats:
        _asking = _Asking(height, overflow)
        more = {"preview": shown.reshape(len(boards), -1)} if self.takes_preview else {}
        answer = self.function(with_rules(boards, (height, overflow)), pieces, **more)
        scores = _as_floats(answer, "policy", (len(boards), ACTIONS))
        if math.isnan(scores.max()):
            row, action = np.argwhere(np.isnan(scores))[0]
            raise ValueError(
                f"the policy's score is NaN for action {action} of piece {PIECES[pieces[row]]} "
                f"on the board {boards[row].tolist()}"
            )
        return scores

    def score_boards(self, boards: Boards, height: int, overflow: str) -> Floats:
        _asking = _Asking(height, overflow)
        answer = self.function(with_rules(boards, (height, overflow)))
        scores = _as_floats(answer, "judge of afterstates", (len(boards),), (len(boards), 1))
        if math.isnan(scores.max()):
            board = boards[np.isnan(scores)][0].tolist()
            raise ValueError(f"the judge of afterstates gave NaN for the board {board}")
        return scores

    def recognised(self, height: int, overflow: str, preview: int) -> "Function":
        """A copy with a fingerprint, from its code and from how it ranks some placements.

        Code alone would miss a model's weights. Ranks, unlike scores, survive another machine's
        rounding.
        """
        games, moves = PROBES
        generator, boards = np.random.RandomState(0), np.zeros((games, WIDTH), np.uint32)
        seen: list[Any] = []
        for _ in range(moves):
            pieces = generator.randint(len(PIECES), size=(preview + 1, games)).astype(np.uint8)
            after, safe = afterstates(boards, pieces[0], height, overflow)
            if self.head == "policy":
                shown = np.ascontiguousarray(pieces[1:].T)
                scores = self.score_actions(boards.copy(), pieces[0], shown, height, overflow)
            else:
                scores = np.zeros(safe.shape, np.float32)
                scores[safe] = self.score_boards(after[safe], height, overflow)
            finite = scores[safe & np.isfinite(scores)].astype(np.float64)
            ranks = np.where(safe, -scores, np.inf).argsort(axis=1, kind="stable")
            seen += [ranks[:, :3].astype(np.uint8).tobytes(), f"{np.abs(finite).sum():.2e}"]
            # A game with no safe move starts again, since its chosen board is empty.
            boards = after[np.arange(games), (safe * generator.rand(*safe.shape)).argmax(axis=1)]
        known = copy.copy(self)
        known.fingerprint = "own " + digest(self.function, self.head, *seen)
        return known
