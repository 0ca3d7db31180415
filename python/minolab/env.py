"""The game as Gymnasium environments. A step places one piece, and the reward is its lines."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from . import _native, _render
from ._arrays import Bools, Floats, integers, whole
from ._spaces import Actions, VectorActions

METADATA = {"render_modes": ["ansi", "rgb_array"], "render_fps": 10}
MOST_GAMES = 1 << 24
Frame = str | NDArray[np.uint8]


class _Games:
    """What the two environments share."""

    def __init__(
        self,
        height: int = 20,
        observation: str = "heights-holes",
        overflow: str = "fit-first",
        dealer: str = "uniform",
        preview: int = 0,
        impossible: str = "raise",
        render_mode: str | None = None,
    ) -> None:
        if impossible not in ("raise", "lose"):
            raise ValueError(f'impossible must be "raise" or "lose", not {impossible!r}')
        if render_mode not in (None, "ansi", "rgb_array"):
            raise ValueError(f'render_mode must be "ansi" or "rgb_array", not {render_mode!r}')
        self.rules = _native.Rules(height, overflow, dealer, preview)
        self.height, self.observation, self.render_mode = height, observation, render_mode
        self.strict = impossible == "raise"
        width = _native.input_width(observation, self.rules)
        self.space = gymnasium.spaces.Box(0, 1, (width,), np.float32)
        self.most_moves: int | None = None
        self.started: _native.Games | None = None

    @property
    def native(self) -> _native.Games:
        if self.started is None:
            raise gymnasium.error.ResetNeeded("call reset() first")
        return self.started

    def reset(self, seeds: dict[int, int | None], generator: np.random.Generator) -> None:
        """Starts a game in each lane of `seeds`: the first of its seed, or else the next."""
        given = {lane: s if s is None else whole("seed", s) for lane, s in seeds.items()}
        if self.started is None:
            first = [int(generator.integers(1 << 63)) if s is None else s for s in given.values()]
            self.started = _native.Games(self.rules, self.observation, first, self.most_moves)
        else:
            self.started.restart(list(given.items()))

    def info(self) -> dict[str, Any]:
        boards, pieces = self.native.positions()
        masks, lines = self.native.masks(), self.native.lines()
        return {"action_mask": masks, "board": boards, "piece": pieces, "lines": lines}

    def frames(self) -> list[Frame]:
        (boards, pieces), lines = self.native.positions(), self.native.lines()
        return [
            _render.picture(board, int(piece), self.height)
            if self.render_mode == "rgb_array"
            else _render.text(board, [piece, *self.native.preview(lane)], lines[lane], self.height)
            for lane, (board, piece) in enumerate(zip(boards, pieces, strict=True))
        ]


class BlocksEnv(gymnasium.Env[Floats, np.int64]):
    """One game. It ends when a placement loses, or when every placement of the next piece would.

    Arguments, all by keyword:
        height: 4 to 24 rows.
        observation: cells, steps, heights-holes, patterns, patterns-rows, patterns-shapes or
            columns, as `encode` makes them, followed by 7 inputs for each piece of the preview.
        overflow, dealer, preview: as for `minolab eval`.
        impossible: whether an action that is no placement of the piece should "raise" or "lose".
        render_mode: ansi or rgb_array.

    `info` holds `action_mask`, `board`, `piece`, and the game's `lines` so far.
    """

    metadata = METADATA

    def __init__(self, **arguments: Any) -> None:
        self._games = _Games(**arguments)
        self.render_mode = self._games.render_mode
        self.observation_space = self._games.space
        self.action_space = self._actions = Actions()

    def _look(self) -> tuple[Floats, dict[str, Any]]:
        info = {key: values[0] for key, values in self._games.info().items()}
        self._actions.safe = info["action_mask"].copy()
        return self._games.native.observe()[0], info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._games.reset({0: seed}, self.np_random)
        return self._look()

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        if self._games.native.is_over(0):
            raise gymnasium.error.ResetNeeded("the game is over; call reset()")
        actions = integers("action", action, ()).astype(np.int64).reshape(1)
        lines, over = self._games.native.step(actions, self._games.strict)
        observation, info = self._look()
        return observation, float(lines[0]), bool(over[0]), False, info

    def action_masks(self) -> Bools:
        """[40]: the actions that do not lose."""
        mask: Bools = self._games.native.masks()[0]
        return mask

    def render(self) -> Any:
        return self._games.frames()[0] if self.render_mode else None


class BlocksVectorEnv(VectorEnv[Floats, NDArray[np.int64], NDArray[Any]]):
    """`num_envs` games, stepped together in native code, with the arguments of `BlocksEnv`.

    A game that has ended starts again at its next step, whose action is ignored. With seed s, lane
    i plays the games of a `BlocksEnv` with seed s + i. `max_episode_steps` truncates games.
    """

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self, num_envs: int = 1, max_episode_steps: int | None = None, **arguments: Any
    ) -> None:
        self.num_envs = whole("num_envs", num_envs, least=1)
        if self.num_envs > MOST_GAMES:
            raise ValueError(f"num_envs is {num_envs}; the limit is {MOST_GAMES}")
        self._games = _Games(**arguments)
        if max_episode_steps is not None:
            self._games.most_moves = whole("max_episode_steps", max_episode_steps, least=1)
        self.render_mode = self._games.render_mode
        self.single_observation_space, self.single_action_space = self._games.space, Actions()
        self.observation_space = batch_space(self._games.space, self.num_envs)
        self.action_space = self._actions = VectorActions(self.num_envs)

    def _look(self) -> tuple[Floats, dict[str, Any]]:
        info = self._games.info()
        self._actions.safe = info["action_mask"]
        # Gymnasium marks the games that each key applies to.
        every = np.ones(self.num_envs, dtype=np.bool_)
        return self._games.native.observe(), info | {f"_{key}": every for key in info}

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Floats, dict[str, Any]]:
        seeds: Sequence[int | None] = [None] * self.num_envs
        if isinstance(seed, Sequence | np.ndarray):
            seeds = list(seed)
        elif seed is not None:
            first = whole("seed", seed)
            super().reset(seed=first)
            seeds = range(first, first + self.num_envs)
        if len(seeds) != self.num_envs:
            raise ValueError(f"there are {len(seeds)} seeds for {self.num_envs} games")
        lanes = dict(enumerate(seeds))
        if options and "reset_mask" in options and self._games.started:
            lanes = {lane: lanes[lane] for lane in np.flatnonzero(options["reset_mask"]).tolist()}
        self._games.reset(lanes, self.np_random)
        return self._look()

    def step(self, actions: ArrayLike) -> tuple[Floats, Floats, Bools, Bools, dict[str, Any]]:
        checked = np.require(integers("actions", actions, (self.num_envs,)), np.int64, ["C", "A"])
        native = self._games.native
        lines, over = native.step(checked, self._games.strict)
        observations, info = self._look()
        return observations, lines, over, native.truncated(), info

    def action_masks(self) -> Bools:
        """[num_envs, 40]: the actions that do not lose."""
        return self._games.native.masks()

    def render(self) -> Any:
        return tuple(self._games.frames()) if self.render_mode else None
