#!/usr/bin/env python3
"""How often `compare`'s 95% intervals hold the mean of many more seeds.

Runs one small sweep many times, each with its own three seeds, and checks each interval against
the mean of all the other sweeps.

    python scripts/check_sweep_coverage.py [MINOLAB]
"""

import json
import statistics
import subprocess
import sys
import tempfile
from typing import Any

SWEEPS = 25
SWEEP = (
    "--hidden-layers 1,2,4,8 --width 16 --epochs 2 --batch-size 128 --lr 0.02 --seeds 3"
    " --games 300 --no-hybrid --device cpu"
)


def minolab(flags: str, *paths: str) -> Any:
    binary = sys.argv[1] if len(sys.argv) > 1 else "minolab"
    command = [binary, *flags.split(), *paths, "--json", "--quiet"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        data = f"{folder}/data"
        minolab("generate --teacher dt10 --height 6 --samples 20k", "--out", data)
        sweeps = [
            minolab(f"compare {SWEEP} --seed {3 * i}", "--data", data, "--out", f"{folder}/{i}")
            for i in range(SWEEPS)
        ]
    for rows in zip(*(sweep["rows"] for sweep in sweeps), strict=True):
        covered = 0
        for row in rows:
            truth = statistics.mean(other["mean_lines"] for other in rows if other is not row)
            covered += row["ci95"][0] <= truth <= row["ci95"][1]
        print(f"{rows[0]['arch']}: {covered} of {SWEEPS} intervals held the others' mean")


if __name__ == "__main__":
    main()
