#!/usr/bin/env bash
#SBATCH --job-name=minolab
#SBATCH --output=minolab-%A_%a.log
#SBATCH --requeue
# Runs one shard of `generate` or `compare` in each task of a Slurm job array:
#
#   job=$(sbatch --parsable --array=0-7 scripts/slurm-array.sh generate --samples 200M --out data)
#   sbatch --array=0-3 --dependency=afterok:$job scripts/slurm-array.sh compare --data data --out sweep
#
# --out must be on a shared file system that supports locks. A task that is cancelled or runs out of
# time saves its work. Submit the same array again, or only some tasks with the first array's size:
#
#   MINOLAB_SHARDS=8 sbatch --array=3,5 scripts/slurm-array.sh generate --samples 200M --out data
#
# MINOLAB names the binary if it is not on the PATH.
set -euo pipefail
: "${SLURM_ARRAY_TASK_ID:?submit this script with sbatch --array=0-N}"
if [ -z "${MINOLAB_SHARDS:-}" ] && ((SLURM_ARRAY_TASK_COUNT == 1 || SLURM_ARRAY_TASK_MIN > 1 ||
  SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1 != SLURM_ARRAY_TASK_COUNT)); then
  echo "the array must be a plain range from 0 or 1, such as --array=0-7;" \
    "for only some of its tasks, set MINOLAB_SHARDS to its size" >&2
  exit 2
fi
exec "${MINOLAB:-minolab}" "$@" \
  --shard "$SLURM_ARRAY_TASK_ID/${MINOLAB_SHARDS:-$SLURM_ARRAY_TASK_COUNT}" \
  --threads "${SLURM_CPUS_PER_TASK:-${SLURM_CPUS_ON_NODE:-1}}"
