"""The Python package's speeds, for docs/python.md.

taskset -c 0 python scripts/python_benchmark.py datasets/tuned
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

import minolab

GAMES, SECONDS = 4096, 3


def environment(height: int) -> float:
    """Pieces a second under random safe moves. Choosing the moves is not timed."""
    envs = gymnasium.make_vec("minolab/Blocks-v0", GAMES, height=height, observation="cells")
    envs.reset(seed=0)
    generator = np.random.default_rng(0)
    pieces, seconds, placing = 0, 0.0, GAMES
    while seconds < SECONDS:
        masks = envs.unwrapped.action_masks()  # type: ignore[attr-defined]
        actions, start = (generator.random(masks.shape) * masks).argmax(axis=1), time.perf_counter()
        over = envs.step(actions)[2]
        seconds += time.perf_counter() - start
        # A game that has ended spends its next step on starting again.
        pieces, placing = pieces + placing, GAMES - int(over.sum())
    return pieces / seconds


def evaluation(**settings: Any) -> float:
    agent = minolab.Agent("policy")
    result = minolab.evaluate(lambda *rows: agent.score(*rows), agent.height, **settings)
    return result.moves_per_second


def batches(data: str, names: list[str]) -> float:
    """Rows a second in one shuffled pass, from opening the files."""
    start, rows = time.perf_counter(), 0
    for batch in minolab.Dataset(data).batches("train", "heights-holes", 1024, seed=0):
        rows += min(len(getattr(batch, name)) for name in names)
    return rows / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    data, hard = parser.parse_args().data, ["inputs", "safe", "actions"]
    work: dict[str, Callable[[], float]] = {
        "vector environment on 10×10, pieces": lambda: environment(10),
        "vector environment on 10×20, pieces": lambda: environment(20),
        "evaluate by play, moves": lambda: evaluation(games=200),
        "evaluate by splitting, moves": lambda: evaluation(method="splitting", moves=1_000_000),
        "batches, rows": lambda: batches(data, hard),
        "batches with soft targets, rows": lambda: batches(data, [*hard, "targets"]),
    }
    for name, speed in work.items():
        print(f"{name} a second: {speed():,.0f}")


if __name__ == "__main__":
    main()
