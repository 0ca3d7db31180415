"""Compares the methods of docs/baselines.md, in Markdown tables.

Usage: python scripts/compare_methods.py searches|optimisers|learners [OUT]
"""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

SEEDS = (1, 2, 3)
SMALL = "--height 5 --method play --moves 40k"


def minolab(line: str, seed: int, *paths: str | Path) -> Any:
    command = [os.environ.get("MINOLAB", "minolab"), *line.split(), *map(str, paths)]
    return json.loads(subprocess.check_output([*command, "--seed", str(seed), "--json", "--quiet"]))


def figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.1f}"


def over_seeds(results: Iterable[Any]) -> str:
    """The mean of the seeds' figures, and their range."""
    lines = [result["mean_lines"] for result in results]
    return f"{figure(statistics.mean(lines))} ({figure(min(lines))} to {figure(max(lines))})"


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def evaluated(line: str) -> str:
    return over_seeds(minolab(f"eval {line}", seed)["results"][0] for seed in SEEDS)


def searches(_: Path) -> None:
    mcts = "bcts,search=mcts,nodes=160"
    minimax = "bcts,search=minimax,nodes=160"
    for agent in ("bcts", "bcts,depth=1", minimax, mcts, f"{mcts},prior=policy"):
        rules = (SMALL, f"{SMALL} --dealer bag", "--height 10 --dealer worst --games 150")
        row(f"`{agent}`", *(evaluated(f"{agent} {each}") for each in rules))
    for preview in (1, 2):
        row(f"`bcts --preview {preview}`", evaluated(f"bcts {SMALL} --preview {preview}"))


def optimisers(out: Path) -> None:
    for name in ("ga", "hill-climbing", "annealing", "beam", "cross-entropy", "cma-es"):
        line = f"tune --optimizer {name} --height 10 --steps 200 --moves 40M --generations 1000"
        runs = (minolab(line, seed, "--out", out / f"{name}-{seed}.json") for seed in SEEDS)
        row(f"`{name}`", over_seeds(run["result"] for run in runs))


def learnt(name: str, seed: int, folder: Path) -> Any:
    line = f"improve --method {name} --height 10 --backups 500k --reviews 1 --device cpu"
    minolab(line, seed, "--out", folder)
    return minolab("eval --method splitting --moves 1M", seed, folder)["results"][0]


def learners(out: Path) -> None:
    for name in ("value-iteration", "q-learning", "sarsa"):
        row(f"`{name}`", over_seeds(learnt(name, seed, out / f"{name}-{seed}") for seed in SEEDS))


def main() -> None:
    tables = {"searches": searches, "optimisers": optimisers, "learners": learners}
    if len(sys.argv) < 2 or sys.argv[1] not in tables:
        sys.exit(__doc__)
    tables[sys.argv[1]](Path(sys.argv[2] if len(sys.argv) > 2 else "runs/methods"))


if __name__ == "__main__":
    main()
