"""How often splitting's 95% interval holds the played mean. It fails below 90 in 100.

python scripts/check_coverage.py bcts runs/quick/network
"""

import argparse
import json
import os
import subprocess
import sys
from typing import Any

LIMITS = ["--moves 250k", "--precision 10%"]


def evaluate(agent: str, *flags: str) -> dict[str, Any]:
    command = [os.environ.get("MINOLAB", "minolab"), "eval", "--json", "--quiet", *flags, agent]
    result: dict[str, Any] = json.loads(subprocess.check_output(command))["results"][0]
    return result


def width(result: dict[str, Any]) -> float:
    return float(result["ci95"][1] / result["mean_lines"] - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="+")
    parser.add_argument("--height", default="6")
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=2000, help="the first seed")
    parser.add_argument("--games", default="600k", help="those played, for the true mean")
    parser.add_argument(
        "--limit", action="append", help="splitting's flags, as --limit='--moves 1M'"
    )
    args = parser.parse_args()
    splitting = ["--height", args.height, "--method", "splitting"]

    passed = True
    for agent in args.agents:
        played = evaluate(agent, "--height", args.height, "--games", args.games, "--seed", "1000")
        mean = played["mean_lines"]
        print(f"{agent}: {mean:.1f} lines ±{width(played):.1%} by play")
        for number, limit in enumerate(args.limit or LIMITS):
            seeds = range(args.seed + number * args.seeds, args.seed + (number + 1) * args.seeds)
            flags = [*splitting, *limit.split()]
            results = [evaluate(agent, *flags, "--seed", str(seed)) for seed in seeds]
            covered = sum(result["ci95"][0] <= mean <= result["ci95"][1] for result in results)
            widths = sorted(map(width, results))
            spread = f"median ±{widths[len(widths) // 2]:.1%}, widest ±{widths[-1]:.1%}"
            print(f"  {limit}: {covered} of {args.seeds} cover it; {spread}")
            passed &= covered >= 0.9 * args.seeds
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
