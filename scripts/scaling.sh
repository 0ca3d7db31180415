#!/usr/bin/env bash
# The table of time and memory against dataset size in docs/performance.md. It needs GNU time.
# Usage: scripts/scaling.sh [SAMPLES...]
set -euo pipefail
minolab=${MINOLAB:-minolab}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
[ $# -gt 0 ] || set -- 2M 20M 200M

timed() {
  env time -f "$samples $1: %e s, %M KiB" "$minolab" --quiet "$@" >/dev/null
}

for samples in "$@"; do
  timed generate --teacher bcts --samples "$samples" --out "$scratch/data"
  timed inspect "$scratch/data"
  # A small network leaves the most time to reading and shuffling, which is what could fail to scale.
  timed train --data "$scratch/data" --arch mlp:32 --epochs 1 --device cpu --out "$scratch/model"
  rm -r "$scratch/data" "$scratch/model"
done
