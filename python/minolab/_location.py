"""Paths that outlast a change of the current folder."""

import os


class Location:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._given, self.absolute = os.fspath(path), os.path.abspath(path)

    def __fspath__(self) -> str:
        """As it was given while that still leads there, since messages show it."""
        return self._given if os.path.abspath(self._given) == self.absolute else self.absolute
