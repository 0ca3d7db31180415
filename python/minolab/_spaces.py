"""Action spaces whose samples can be played."""

from typing import Any

import numpy as np
from gymnasium import spaces

from ._arrays import ACTIONS, Bools

# Unrotated, every piece fits at these columns.
ALWAYS_POSSIBLE = np.arange(ACTIONS) < 7


def _draw(generator: np.random.Generator, safe: Bools) -> Any:
    """One of the actions that each row allows."""
    return (generator.random(safe.shape) * safe).argmax(axis=-1)


class Actions(spaces.Discrete[np.int64]):
    """The 40 actions. With no mask, `sample` draws one that is safe in the game as it stands.

    From `seed` until the game next changes, it draws one that every piece has, so that a seeded
    sample does not depend on the game.
    """

    def __init__(self) -> None:
        super().__init__(ACTIONS)
        self.safe = ALWAYS_POSSIBLE

    def seed(self, seed: int | None = None) -> Any:
        # Gymnasium also calls this, with no seed, before the first sample.
        self.safe = self.safe if seed is None else ALWAYS_POSSIBLE
        return super().seed(seed)

    def sample(self, mask: Any = None, probability: Any = None) -> np.int64:
        if mask is None and probability is None:
            return np.int64(_draw(self.np_random, self.safe))
        return super().sample(None if mask is None else np.asarray(mask, np.int8), probability)


class VectorActions(spaces.MultiDiscrete):
    """An action for each game. With no mask, `sample` draws safe ones."""

    def __init__(self, games: int) -> None:
        super().__init__(np.full(games, ACTIONS))
        self.safe: Bools = np.broadcast_to(ALWAYS_POSSIBLE, (games, ACTIONS))

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        if mask is None and probability is None:
            return _draw(self.np_random, self.safe)
        return super().sample(
            mask if mask is None else tuple(np.asarray(mask, np.int8)), probability
        )
