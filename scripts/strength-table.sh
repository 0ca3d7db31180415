#!/usr/bin/env bash
# The table of built-in agents in docs/evaluation.md.
set -euo pipefail
minolab=${MINOLAB:-minolab}
heuristics=(rv-ce tuned dt10 dt20 bcts dellacherie thesis thesis-reduced random)

"$minolab" eval "${heuristics[@]}" --height 10 --precision 2% --moves 30M
"$minolab" eval "${heuristics[@]}" --height 20 --precision 10% --moves 100M
# The table gives this finer figure for tuned.
"$minolab" eval tuned --height 10 --method splitting --precision 1% --seed 1
"$minolab" eval policy --height 10 --method splitting --precision 7% --boards 7
"$minolab" eval policy-deep --method splitting --moves 12M --seed 1
"$minolab" eval lee --height 10 --precision 2% --moves 30M
"$minolab" eval lee --height 20 --games 4000
"$minolab" eval el-tetris --height 10 --games 1000
"$minolab" eval el-tetris --height 20 --method splitting --precision 20%
