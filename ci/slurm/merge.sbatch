#!/usr/bin/env bash
#SBATCH --job-name=harness-merge
#SBATCH --nodes=1
#SBATCH --time=00:20:00
# Merges the shards. Its exit code is the run's. submit.sh gives it: HARNESS OUT_DIR
set -euo pipefail
harness=$1 out=$2

# A shard that was killed has no report.json: merge names it as missing.
shopt -s nullglob
reports=("$out"/shard-*/report.json)
if [ "${#reports[@]}" = 0 ]; then
    echo "No shard left a report: see $out/shard-*.log" >&2
    exit 3
fi
exec "$harness" merge --out "$out/merged" "${reports[@]%/report.json}"
