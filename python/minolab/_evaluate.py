"""Measuring any policy, as `minolab eval` does."""

from __future__ import annotations

from concurrent.futures import Executor
from typing import TYPE_CHECKING, overload

from . import _native
from ._agent import AgentLike, as_agent
from ._keywords import takes_flags
from ._news import News
from ._request import Request
from ._results import Result, result_of
from ._running import run
from ._spreading import calling, spread
from ._warning import warn

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import _flags

    class _Keywords(_flags.Evaluate, total=False):
        rerank: AgentLike | None
        top_p: float | None
        min_p: float | None
        depth: int | None
        executor: Executor | None


Several = list[AgentLike] | tuple[AgentLike, ...]


@overload
def evaluate(
    policy: AgentLike, height: int | None = None, **flags: Unpack[_Keywords]
) -> Result: ...
@overload
def evaluate(
    policy: Several, height: int | None = None, **flags: Unpack[_Keywords]
) -> list[Result]: ...
@takes_flags("eval")
def evaluate(
    policy: AgentLike | Several,
    height: int | None = None,
    *,
    rerank: AgentLike | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
    depth: int | None = None,
    executor: Executor | None = None,
    **flags: Unpack[_flags.Evaluate],
) -> Result | list[Result]:
    """Measures the mean lines a game of `policy`, or its points a piece, with a 95% interval.

    `policy` is an `Agent`, its name, or a callable as for `Agent.from_function`. A list of them
    gives a list of results. The best safe action is played. A callable runs on the calling thread,
    and its answer for a board must depend on that board alone.

    With `rerank`, `top_p` or `min_p`, the scores are logits: the likeliest placements go to the
    agent `rerank` (by default `tuned`), which chooses with look-ahead `depth`.

    It stops at the first limit that it meets, or with none at ±5% (1,000 games for points) or after
    60 seconds. Reasons to doubt the result are raised as warnings. An `executor` shares the agents
    and `seeds` among its workers, which meet in the folder `out`.
    """
    if isinstance(height, int):
        _native.Rules(height, "fit-first")
    several = isinstance(policy, list | tuple)
    with calling(flags, executor):
        agents = [
            as_agent(own) for own in (policy if isinstance(policy, list | tuple) else [policy])
        ]
        if any(option is not None for option in (rerank, top_p, min_p, depth)):
            agents = [
                agent._with(rerank, top_p=top_p, min_p=min_p, depth=depth) for agent in agents
            ]
        request = Request("eval", {"height": height, **flags}, agents)
        news = News(quiet=request.quiet)
        if executor is None:
            found = run(request, news).found
        elif flags.get("out") is None:
            raise TypeError("executor needs out, a folder that its workers share")
        else:
            found = spread(request, executor, news, lambda own: int(own["pending"])).found
    names = {spec: agent.name for spec, agent in zip(request.agents, agents, strict=True)}
    results = [result_of(own | {"agent": names[own["agent"]]}) for own in found["results"]]
    for result in results:
        audited = result.audit.warnings if result.audit else []
        for doubt in result.warnings + [f"in the audit, {own}" for own in audited]:
            warn(f"Warning for {result.agent}: {doubt}.", RuntimeWarning)
    if found["pending"]:
        warn(f"{found['pending']} measurements are left to other shards", RuntimeWarning)
    if several:
        return results
    if not results:
        raise ValueError("this shard has no measurement to take; give more seeds or fewer shards")
    return results[0]
