#!/usr/bin/env bash
# What a large batch costs in strength, for the table in docs/gpu.md. Each size takes the rate with
# the lowest validation loss. Results do not depend on the device, beyond rounding.
set -euo pipefail
source "$(dirname "$0")/adamw-recipe.sh"
minolab="${MINOLAB:-target/release/minolab}"
out="${1:-runs/batch-sizes}"

"$minolab" generate --quiet --height 10 --samples 2M --out "$out/data"
while read -r batch epochs rates; do
  echo "batch $batch, $epochs epochs"
  "$minolab" compare --quiet --data "$out/data" --arch mlp:256x2 --seeds 1 --precision 5% \
    "${adamw[@]}" --batch-size "$batch" --epochs "$epochs" --lr "$rates" --out "$out/$batch-$epochs"
done <<'RUNS'
1024 2 0.004,0.01
4096 2 0.01,0.025
16384 2 0.01,0.025
16384 8 0.025
RUNS
