#!/usr/bin/env bash
# Strength against depth for the cheaper families, with default settings and the same samples.
# Usage: scripts/depth-curves.sh [OUT]
set -euo pipefail
minolab=${MINOLAB:-minolab}
out=${1:-runs/depth-curves}

"$minolab" generate --teacher champion-10 --height 10 --samples 1.2M --seed 1 --out "$out/data"
sweep=("$minolab" compare --data "$out/data" --epochs 1 --no-hybrid --seed 1 --device "${DEVICE:-cpu}"
  --precision 5% --out "$out/sweep")
cheap=(--hidden-layers 1,2,4,8,16 --seeds 3 --moves 2M)
"${sweep[@]}" --family mlp:128,resmlp:128,columns:32 "${cheap[@]}"
# The control: an MLP that sees what `columns` sees.
"${sweep[@]}" --family mlp:128 --input columns "${cheap[@]}"
