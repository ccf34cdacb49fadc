#!/usr/bin/env bash
#SBATCH --job-name=harness-shard
#SBATCH --nodes=1
#SBATCH --time=03:00:00
# One shard of a run. submit.sh gives it: HARNESS OUT_DIR SHARDS RUN_ARGUMENT...
set -euo pipefail
harness=$1 out=$2 shards=$3
shift 3
shard=${SLURM_ARRAY_TASK_ID:?this is a task of a job array: use submit.sh}

exec "$harness" run --shard "$shard/$shards" --out "$out/shard-$shard" "$@"
