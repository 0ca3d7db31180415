"""A digest of a user's code, which tells whether stored results are still its own.

It follows functions and classes through the names that they use, and takes their bytecode and
constants. So it needs no source file, and comments and line numbers do not count.
"""

import contextlib
import dataclasses
import dis
import functools
import hashlib
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from enum import Enum
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

LIBRARIES = {"torch", "numpy", "minolab", "jax", "tensorflow", *sys.stdlib_module_names}
CONSTANTS = (bool, int, float, complex, str, bytes, type(None), type(...))


def digest(*things: Any) -> str:
    walk = _Walk()
    words = [word for thing in things for word in walk.words(thing)]
    return hashlib.sha256(repr(words).encode()).hexdigest()[:12]


def frozen(setting: Any, depth: int = 4) -> Any:
    """A setting as tuples, which a digest follows: a list, a dictionary or a config object."""
    if depth == 0 or isinstance(setting, CONSTANTS) or callable(setting):
        return setting
    if isinstance(setting, Mapping):
        setting = [item for item in setting.items() if not str(item[0]).startswith("__")]
    elif dataclasses.is_dataclass(setting):
        setting = [getattr(setting, own.name, None) for own in dataclasses.fields(setting)]
    elif isinstance(setting, Namespace | SimpleNamespace | Enum) or not _is_library(type(setting)):
        setting = list(getattr(setting, "__dict__", {}).items()) or setting
    if isinstance(setting, list | tuple):
        return tuple(frozen(item, depth - isinstance(setting, list)) for item in setting)
    return setting


def _is_library(thing: Any) -> bool:
    return (getattr(thing, "__module__", None) or "").split(".")[0] in LIBRARIES


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _operands(function: Any, *operations: str) -> set[str]:
    code = getattr(function, "__code__", None)
    return {own.argval for own in (_instructions(code) if code else []) if own.opname in operations}


class _Walk:
    def __init__(self) -> None:
        self.seen: dict[int, Any] = {}

    def words(self, thing: Any) -> Iterator[str]:
        """Nothing comes of a list, a dictionary or an array, which may change as the code runs."""
        if isinstance(thing, CONSTANTS):
            yield repr(thing)
        elif isinstance(thing, np.generic):
            yield repr(thing.item())
        elif isinstance(thing, tuple):
            yield from (word for item in thing for word in self.words(item))
        elif isinstance(thing, frozenset):
            yield from sorted(repr(item) for item in thing if isinstance(item, CONSTANTS))
        elif isinstance(thing, CodeType):
            yield from (thing.co_code.hex(), *thing.co_names, *self.words(thing.co_consts))
        elif isinstance(thing, MethodType):
            yield from self.words((thing.__func__, thing.__self__))
        elif isinstance(thing, staticmethod | classmethod):
            yield from self.words(thing.__func__)
        elif isinstance(thing, property):
            yield from self.words(thing.fget)
        elif isinstance(thing, functools.partial):
            yield from self.words((thing.func, thing.args, *thing.keywords.items()))
        elif callable(thing) and id(thing) not in self.seen:
            self.seen[id(thing)] = thing
            yield from self.callable_words(thing)

    def callable_words(self, thing: Any) -> Iterator[str]:
        yield from self.words(getattr(thing, "__wrapped__", ()))
        if _is_library(thing):
            yield getattr(thing, "__name__", type(thing).__name__)
        elif isinstance(thing, FunctionType):
            yield from self.function_words(thing)
        elif isinstance(thing, type):
            members = vars(thing)
            counters = {name for own in members.values() for name in _operands(own, "STORE_ATTR")}
            for name in sorted(members.keys() - counters):
                if not name.startswith("_") or callable(members[name]):
                    yield from self.words(members[name])
            yield from self.words(thing.__bases__)
        else:
            yield from self.words(type(thing))

    def function_words(self, function: FunctionType) -> Iterator[str]:
        code = function.__code__
        defaults = tuple((function.__kwdefaults__ or {}).values())
        yield from self.words((code, function.__defaults__, defaults))
        outer = dict(function.__globals__)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            # A cell is empty until its name is assigned.
            with contextlib.suppress(ValueError):
                outer[name] = cell.cell_contents
        used = _operands(function, "LOAD_GLOBAL", "LOAD_NAME") | set(code.co_freevars)
        attributes = sorted(_operands(function, "LOAD_ATTR", "LOAD_METHOD"))
        for name in sorted(used - _operands(function, "STORE_GLOBAL", "STORE_DEREF")):
            value = outer.get(name)
            if isinstance(value, ModuleType) and value.__name__.split(".")[0] not in LIBRARIES:
                value = tuple(vars(value)[own] for own in attributes if own in vars(value))
            yield from self.words(value)
