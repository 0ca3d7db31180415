"""What a running command tells its caller: progress, notes, records and failed cells."""

import html
import json
import logging
import shutil
import sys
import time
from collections.abc import Callable
from typing import Any

from ._warning import warn

Record = dict[str, Any]
OnMetrics = Callable[[Record], object]

LOG = logging.getLogger("minolab")


class Stop(Exception):
    """Raise this in `on_metrics` to end a run there, and get its result so far."""


def in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


class _Screen:
    """Shows nothing."""

    def note(self, message: str) -> None:
        pass

    def progress(self, stage: str, share: float, message: str) -> None:
        pass

    def clear(self) -> None:
        pass


class _Terminal(_Screen):
    CELLS = 12

    def note(self, message: str) -> None:
        self.clear()
        print(message, file=sys.stderr)

    def progress(self, stage: str, share: float, message: str) -> None:
        line = f"{stage} [{'=' * round(self.CELLS * share):{self.CELLS}}] {message}"
        self._replace(line[: shutil.get_terminal_size().columns - 1])

    def clear(self) -> None:
        self._replace("")

    def _replace(self, line: str) -> None:
        print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)


class _Notebook(_Screen):
    """One bar with the latest note under it, which goes when the call ends."""

    SECONDS_BETWEEN = 0.3

    def __init__(self) -> None:
        self.handle: Any = None
        self.latest, self.shown = "", 0.0

    def note(self, message: str) -> None:
        self.latest = message

    def progress(self, stage: str, share: float, message: str) -> None:
        if time.monotonic() - self.shown > self.SECONDS_BETWEEN:
            self.shown = time.monotonic()
            text, latest = html.escape(f"{stage}: {message}"), html.escape(self.latest)
            self._replace(
                f'<progress value="{share}"></progress> {text}<br><small>{latest}</small>'
            )

    def clear(self) -> None:
        if self.handle:
            self._replace("")

    def _replace(self, markup: str) -> None:
        if self.handle:
            self.handle.update({"text/html": markup}, raw=True)
        else:
            display = sys.modules["IPython.display"].display
            self.handle = display({"text/html": markup}, raw=True, display_id=True)


class News:
    def __init__(self, on_metrics: OnMetrics | None = None, quiet: bool = False) -> None:
        if on_metrics is not None and not callable(on_metrics):
            raise TypeError(f"on_metrics must be a callable, not {on_metrics!r}")
        self.on_metrics, self.screen = on_metrics, _Screen()
        self.failures: dict[str, BaseException] = {}
        self.warned: set[str] = set()
        if not quiet and in_notebook():
            self.screen = _Notebook()
        elif not quiet and sys.stderr and sys.stderr.isatty():
            self.screen = _Terminal()

    def note(self, message: str) -> None:
        if not message.startswith("warning: "):
            LOG.info("%s", message)
            self.screen.note(message)
        elif message not in self.warned:
            self.warned.add(message)
            self.screen.clear()
            warn(message.removeprefix("warning: "))

    def update(self, stage: str, done: int, total: int, message: str) -> None:
        self.screen.progress(stage, done / max(total, done, 1), message)

    def record(self, record: str) -> bool:
        """Returns whether the run is to stop."""
        if self.on_metrics is None:
            return False
        if isinstance(self.screen, _Terminal):
            self.screen.clear()
        try:
            returned = self.on_metrics(json.loads(record))
        except Stop:
            return True
        if isinstance(returned, bool):
            # Other libraries disagree on whether True or False stops a run.
            self.note(
                "warning: what on_metrics returns is ignored; raise minolab.Stop to end a run"
            )
        return False

    def failed(self, cell: str, error: BaseException) -> None:
        self.failures[cell] = error
