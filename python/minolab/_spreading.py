"""Spreading a command's shards over an executor. They meet in the output folder."""

import copy
import json
import os
import sys
import time
import traceback
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    wait,
)
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from ._families import FAMILIES, CallState, Registered, Size, current, within
from ._news import News, OnMetrics
from ._request import Request, device_and_threads
from ._running import Outcome, run
from ._sources import refuse_other_versions, versions

# It owns no work, so it only checks the settings, claims the folder and gathers the results.
IDLE_SHARD = "--shard=999999/1000000"
MOST_SHARDS = 256
# The tries of a shard whose worker is lost, or is still thought to hold it.
TRIES = 4
SECONDS_BETWEEN_LOOKS = 0.5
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


class _Signals(NamedTuple):
    """Files by which the caller ends shards, since Dask's `cancel` abandons one that runs."""

    skip: Path
    """Once it exists, no shard begins."""
    interrupt: Path
    """Once it exists, those that run save their work and end."""


class _WorkerNews(News):
    def __init__(self, on_metrics: OnMetrics, interrupt: Path) -> None:
        super().__init__(on_metrics, quiet=True)
        self.interrupt, self.looked = interrupt, 0.0

    def note(self, message: str) -> None:
        """The caller has already given any warning about the settings."""

    def update(self, stage: str, done: int, total: int, message: str) -> None:
        if time.monotonic() - self.looked > SECONDS_BETWEEN_LOOKS:
            self.looked = time.monotonic()
            if self.interrupt.exists():
                raise CancelledError


def _on_worker(device: str | None, threads: int | None, facts: dict[Any, Any]) -> CallState:
    is_forked = os.getpid() != IMPORTED_BY
    return CallState(device, None if is_forked else threads, facts=dict(facts))


def _find(parcel: _Parcel, _unique: str) -> _Parcel:
    """One fact about a family's network, or else what that raised."""
    family, size, name, (device, threads), sources = parcel.contents
    refuse_other_versions(sources)
    try:
        with within(_on_worker(device, threads, {})):
            return _Parcel(family._fact(size, name))
    except Exception as error:
        return _Parcel(_Raised(error))


def _work(parcel: _Parcel, shard: str, _unique: str) -> _Parcel:
    (request, sources, facts, signals), report = parcel.contents, _Report()
    news = _WorkerNews(report.records.append, signals.interrupt)
    try:
        if not signals.skip.exists():
            refuse_other_versions(sources)
            with within(_on_worker(request.device, request.threads, facts)):
                # If a fork cannot use its device, the call ends with PyTorch's advice to spawn.
                for family in request.families:
                    family._open_device()
                run(request, news, shard)
    except Exception as error:
        report.raised = _Raised(error)
    report.failures = {cell: _Raised(error) for cell, error in news.failures.items()}
    return _Parcel(report)


def _run_shards(
    executor: Executor, parcel: _Parcel, signals: _Signals, count: int, command: str, news: News
) -> None:
    """Whatever ends it, no shard is still running by then."""
    running: dict[Future[_Parcel], tuple[int, int]] = {}

    def submit(shard: int, tries: int) -> None:
        # Dask would take a repeated task for one that it has already run.
        future = executor.submit(_work, parcel, f"--shard={shard}/{count}", uuid.uuid4().hex)
        running[future] = (shard, tries + 1)

    try:
        for shard in range(count):
            submit(shard, 0)
        while running:
            done = count - len(running)
            news.update(command, done, count, f"{done} of {count} shards")
            for future in wait(running, 1, FIRST_COMPLETED).done:
                shard, tries = running.pop(future)
                lost = future.cancelled() or future.exception()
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
                records = map(json.dumps, report.records)
                if not signals.skip.exists() and any(map(news.record, records)):
                    signals.skip.touch()
    finally:
        if running:
            for signal in signals:
                signal.touch()
            # An executor that has shut down never tells `wait` of the futures that it cancelled.
            wait([future for future in running if not future.cancelled()])
        for signal in signals:
            signal.unlink(missing_ok=True)
        news.screen.clear()


def _as_executor(given: Any) -> Executor:
    # A Dask client has futures of its own kind.
    executor = getattr(given, "get_executor", lambda: given)()
    if not isinstance(executor, Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor or a Dask client, not {executor!r}; "
            "with any other scheduler, submit this call once for each shard=(i, n)"
        )
    return executor


def calling(
    flags: Mapping[str, Any], executor: Executor | None = None
) -> AbstractContextManager[None]:
    """The whole of a call, from the loading of its agents on."""
    settings = device_and_threads(flags)
    if executor is None:
        return within(CallState(*settings))
    workers = _as_executor(executor)
    if FAMILIES:
        # A pool forks at its first job. Later in the call, the forks would keep its folder's locks.
        versions([])
        workers.submit(int)

    def ask_worker(family: Registered, size: Size, name: str) -> Any:
        parcel = _Parcel((family, size, name, settings, versions([family.build])))
        for _ in range(TRIES):
            future = workers.submit(_find, parcel, uuid.uuid4().hex)
            if not future.exception() or isinstance(future.exception(), BrokenExecutor):
                break
        if isinstance(found := future.result().contents, _Raised):
            raise found.error
        return found

    return within(CallState(*settings, ask_worker))


def spread(
    request: Request,
    executor: Executor,
    news: News,
    shards: Callable[[dict[str, Any]], int],
) -> Outcome:
    """`shards` counts the pieces of work."""
    here = copy.copy(request)
    if any(word.startswith("--shard=") for word in here.flags):
        raise TypeError("give executor or shard, not both")
    # This process opens no device: it may have none, and its forks could not use one that is open.
    # A sweep opens one only for a cell, but an agent opens its own when it is loaded.
    is_sweep = here.command == "compare"
    functions = [own.function for own in request.names.functions.values()]
    sources = versions(functions + [family.build for family in request.families])
    if not is_sweep:
        here.flags = [word for word in here.flags if not word.startswith("--device=")]
        here.flags.append("--device=cpu")
    count = min(shards(run(here, news, IDLE_SHARD).found), MOST_SHARDS)
    here.force = request.force = False
    (out,) = (word.removeprefix("--out=") for word in request.flags if word.startswith("--out="))
    signals = _Signals(*(Path(out, ".locks", uuid.uuid4().hex) for _ in _Signals._fields))
    parcel = _Parcel((request, sources, current().facts, signals))
    _run_shards(_as_executor(executor), parcel, signals, count, here.command, news)
    # A whole run also tidies up after a killed worker, but in a sweep it would retry failed cells.
    return run(here, news, *[IDLE_SHARD] * is_sweep)
