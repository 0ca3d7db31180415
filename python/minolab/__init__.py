"""The falling-blocks game, its agents, datasets and measurements, for NumPy.

Boards are `uint32` arrays of shape [n, 10]: a bitmask for each column, with bit 0 at the floor.
Pieces are 0 to 6, in the order of `PIECES`. An action is 10 × rotation + the leftmost column.

If Gymnasium is installed, importing this registers the environment `minolab/Blocks-v0`.
"""

from importlib.util import find_spec

from . import _native
from ._agent import Agent
from ._arrays import ACTIONS, PIECES
from ._boards import afterstates, encode, safe_actions
from ._dataset import Batch, Dataset
from ._evaluate import Result, evaluate
from ._model import save_model

__all__ = [
    "ACTIONS",
    "PIECES",
    "Agent",
    "Batch",
    "Dataset",
    "Result",
    "afterstates",
    "encode",
    "evaluate",
    "safe_actions",
    "save_model",
]
__version__ = _native.VERSION

if find_spec("gymnasium"):
    import gymnasium

    gymnasium.register(
        "minolab/Blocks-v0",
        entry_point="minolab.env:BlocksEnv",
        vector_entry_point="minolab.env:BlocksVectorEnv",
    )
