"""A command's flags as keywords."""

import difflib
import functools
import inspect
import json
import keyword
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from . import _native


@dataclass(frozen=True)
class Flag:
    name: str
    kind: str
    """switch, count, number, path or text."""
    value_name: str | None
    choices: list[str]
    many: bool
    bare: bool
    """Whether it can be given with no value."""
    help: str | None

    @property
    def names_an_agent(self) -> bool:
        return self.value_name in ("AGENT", "MODEL")


@functools.cache
def flags_of(command: str) -> dict[str, Flag]:
    """Each flag by its keyword. One that Python has reserved, as `from` is, ends in `_`."""
    flags = [Flag(**flag) for flag in json.loads(_native.flags(command))]
    keys = [flag.name.replace("-", "_") for flag in flags]
    return {key + "_" * keyword.iskeyword(key): flag for key, flag in zip(keys, flags, strict=True)}


def refuse_unknown(function: str, given: Iterable[str], known: Iterable[str]) -> None:
    names = list(known)
    for key in given:
        if key not in names:
            initials = "".join(word[:1] for word in key.split("_"))
            nearest = difflib.get_close_matches(
                initials if initials in names else key, names, 1, 0
            )[0]
            refusal = f"{function}() got an unexpected keyword argument {key!r}"
            raise TypeError(f"{refusal}. Did you mean {nearest!r}?")


Command = TypeVar("Command", bound=Callable[..., Any])


def takes_flags(command: str) -> Callable[[Command], Command]:
    """Refuses unknown keywords, and shows the flags in a function's signature and its help."""

    def decorate(function: Command) -> Command:
        signature = inspect.signature(function)
        own = [one for one in signature.parameters.values() if one.kind != one.VAR_KEYWORD]
        flags = flags_of(command)
        more = {key: flag for key, flag in flags.items() if key not in signature.parameters}
        added = [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None) for key in more
        ]

        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            keywords = {key + "_" * keyword.iskeyword(key): v for key, v in keywords.items()}
            refuse_unknown(function.__name__, keywords, [one.name for one in own + added])
            return function(*arguments, **keywords)

        lines = [f"{key}: {flag.help}" for key, flag in flags.items()]
        heading = f"The keywords are the flags of `minolab {command}`:"
        checked.__doc__ = "\n".join([inspect.getdoc(function) or "", "", heading, "", *lines])
        vars(checked)["__signature__"] = signature.replace(parameters=own + added)
        return checked  # type: ignore[return-value]

    return decorate
