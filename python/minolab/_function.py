"""A user's callable as the native half calls it, with its answers checked."""

import copy
import inspect
import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _native
from ._arrays import ACTIONS, PIECES, WIDTH, Floats, Pieces, to_numpy
from ._boards import afterstates
from ._digest import digest
from ._queues import NAMES, Seen, unpacked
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
    floats: Floats = np.require(scores, np.float32, ["C", "A"])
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
        optional = (*NAMES, "lines")
        needed = [
            own
            for place, own in enumerate(parameters)
            if own.default is own.empty
            and own.kind != own.VAR_KEYWORD
            and (place == 0 or own.name not in optional)
        ]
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
        offered = optional if self.head == "afterstate" else NAMES
        self.wanted = [own.name for own in parameters[1:] if own.name in offered]
        self.fingerprint = ""

    def _ask(self, positions: _native.Positions, *rest: Pieces, **more: Pieces) -> Any:
        """Calls it with the boards, then `rest` and `more`, and all else that it wants."""
        rules = json.loads(positions.rules.json())
        marks = (rules["height"], rules["overflow"])
        _asking = _Asking(*marks)
        if names := [name for name in self.wanted if name in NAMES]:
            more |= unpacked(positions.queues(), rules.get("preview", 0), names)
        return self.function(with_rules(positions.boards(), marks), *rest, **more)

    def score_actions(self, positions: _native.Positions) -> Floats:
        answer, count = self._ask(positions, positions.pieces()), len(positions)
        shapes = [(count, positions.rules.actions), (count, ACTIONS)]
        shapes += [(count, 2 * ACTIONS)] if "held" in self.wanted else []
        scores = _as_floats(answer, "policy", *shapes)
        if math.isnan(scores.max()):
            row, action = np.argwhere(np.isnan(scores))[0]
            raise ValueError(
                f"the policy's score is NaN for action {action} of piece "
                f"{PIECES[positions.pieces()[row]]} on the board {positions.boards()[row].tolist()}"
            )
        return scores

    def score_boards(self, after: _native.Positions, lines: Pieces) -> Floats:
        answer = self._ask(after, lines=lines) if "lines" in self.wanted else self._ask(after)
        count = len(after)
        scores = _as_floats(answer, "judge of afterstates", (count,), (count, 1)).reshape(count)
        if math.isnan(scores.max()):
            board = after.boards()[np.isnan(scores)][0].tolist()
            raise ValueError(f"the judge of afterstates gave NaN for the board {board}")
        return scores

    def recognised(self, height: int, overflow: str, preview: int, hold: bool) -> "Function":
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
            held, bag = np.roll(pieces[0], 1) if hold else None, np.ones((games, 7), np.bool_)
            given = Seen(pieces[1:].T, held, bag).positions(boards, pieces[0], (height, overflow))
            if self.head == "policy":
                scores = self.score_actions(given)
                seen += [scores.argmax(axis=1).astype(np.uint8).tobytes()] if hold else []
                scores = scores[:, :ACTIONS]
            else:
                scores, owners = np.zeros(safe.shape, np.float32), safe.nonzero()[0]
                queues = given.queues()[owners]
                left = _native.Positions(after[safe], pieces[0][owners], queues, given.rules)
                scores[safe] = self.score_boards(left, (owners % 5).astype(np.uint8))
            finite = scores[safe & np.isfinite(scores)].astype(np.float64)
            ranks = np.where(safe, -scores, np.inf).argsort(axis=1, kind="stable")
            seen += [ranks[:, :3].astype(np.uint8).tobytes(), f"{np.abs(finite).sum():.2e}"]
            # A game with no safe move starts again, since its chosen board is empty.
            boards = after[np.arange(games), (safe * generator.rand(*safe.shape)).argmax(axis=1)]
        known = copy.copy(self)
        known.fingerprint = "own " + digest(self.function, self.head, *seen)
        return known
