"""An agent's lines a game on three fixed seeds, pooled into one figure with a 95% interval.

python scripts/records.py --out runs/record champion-20-alone --audit --moves 32M

What follows the agent goes to `minolab eval`. With --audit, the audits are pooled. Each seed's
result is kept in --out, so a stopped run goes on.
"""

import argparse
import json
import math
import os
import subprocess
from pathlib import Path
from typing import Any


def measure(arguments: list[str], seed: int, out: Path) -> dict[str, Any]:
    arguments = ["eval", *arguments, "--seed", str(seed), "--json"]
    file = out / f"seed-{seed}.json"
    if not file.exists():
        printed = subprocess.check_output([os.environ.get("MINOLAB", "minolab"), *arguments])
        file.write_text(json.dumps({"arguments": arguments, **json.loads(printed)}))
    kept = json.loads(file.read_text())
    if kept["arguments"] != arguments:
        raise SystemExit(f"{file} is from other flags or another agent; choose another --out")
    result: dict[str, Any] = kept["results"][0]["audit"] or kept["results"][0]
    if not result["mean_lines"] or result["ci95"][1] is None:
        raise SystemExit(f"seed {seed} met too few deaths or lines; give a larger budget")
    return result


def pool(results: list[dict[str, Any]]) -> tuple[float, float, float]:
    """The mean and its interval. Each seed's error adds in quadrature, by its share of the mean.

    Played games are pooled by their number. Splitting measures a rate of deaths, so its rates are
    averaged, and a seed that met a rare way to lose counts in full.
    """
    if all(result["method"] == "play" for result in results):
        parts = [result["games"] * result["mean_lines"] for result in results]
        mean = sum(parts) / sum(result["games"] for result in results)
    else:
        parts = [1 / result["mean_lines"] for result in results]
        mean = len(results) / sum(parts)

    def factor(end: int) -> float:
        errors = (math.log(result["ci95"][end] / result["mean_lines"]) for result in results)
        shares = (part * error for part, error in zip(parts, errors, strict=True))
        return math.exp(math.hypot(*shares) / sum(parts))

    return mean, mean / factor(0), mean * factor(1)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--first-seed", type=int, default=2001, help="the next two follow it")
    parser.add_argument("agent")
    parser.add_argument("flags", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    seeds = range(args.first_seed, args.first_seed + 3)
    results = [measure([args.agent, *args.flags], seed, args.out) for seed in seeds]
    mean, low, high = pool(results)
    print(f"{args.agent}: {mean:.3g} lines ({low:.3g} to {high:.3g})")


if __name__ == "__main__":
    main()
