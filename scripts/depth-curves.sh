#!/usr/bin/env bash
# Strength against depth for every family, with default settings and the same samples.
# Usage: scripts/depth-curves.sh [OUT]
set -euo pipefail
minolab=${MINOLAB:-minolab}
out=${1:-runs/depth-curves}

"$minolab" generate --teacher champion-10 --height 10 --samples 1.2M --seed 1 --out "$out/data"
sweep=("$minolab" compare --data "$out/data" --epochs 1 --no-hybrid --seed 1 --device "${DEVICE:-cpu}"
  --precision 10% --out "$out/sweep")
cheap=(--hidden-layers 1,2,4,8,16 --seeds 3 --moves 1M)
"${sweep[@]}" --family mlp:128,resmlp:128,columns:32 "${cheap[@]}"
# The control: an MLP that sees what `columns` sees.
"${sweep[@]}" --family mlp:128 --input columns "${cheap[@]}"
# These cost several times as much, so they get one seed.
"${sweep[@]}" --family cnn:16,resnet:16,rescnn:16 --hidden-layers 1,2,4,8 --seeds 1 --moves 500k
"${sweep[@]}" --family transformer:32 --hidden-layers 1,2,4 --seeds 2 --moves 300k
