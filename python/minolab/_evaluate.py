"""Measuring any policy, as `minolab eval` does."""

import inspect
import json
import math
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from . import _native
from ._agent import Agent
from ._arrays import ACTIONS, PIECES, Boards, Floats, Pieces, to_numpy, whole
from ._rules import note_source, with_rules

Policy = Callable[..., Any]


@dataclass(frozen=True)
class Result:
    """An agent's strength. The fields are those of `minolab eval --json`."""

    agent: str
    method: str
    """`play`, or `splitting` if the mean is an estimate."""
    mean_lines: float | None
    """None if no game ended."""
    ci95: tuple[float, float | None]
    at_least: float
    """The lower 95% limit from plain play alone, which holds whatever rare flaw the agent has."""
    plain_lines: float
    plain_deaths: int
    games: int | None
    unfinished_games: int | None
    moves: int
    moves_per_second: float
    mean_candidates: float | None
    rules: dict[str, Any]
    adversary: str | None
    warnings: list[str]
    audit: "Result | None"
    agrees: bool | None = None
    """In an audit, whether it agrees with the first estimate."""

    def __str__(self) -> str:
        low, high = self.ci95
        basis = f"by splitting; at least {self.at_least:,.1f} by plain play"
        if self.games is not None:
            basis = f"played {self.games:,} games"
        if self.mean_lines is None or high is None:
            return f"more than {low:,.1f} lines, {basis}"
        return f"{self.mean_lines:,.1f} lines ({low:,.1f} to {high:,.1f}), {basis}"


def _result(found: dict[str, Any]) -> Result:
    values: dict[str, Any] = {field.name: found.get(field.name) for field in fields(Result)}
    values["ci95"] = tuple(found["ci95"])
    values["audit"] = found["audit"] and _result(found["audit"])
    return Result(**values)


def _takes_preview(policy: Policy) -> bool:
    try:
        # A PyTorch module passes its arguments on to `forward`.
        return "preview" in inspect.signature(getattr(policy, "forward", policy)).parameters
    except (TypeError, ValueError):
        return False


class _Checked:
    """A user's policy as the native half calls it, with its answers checked."""

    def __init__(self, policy: Policy, height: int, overflow: str) -> None:
        self.policy, self.rules = policy, (height, overflow)
        note_source(self, self.rules)
        self.takes_preview = _takes_preview(policy)

    def __call__(self, boards: Boards, pieces: Pieces, shown: Pieces) -> Floats:
        more = {"preview": shown.reshape(len(boards), -1)} if self.takes_preview else {}
        answer = self.policy(with_rules(boards, self.rules), pieces, **more)
        scores = to_numpy(answer)
        if scores.shape != (len(boards), ACTIONS):
            found = list(scores.shape) if scores.ndim else type(answer).__name__
            wanted = [len(boards), ACTIONS]
            raise ValueError(f"the policy must return scores of shape {wanted}, not {found}")
        if not np.can_cast(scores.dtype, np.float64, "same_kind"):
            raise TypeError(f"the policy must return real numbers, not {scores.dtype}")
        floats: Floats = np.require(scores, np.float32, ["C", "A"])
        if math.isnan(floats.max()):
            row, action = np.argwhere(np.isnan(floats))[0]
            raise ValueError(
                f"the policy's score is NaN for action {action} of piece {PIECES[pieces[row]]} "
                f"on the board {boards[row].tolist()}"
            )
        return floats


def evaluate(
    policy: Policy | Agent | str | os.PathLike[str],
    height: int | None = None,
    *,
    overflow: str | None = None,
    dealer: str = "uniform",
    preview: int = 0,
    method: str = "auto",
    games: int | None = None,
    seconds: float | None = None,
    precision: float | None = None,
    moves: int | None = None,
    audit: bool = False,
    replicas: int | None = None,
    boards: int | None = None,
    burn_in: int | None = None,
    rerank: str | os.PathLike[str] | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
    depth: int | None = None,
    seed: int = 0,
) -> Result:
    """Measures the mean lines a game of `policy`, with a 95% interval.

    `policy` is an `Agent`, its name, or any callable from boards [n, 10] and pieces [n] to scores
    [n, 40]. The best safe action is played. A callable runs on the calling thread, and its answer
    for a board must depend on that board alone. If it has a parameter `preview`, that gets the
    next pieces, [n, preview].

    With `rerank`, `top_p` or `min_p`, the scores are logits: the likeliest placements go to the
    agent `rerank` (by default `tuned`), which chooses with look-ahead `depth`.

    The other arguments are the flags of `minolab eval`. It stops at the first limit that it meets,
    or with none at ±5% or after 60 seconds. Reasons to doubt the result are raised as warnings.
    """
    if isinstance(policy, str | os.PathLike):
        policy = Agent(policy)
    if not callable(policy):
        raise TypeError(f"policy must be a callable, an Agent or a name, not {policy!r}")
    reranker = None if rerank is None else os.fspath(rerank)
    options = {"rerank": reranker, "top-p": top_p, "min-p": min_p, "depth": depth}
    hybrid = "".join(f",{key}={value}" for key, value in options.items() if value is not None)

    target: Any
    if isinstance(policy, Agent):
        height = policy.height if height is None else height
        overflow = overflow or policy.overflow
    height, overflow = 20 if height is None else height, overflow or "fit-first"
    rules = _native.Rules(height, overflow, dealer, preview)
    # A subclass may score in its own way, so it is called like any function.
    if type(policy) is Agent:
        name = policy.name + hybrid
        target = policy._player.with_options(hybrid) if hybrid else policy._player
    else:
        name = getattr(policy, "__name__", type(policy).__name__)
        target = _Checked(policy, height, overflow)

    settings: dict[str, Any] = {"method": method, "audit": bool(audit)}
    counts = dict(games=games, moves=moves, replicas=replicas, boards=boards, burn_in=burn_in)
    settings |= {key: whole(key, value) for key, value in counts.items() if value is not None}
    for key, value in (("seconds", seconds), ("precision", precision)):
        if value is not None and not math.isfinite(value):
            raise ValueError(f"{key} must be a finite number, not {value}")
        settings[key] = None if value is None else float(value)

    found, doubts = _native.evaluate(
        target, name, hybrid or None, rules, json.dumps(settings), whole("seed", seed)
    )
    for doubt in doubts:
        warnings.warn(doubt, RuntimeWarning, stacklevel=2)
    return _result(json.loads(found))
