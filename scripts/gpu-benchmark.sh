#!/usr/bin/env bash
# Checks a card against the CPU, and times self-play and play on it beside all the CPU's cores, and
# training beside PyTorch, in under 8 minutes.
#
#   scripts/gpu-benchmark.sh [--device gpu:1] [--batch-size 1024,16384] [--only self-play|train] [--json FILE]
#
# It needs a built minolab (MINOLAB, by default this checkout's) and a Python with PyTorch (PYTHON).
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)"
exec "${PYTHON:-python3}" "$here/gpu_benchmark.py" \
  --minolab "${MINOLAB:-$here/../target/release/minolab}" "$@"
