#!/usr/bin/env bash
# What each part of `improve` is worth: one change at a time to a short run on 10×10, and then
# on 10×20.
# Usage: scripts/risk-ablation.sh [OUT]
set -euo pipefail
minolab=${MINOLAB:-minolab}
out=${1:-runs/ablation}

base=(arch=mlp:128,32 input=patterns gamma=0.99 ceiling=1.6 beta=1 cover=0.5 explore=0.05
  unlisted=0.1 lr=0.002 batch-size=512 backups-per-step=128 buffer=30k averaging=0.05)
changes=(ceiling=1.6 ceiling=0 gamma=0.999 beta=0.5 cover=0 cover=1 explore=0.25 unlisted=0 lr=0.006
  batch-size=1024 backups-per-step=64 buffer=200k arch=mlp:64,32 arch=mlp:256,32 arch=mlp:128,32,32 input=heights-holes)

for change in "${changes[@]}"; do
  flags=("--$change")
  for setting in "${base[@]}"; do
    [ "${setting%%=*}" = "${change%%=*}" ] || flags+=("--$setting")
  done
  folder=$out/${change//[=:,]/-}
  "$minolab" improve --height 10 --heuristic dt10 --backups 1M --reviews 1 --device cpu \
    "${flags[@]}" --out "$folder" >/dev/null
  "$minolab" eval "$folder" --method splitting --moves 2M --seed 1000
done

tall() {
  local folder=$out/tall-$1
  shift
  "$minolab" improve --height 20 --heuristic dt20 --keep-shortlist --backups 3M --reviews 1 \
    --device cpu "$@" --out "$folder" >/dev/null
  "$minolab" eval "$folder" --method splitting --moves 10M --seed 1000
}

tall defaults
for change in ceiling=0 ceiling=2.2 gamma=0.999 beta=1; do
  tall "${change/=/-}" "--$change"
done
"$minolab" improve --height 10 --heuristic dt10 --backups 9M --lr 0.003 --reviews 3 --device cpu \
  --out "$out/longer" >/dev/null
"$minolab" eval "$out/longer" --method splitting --moves 2M --seed 1000
tall from-10 --from "$out/longer"
