#!/usr/bin/env bash
# The strength of `improve` under each of its presets, on 10×10.
# Usage: scripts/large-steps.sh [OUT]
set -euo pipefail
minolab=${MINOLAB:-minolab}
out=${1:-runs/large-steps}

for preset in cpu gpu; do
  for seed in 11 12 13; do
    "$minolab" improve --height 10 --preset "$preset" --reviews 1 --seed "$seed" \
      --device "${DEVICE:-cpu}" --out "$out/$preset-$seed" >/dev/null
    "$minolab" eval "$out/$preset-$seed" --method splitting --moves 5M --seed 1000
  done
done
