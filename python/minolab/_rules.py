"""Which rules some boards are from, when a call does not say."""

import gc
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Boards

# A height and an overflow rule.
Rules = tuple[int, str]
STANDARD: Rules = (20, "fit-first")

# The environments, datasets and measurements that are open under other rules than the standard.
_sources: WeakKeyDictionary[object, Rules] = WeakKeyDictionary()


def note_source(source: object, rules: Rules) -> None:
    """Records that, for as long as `source` lives, unmarked boards may have come from it."""
    if rules != STANDARD:
        _sources[source] = rules


def with_rules(boards: Boards, rules: Rules) -> Boards:
    """`boards`, marked with the rules of their game.

    The mark is in the array's dtype, so slicing, pickling and Gymnasium's vectorisers all keep it.
    Stacking drops it.
    """
    marked: Boards = boards.view(np.dtype(np.uint32, metadata={"rules": rules}))
    return marked


def rules_of(
    boards: ArrayLike, given: tuple[int | None, str | None], usual: Rules | None = None
) -> Rules:
    """The rules as `given`, or else as `boards` are marked, or else the `usual` or the standard."""
    while isinstance(boards, list | tuple) and boards:
        boards = boards[0]
    marks = getattr(getattr(boards, "dtype", None), "metadata", None) or {}
    known = marks.get("rules", usual)
    if known is None and given[0] is None:
        _refuse_to_guess()
    height, overflow = known or STANDARD
    return height if given[0] is None else given[0], given[1] or overflow


def _refuse_to_guess() -> None:
    if _sources:
        # A source that is no longer used may be waiting in a reference cycle.
        gc.collect()
    for height, overflow in _sources.values():
        raise ValueError(
            "these boards do not say what rules they are from, as happens once they are stacked or "
            f"converted, and a game of {height} rows under {overflow} is open; give the height"
        )
