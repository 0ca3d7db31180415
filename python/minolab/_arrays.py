"""Turning what users pass into the arrays and numbers that the native half takes."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

PIECES = "IOTSZJL"
ACTIONS = 40
WIDTH = 10

Boards = NDArray[np.uint32]
Pieces = NDArray[np.uint8]
Floats = NDArray[np.float32]
Bools = NDArray[np.bool_]


def to_numpy(values: Any) -> NDArray[Any]:
    """An array from NumPy, a list, or a PyTorch or JAX tensor on any device."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        # NumPy has no bfloat16.
        values = values.float() if values.is_floating_point() else values
    return np.asarray(values)


def plain(value: Any) -> Any:
    """`value`, or the number that it holds if it is an array or a tensor with no dimensions."""
    return to_numpy(value)[()] if getattr(value, "ndim", None) == 0 else value


def integers(name: str, values: ArrayLike, shape: tuple[int | None, ...]) -> NDArray[Any]:
    """`values`, which must be whole numbers of `shape`, where None is any length."""
    array = to_numpy(values)
    if array.ndim != len(shape) or any(
        wanted not in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    ):
        wanted_shape = ", ".join("n" if size is None else str(size) for size in shape)
        raise ValueError(f"{name} must have shape [{wanted_shape}], not {list(array.shape)}")
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"{name} must hold integers, not {array.dtype}")
    return array


def refuse_outside(name: str, array: NDArray[Any], end: int, meaning: str) -> None:
    if array.size and (array.max() >= end or (array.dtype.kind == "i" and array.min() < 0)):
        index = np.argwhere((array < 0) | (array >= end))[0]
        raise ValueError(f"{name}{index.tolist()} is {array[tuple(index)]}; {meaning}")


def as_boards(boards: ArrayLike) -> Boards:
    array = integers("boards", boards, (None, WIDTH))
    if array.dtype != np.uint32:
        refuse_outside("boards", array, 1 << 24, "a column is a bitmask of at most 24 rows")
    return np.require(array, np.uint32, ["C", "A"])


def as_pieces(pieces: ArrayLike, count: int) -> Pieces:
    array = integers("pieces", pieces, (count,))
    refuse_outside("pieces", array, len(PIECES), f"pieces run from 0 to 6, for {PIECES}")
    return np.require(array, np.uint8, ["C", "A"])


def whole(name: str, value: Any, least: int = 0) -> int:
    """A count or a seed. Floats such as 1e6 are taken if they are whole."""
    value = plain(value)
    if isinstance(value, float | np.floating) and value.is_integer():
        value = int(value)
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= operator.index(value) < 1 << 64:
        raise ValueError(f"{name} must be from {least} to 2**64 - 1, not {value}")
    return operator.index(value)


def as_option(name: str, value: Any) -> Any:
    """The value of a family's option, as a model's file can hold it."""
    value = plain(value)
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, tuple | list):
        return [as_option(name, own) for own in value]
    if isinstance(value, str | int | None) or (isinstance(value, float) and np.isfinite(value)):
        return value
    raise TypeError(
        f"the option {name} is kept in a model's file, so it must be a finite number, text, True, "
        f"False, None or a list of those, and not {value!r}; give a name, and look it up in build"
    )
