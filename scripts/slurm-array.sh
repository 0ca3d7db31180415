#!/usr/bin/env bash
#SBATCH --job-name=minolab
#SBATCH --output=minolab-%A_%a.log
#SBATCH --requeue
# Runs one shard of `generate` or `compare` in each task of a Slurm job array:
#
#   job=$(sbatch --parsable --array=0-7 scripts/slurm-array.sh generate --samples 200M --out data)
#   sbatch --array=0-3 --dependency=afterok:$job scripts/slurm-array.sh compare --data data --out sweep
#
# The array must be a plain range, and --out must be on a shared file system that supports locks.
# A task that is cancelled or runs out of time saves its work: submit the same array again.
# MINOLAB names the binary if it is not on the PATH.
set -euo pipefail
: "${SLURM_ARRAY_TASK_ID:?submit this script with sbatch --array=0-N}"
if ((SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1 != SLURM_ARRAY_TASK_COUNT)); then
  echo "the array must be a plain range, such as --array=0-7" >&2
  exit 2
fi
exec "${MINOLAB:-minolab}" "$@" \
  --shard "$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN))/$SLURM_ARRAY_TASK_COUNT" \
  --threads "${SLURM_CPUS_PER_TASK:-${SLURM_CPUS_ON_NODE:-1}}"
