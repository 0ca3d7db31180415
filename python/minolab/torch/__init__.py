"""PyTorch modules as minolab's networks, and minolab's networks as PyTorch modules."""

from ._batch import Batch
from ._columns import by_column, column_features, join_columns
from ._family import Family
from ._files import load, save

__all__ = ["Batch", "Family", "by_column", "column_features", "join_columns", "load", "save"]
