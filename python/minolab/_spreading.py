"""Spreading a command's shards over an executor. They meet in the output folder."""

import json
import os
import sys
import time
import traceback
import uuid
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass, field
from typing import Any

import cloudpickle

from ._digest import digest
from ._families import FAMILIES, CallState, within
from ._news import News
from ._request import Request
from ._running import Outcome, run

# It owns no work, so it only checks the settings, claims the folder and gathers the results.
IDLE_SHARD = "--shard=999999/1000000"
MOST_SHARDS = 256
# The tries of a shard whose worker is lost, or is still thought to hold it.
TRIES = 4
IMPORTED_BY = os.getpid()


class _Parcel:
    """Contents that cloudpickle carries, whatever pickler an executor has."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (cloudpickle.dumps(self.contents),)


def _unpack(pickled: bytes) -> _Parcel:
    if os.getpid() != IMPORTED_BY and "torch" in sys.modules:
        # A fork leaves OpenMP's threads behind, and PyTorch would wait for them for ever.
        sys.modules["torch"].set_num_threads(1)
    return _Parcel(cloudpickle.loads(pickled))


class WorkerTraceback(Exception):
    """Where an exception was raised, in another process."""


@dataclass
class _Raised:
    """An exception on its way back. A pickle loses its traceback, so that goes as text."""

    error: BaseException

    def __reduce__(self) -> tuple[Any, ...]:
        text, error = "".join(traceback.format_exception(self.error)), self.error
        try:
            cloudpickle.loads(cloudpickle.dumps(error))
        except Exception:
            error = RuntimeError(f"{type(error).__name__}: {error}")
        return _with_traceback, (error, text)


def _with_traceback(error: BaseException, text: str) -> _Raised:
    error.__cause__ = WorkerTraceback("\n" + text)
    return _Raised(error)


@dataclass
class _Report:
    """What a shard has to tell."""

    records: list[dict[str, Any]] = field(default_factory=list)
    failures: dict[str, _Raised] = field(default_factory=dict)
    raised: _Raised | None = None


class _WorkerNews(News):
    def note(self, message: str) -> None:
        """The caller has already given any warning about the settings."""


def _functions(request: Request) -> dict[str, str]:
    return {name: digest(own.function) for name, own in request.names.functions.items()}


def _refuse_other_code(request: Request, functions: dict[str, str], state: CallState) -> None:
    """Code from a file travels by name, and a worker may hold an older version of that file."""
    others = [name for name, code in _functions(request).items() if code != functions[name]]
    with within(state):
        for (name, size), revision in state.revisions.items():
            if not revision.matches(FAMILIES[name]._design(size).revision):
                others.append(name)
    if others:
        raise RuntimeError(
            f"a worker has other code for {others[0]} than the caller; restart the workers, or "
            "give them the same files"
        )


def _work(parcel: _Parcel, shard: str, _unique: str) -> _Parcel:
    (request, functions, revisions), report = parcel.contents, _Report()
    news = _WorkerNews(report.records.append, quiet=True)
    state = CallState(request.device, revisions=dict(revisions))
    try:
        _refuse_other_code(request, functions, state)
        run(request, news, shard, state=state)
    except Exception as error:
        report.raised = _Raised(error)
    report.failures = {cell: _Raised(error) for cell, error in news.failures.items()}
    return _Parcel(report)


def spread(
    requests: tuple[Request, Request],
    executor: Executor,
    news: News,
    shards: Callable[[dict[str, Any]], int],
) -> Outcome:
    """`requests` are for this process and for any other. `shards` counts the pieces of work."""
    here, anywhere = requests
    if not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
    # A Dask client has futures of its own kind.
    executor = getattr(executor, "get_executor", lambda: executor)()
    if any(word.startswith("--shard=") for word in here.flags):
        raise TypeError("give executor or shard, not both")
    state = CallState(here.device)
    count = min(shards(run(here, news, IDLE_SHARD, state=state).found), MOST_SHARDS)
    here.force = anywhere.force = False
    parcel = _Parcel((anywhere, _functions(anywhere), state.revisions))
    running: dict[Future[_Parcel], tuple[int, int]] = {}

    def submit(shard: int, tries: int) -> None:
        # Dask would take a repeated task for one that it has already run.
        future = executor.submit(_work, parcel, f"--shard={shard}/{count}", uuid.uuid4().hex)
        running[future] = (shard, tries + 1)

    try:
        for shard in range(count):
            submit(shard, 0)
        stopped = False
        while running:
            done = count - len(running)
            news.update(here.command, done, count, f"{done} of {count} shards")
            for future in wait(running, 1, FIRST_COMPLETED).done:
                shard, tries = running.pop(future)
                lost = future.cancelled() or future.exception()
                if stopped and future.cancelled():
                    continue
                if lost and tries < TRIES and not isinstance(lost, BrokenExecutor):
                    submit(shard, tries)
                    continue
                report: _Report = future.result().contents
                if report.raised:
                    if tries == TRIES or "another process" not in str(report.raised.error):
                        raise report.raised.error
                    time.sleep(2**tries)
                    submit(shard, tries)
                news.failures |= {cell: raised.error for cell, raised in report.failures.items()}
                if not stopped and any(news.record(json.dumps(own)) for own in report.records):
                    stopped = True
                    for waiting in running:
                        waiting.cancel()
    finally:
        for future in running:
            future.cancel()
        news.screen.clear()
    # A whole run also tidies up after a killed worker, but in a sweep it would retry failed cells.
    return run(here, news, *[IDLE_SHARD] * (here.command == "compare"), state=state)
