#!/usr/bin/env bash
#SBATCH --job-name=harness-shard
#SBATCH --nodes=1
#SBATCH --time=03:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
# One shard of a run. submit.sh gives it: HARNESS OUT_DIR SHARDS RUN_ARGUMENT...
set -euo pipefail
harness=$1 out=$2 shards=$3
shift 3
shard=${SLURM_ARRAY_TASK_ID:?this is a task of a job array: use submit.sh}

# A requeued job goes on where it was stopped, unless that was before its journal had a whole line.
journal=$out/shard-$shard/journal.jsonl
if [ "${SLURM_RESTART_COUNT:-0}" -gt 0 ] && [ -f "$journal" ] && [ "$(wc -l <"$journal")" -gt 0 ]; then
    exec "$harness" run --resume "$out/shard-$shard"
fi
exec "$harness" run --shard "$shard/$shards" --out "$out/shard-$shard" "$@"
