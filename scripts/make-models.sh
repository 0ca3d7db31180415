#!/usr/bin/env bash
# The recipes of the models in models/. models/README.md gives their strength.
# Usage: scripts/make-models.sh tuned|policy|champion-10|champion-20 [OUT]
set -euo pipefail
minolab=${MINOLAB:-minolab}
out=${2:-runs/models}

case ${1:-} in
  tuned)
    "$minolab" tune --height 10 --steps 900 --generations 70 --seed 1 --out "$out/tuned.json"
    ;;
  policy)
    # The model is the strongest row of these two sweeps: the afterstate head.
    "$minolab" generate --teacher tuned --height 10 --samples 3M --out "$out/data"
    sweep=(compare --data "$out/data" --seeds 1 --epochs 1 --lr 0.006 --batch-size 512
      --device cpu --precision 10% --moves 1M --method splitting --boards 4 --burn-in 100)
    "$minolab" "${sweep[@]}" --hidden-layers 1,2,3 --width 256 --out "$out/policy-heads"
    "$minolab" "${sweep[@]}" --arch mlp:64,32 --input patterns --head afterstate \
      --out "$out/afterstate-heads"
    ;;
  champion-10)
    "$minolab" improve --height 10 --heuristic dt10 --backups 9M --lr 0.003 --reviews 3 \
      --device cpu --out "$out/champion-10"
    ;;
  champion-20)
    "$minolab" improve --height 20 --heuristic dt20 --backups 7M --lr 0.003 --gamma 0.999 \
      --cover 0.5 --beta 1 --unlisted 0 --keep-shortlist --reviews 1 \
      --device cpu --out "$out/champion-20"
    ;;
  *)
    echo "usage: $0 tuned|policy|champion-10|champion-20 [OUT]" >&2
    exit 2
    ;;
esac
