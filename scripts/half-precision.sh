#!/usr/bin/env bash
# The strength of one network trained in f32 and in f16, on three seeds.
# Usage: scripts/half-precision.sh [OUT]
set -euo pipefail
source "$(dirname "$0")/adamw-recipe.sh"
minolab=${MINOLAB:-minolab}
out=${1:-runs/half-precision}

"$minolab" generate --height 10 --samples 300k --out "$out/data" >/dev/null
for seed in 11 12 13; do
  for dtype in f32 f16; do
    "$minolab" train --data "$out/data" --arch mlp:64x3 --epochs 1 --batch-size 256 --seed "$seed" \
      "${adamw[@]}" --device "${DEVICE:-wgpu}" --dtype "$dtype" --out "$out/$dtype-$seed"
  done
  "$minolab" eval "$out"/f{32,16}-"$seed" --games 4000 --seed 1000
done
