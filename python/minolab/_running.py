"""Running a command in this process."""

import json
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from . import _native
from ._function import OWN
from ._news import News
from ._request import Request

# Those in which a user's code may be in the middle of a step, which must end before it is saved.
TRAINING = ("train", "improve", "compare")


class Outcome(NamedTuple):
    """What the command would print, with and without `--json`."""

    found: dict[str, Any]
    text: str


@contextmanager
def _saving_on_ctrl_c(command: _native.Command, wanted: bool) -> Iterator[None]:
    """The first Ctrl-C lets the command save. The second raises at once, wherever Python is."""
    is_main = threading.current_thread() is threading.main_thread()
    if not (wanted and is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler):
        yield
        return

    def cancel(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        command.cancel()

    signal.signal(signal.SIGINT, cancel)
    try:
        yield
    finally:
        was_pressed = signal.signal(signal.SIGINT, signal.default_int_handler) is not cancel
    if was_pressed:
        raise KeyboardInterrupt


def silence_wayland() -> None:
    if sys.platform == "linux" and "XDG_RUNTIME_DIR" not in os.environ:
        # With no desktop, this layer of Mesa only prints errors about the lack of one.
        os.environ.setdefault("NODEVICE_SELECT", "1")


def _advice(refusal: str) -> str:
    """What to add to the `refusal` of a folder whose work was done by a function."""
    earlier = " ".join(re.findall(r' was ("[^"]*"), now "[^"]*' + OWN, refusal))
    unnamed = re.findall(OWN + r"[0-9a-f]{12}\b", earlier)
    revisions = " and ".join(f'revision="{own}"' for own in unnamed)
    return revisions and (
        ". That work was done by a function with no revision, so nothing shows whether this is the "
        f"same one. If it is, go on by giving it to Agent.from_function with {revisions}"
    )


def run(request: Request, news: News, *more: str) -> Outcome:
    silence_wayland()
    words = request.words(*more, *["--force"] * request.force)
    command = _native.Command(request.names)
    try:
        with _saving_on_ctrl_c(command, request.command in TRAINING):
            found, text = command.run(words, request.threads, news)
    except RuntimeError as error:
        if advice := _advice(str(error)):
            raise RuntimeError(f"{error}{advice}") from None
        raise
    finally:
        news.screen.clear()
    return Outcome(json.loads(found), text.rstrip())
