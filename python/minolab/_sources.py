"""Telling whether a worker has the caller's version of the user's files.

Code from a file travels by name, and a worker keeps whichever version it first imported.
"""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from typing import Any

# The checksum of each module's file when this process, or the one that it was forked from, met it.
_met: dict[str, str | None] = {}


def _file(module: str) -> str:
    # Some libraries' modules import more as soon as any attribute is read.
    return str(getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or "")


def _checksum(module: str) -> str | None:
    try:
        return hashlib.sha256(Path(_file(module)).read_bytes()).hexdigest()
    except OSError:
        return None


def versions(functions: Iterable[Any]) -> dict[str, str | None]:
    """Those of the modules that define `functions`, and of all others that are not installed."""
    installed = (sysconfig.get_path("stdlib") + os.sep, os.path.dirname(__file__) + os.sep)

    def is_users(module: str) -> bool:
        file = _file(module)
        return file.endswith(".py") and not file.startswith(installed) and "-packages" not in file

    named = {str(getattr(own, "__module__", "")) for own in functions}
    modules = {*filter(is_users, list(sys.modules)), *named} - {"__main__", "__mp_main__"}
    found = {module: _checksum(module) for module in sorted(modules) if _file(module)}
    _met.update(found)
    return found


def refuse_other_versions(callers: dict[str, str | None]) -> None:
    for module in filter(_file, callers):
        if module not in _met:
            _met[module] = _checksum(module)
        if _met[module] != callers[module]:
            raise RuntimeError(
                f"a worker has other code for {module} than the caller; restart the workers, or "
                "give them the same files"
            )
