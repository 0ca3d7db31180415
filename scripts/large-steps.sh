#!/usr/bin/env bash
# What the large steps of `improve --preset gpu` cost in backups, on 10×10.
# Usage: scripts/large-steps.sh [OUT]
set -euo pipefail
minolab=${MINOLAB:-minolab}
out=${1:-runs/large-steps}

for run in cpu:1250k gpu:2500k gpu:3125k; do
  for seed in 11 12 13; do
    folder=$out/${run/:/-}-$seed
    "$minolab" improve --height 10 --preset "${run%:*}" --backups "${run#*:}" --reviews 1 \
      --seed "$seed" --device "${DEVICE:-cpu}" --out "$folder" >/dev/null
    "$minolab" eval "$folder" --method splitting --moves 3M --seed 1000
  done
done
