"""The commands as functions. Each runs the command's own code, in this process."""

from __future__ import annotations

import sys
import tempfile
import traceback
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._agent import AgentLike
from ._dataset import Dataset
from ._keywords import takes_flags
from ._location import Location
from ._news import News, OnMetrics, in_notebook
from ._request import Request
from ._results import Autopsy, Game, PathLike, Run, Sweep
from ._running import Outcome, run
from ._spreading import calling, spread
from ._warning import warn

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import _flags

Data = PathLike | Iterable[PathLike]


def _run(
    command: str,
    flags: Mapping[str, Any],
    on_metrics: OnMetrics | None = None,
    agents: Iterable[AgentLike] = (),
) -> Outcome:
    with calling(flags):
        request = Request(command, flags, agents)
        return run(request, News(on_metrics, request.quiet))


def _train(command: str, flags: Mapping[str, Any], on_metrics: OnMetrics | None) -> Run:
    out = Location(flags["out"])
    outcome = _run(command, flags, on_metrics)
    # Its model is checked as it is loaded, which must be on the call's own device.
    with calling(flags):
        return Run(out, outcome)


@takes_flags("tune")
def tune(
    *, out: PathLike, on_metrics: OnMetrics | None = None, **flags: Unpack[_flags.Tune]
) -> Run:
    """Evolves a heuristic's weights, and writes them to the file `out`.

    `on_metrics` gets a record of each generation.
    """
    return _train("tune", {"out": out, **flags}, on_metrics)


@takes_flags("generate")
def generate(
    teacher: AgentLike | None = None,
    *,
    out: PathLike,
    executor: Executor | None = None,
    **flags: Unpack[_flags.Generate],
) -> Dataset:
    """Labels self-play with a teacher's choices. An `executor` shares out the files."""
    out = Location(out)

    def shards(found: dict[str, Any]) -> int:
        # A dataset has at least 20 files, unless it is tiny.
        return 0 if found["complete"] else max(20, int(found["samples"]) // 500_000)

    with calling(flags, executor):
        request = Request("generate", {"teacher": teacher, "out": out, **flags})
        news = News(quiet=request.quiet)
        outcome = (
            run(request, news) if executor is None else spread(request, executor, news, shards)
        )
    return Dataset(out) if outcome.found["complete"] else Dataset._unfinished(out)


@takes_flags("train")
def train(
    data: Data, *, out: PathLike, on_metrics: OnMetrics | None = None, **flags: Unpack[_flags.Train]
) -> Run:
    """Teaches a network a dataset's labels. `arch` is a name or a `minolab.torch.Family`.

    `on_metrics` gets each record as it is written. It can raise `Stop` to end the run.
    """
    return _train("train", {"data": data, "out": out, **flags}, on_metrics)


@takes_flags("improve")
def improve(
    data: Data | None = None,
    *,
    out: PathLike,
    on_metrics: OnMetrics | None = None,
    **flags: Unpack[_flags.Improve],
) -> Run:
    """Trains a network by self-play. `arch` and `on_metrics` are as for `train`."""
    return _train("improve", {"data": data, "out": out, **flags}, on_metrics)


@takes_flags("compare")
def compare(
    data: Data | None = None,
    *,
    out: PathLike,
    on_metrics: OnMetrics | None = None,
    executor: Executor | None = None,
    **flags: Unpack[_flags.Compare],
) -> Sweep:
    """Trains and measures a sweep of networks. `vary` maps any of `train`'s keywords to its values.
    So it does for any option of a `minolab.torch.Family`.

    An exception fails only its cell, and is kept in the result's `failures`. If every cell fails,
    the first is raised. An `executor` shares the cells among its workers.
    """
    out = Location(out)

    def cells(found: dict[str, Any]) -> int:
        finished = sum(len(row["seeds"]) for row in found["rows"])
        return finished + len(found["failures"]) + int(found["pending"])

    with calling(flags, executor):
        request = Request("compare", {"data": data, "out": out, **flags})
        news = News(on_metrics, request.quiet)
        outcome = run(request, news) if executor is None else spread(request, executor, news, cells)
        sweep = Sweep(out, outcome, news.failures)
    for cell, error in news.failures.items():
        if not sweep.rows:
            raise error
        warn(f"{cell} failed:\n{''.join(traceback.format_exception(error))}", RuntimeWarning)
    return sweep


@takes_flags("autopsy")
def autopsy(agent: AgentLike, *, out: PathLike, **flags: Unpack[_flags.Autopsy]) -> Autopsy:
    """Finds why an agent dies: the kinds of death, and the moves on which games turned."""
    return Autopsy(Location(out), _run("autopsy", {"out": out, **flags}, agents=[agent]))


@takes_flags("watch")
def watch(agent: AgentLike | None = None, **flags: Unpack[_flags.Watch]) -> Game:
    """Plays a game in the terminal. With `gif`, `moves` or no terminal, it records the game."""
    agents, gif = [] if agent is None else [agent], flags.get("gif")
    is_live = not in_notebook() and all(own and own.isatty() for own in (sys.stdin, sys.stdout))
    if is_live and gif is None and flags.get("moves") is None:
        return Game(_run("watch", flags, agents=agents), None)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "game.gif") if gif is None else Path(gif).absolute()
        return Game(_run("watch", {**flags, "gif": path}, agents=agents), path.read_bytes())
