"""Generate data, train and compare networks, and measure players of the falling-blocks game.

Boards are `uint32` arrays of shape [n, 10]: a bitmask for each column, with bit 0 at the floor.
Pieces are 0 to 6, in the order of `PIECES`. An action is 10 × rotation + the leftmost column.
Under rules with hold, adding 40 holds first.

If Gymnasium is installed, importing this registers the environment `minolab/Blocks-v0`.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from . import _native
from ._agent import Agent
from ._arrays import ACTIONS, PIECES
from ._boards import afterstates, encode, safe_actions
from ._commands import autopsy, compare, generate, improve, train, tune, watch
from ._dataset import Batch, Dataset
from ._evaluate import evaluate
from ._model import save_model
from ._news import Stop
from ._pictures import show
from ._results import Autopsy, Game, Result, Row, Run, Sweep

if TYPE_CHECKING:
    from . import torch as torch
else:

    def __getattr__(name: str) -> object:
        """Imports PyTorch only once `minolab.torch` is used."""
        if name == "torch":
            return import_module(".torch", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "ACTIONS",
    "PIECES",
    "Agent",
    "Autopsy",
    "Batch",
    "Dataset",
    "Game",
    "Result",
    "Row",
    "Run",
    "Stop",
    "Sweep",
    "afterstates",
    "autopsy",
    "compare",
    "encode",
    "evaluate",
    "generate",
    "improve",
    "safe_actions",
    "save_model",
    "show",
    "train",
    "tune",
    "watch",
]
__version__ = _native.VERSION

if find_spec("gymnasium"):
    import gymnasium

    gymnasium.register(
        "minolab/Blocks-v0",
        entry_point="minolab.env:BlocksEnv",
        vector_entry_point="minolab.env:BlocksVectorEnv",
    )
