"""Measures the built-in agents again, and rewrites their rows of models/strengths.csv.

python scripts/strengths.py --out runs/strengths [AGENT...]

Each row names the flags that `minolab eval` is given. Finished seeds are kept in --out.
"""

import argparse
import csv
import json
import os
import re
import subprocess
from pathlib import Path

TABLE = Path(__file__).parents[1] / "models/strengths.csv"


def measured(row: dict[str, str], out: Path) -> dict[str, str]:
    words = [row["agent"], "--height", row["height"], *row["flags"].split()]
    folder = out / re.sub(r"\W+", "-", " ".join(words))
    command = [os.environ.get("MINOLAB", "minolab"), "eval", *words, "--json", "--out", str(folder)]
    result = json.loads(subprocess.check_output(command))["results"][0]
    figures = [result["mean_lines"], *result["ci95"], result["at_least"]]
    names = ["mean_lines", "ci95_low", "ci95_high", "at_least"]
    rounded = {name: f"{float(f'{at:.3g}'):g}" for name, at in zip(names, figures, strict=True)}
    return row | rounded | {"method": result["method"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("agents", nargs="*", help="the default is all, which takes hours")
    parser.add_argument("--method", choices=["play", "splitting"], help="take only such rows")
    args = parser.parse_args()
    rows = list(csv.DictReader(TABLE.read_text().splitlines()))
    for index, row in enumerate(rows):
        named = row["agent"] in args.agents or not args.agents
        if named and args.method in (None, row["method"]):
            rows[index] = measured(row, args.out)
            with TABLE.open("w", newline="") as file:
                writer = csv.DictWriter(file, list(row), lineterminator="\n")
                writer.writeheader()
                writer.writerows(rows)


if __name__ == "__main__":
    main()
