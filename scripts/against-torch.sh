#!/usr/bin/env bash
# The CPU's gradient steps beside PyTorch's, eager and compiled, in turn and three times, for every family.
set -euo pipefail
minolab=${MINOLAB:-minolab}
baseline=$(dirname "$0")/torch_baseline.py

for _ in 1 2 3; do
  for work in "1024 mlp:256x2 resmlp:128x8" "256 columns:48x4 cnn:32x2 resnet:32x4 rescnn:16x4"; do
    read -ra words <<<"$work"
    flags=(--batch-size "${words[0]}" --arch "${words[@]:1}")
    "$minolab" bench --only steps --device cpu --optimizer adamw --quiet "${flags[@]}"
    "${PYTHON:-python3}" "$baseline" --seconds 2 "${flags[@]}"
    "${PYTHON:-python3}" "$baseline" --seconds 2 --compile "${flags[@]}"
  done
done
