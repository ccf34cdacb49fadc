#!/usr/bin/env bash
# Submits a run as a job array of shards, and a job that merges them. Prints the two job ids.
set -euo pipefail

usage() {
    cat >&2 <<'END'
usage: submit.sh [-n SHARDS] [-g GPUS] OUT_DIR RUN_ARGUMENT...

  -n SHARDS     how many shards (default 4)
  -g GPUS       GPUs for each shard (default 1); 0 also drops --require-gpu
  OUT_DIR       a new folder that every node can reach; the report goes into OUT_DIR/merged
  RUN_ARGUMENT  for `harness run`, such as: --sanitizer asan suites/rocprof.yaml

HARNESS names the executable, or a wheel, which is then installed in OUT_DIR for all nodes.
sbatch reads SBATCH_PARTITION, SBATCH_ACCOUNT and SBATCH_TIMELIMIT.
END
    exit 2
}

shards=4 gpus=1
while getopts n:g: option; do
    case $option in
    n) shards=$OPTARG ;;
    g) gpus=$OPTARG ;;
    *) usage ;;
    esac
done
shift $((OPTIND - 1))
[[ $# -ge 2 && $shards =~ ^[1-9][0-9]*$ && $gpus =~ ^(0|[1-9][0-9]*)$ ]] || usage

here=$(dirname "$(realpath "$0")")
harness=${HARNESS:-harness}
if [[ $harness != *.whl || ! -f $harness ]]; then
    harness=$(command -v "$harness") || {
        echo "submit.sh: cannot find ${HARNESS:-harness}: put it on PATH, or set HARNESS" >&2
        exit 2
    }
fi
harness=$(realpath "$harness")
out=$(realpath -m -- "$1")
shift
# A new folder, or an earlier night's shard could stand in for one that died.
mkdir -p "$(dirname "$out")"
mkdir "$out" || exit 2
if [[ $harness == *.whl ]]; then
    python3 -m pip install --quiet --no-index --target "$out/harness" "$harness" >&2 || exit 2
    harness=$out/harness/bin/harness
fi

resources=() flags=()
if [ "$gpus" != 0 ]; then
    resources=(--gres "gpu:$gpus") flags=(--require-gpu)
fi
# In a log's name, sbatch takes % for a placeholder.
logs=${out//%/%%}

array=$(sbatch --parsable --array "1-$shards" "${resources[@]}" --output "$logs/shard-%a.log" \
    "$here/shard.sbatch" "$harness" "$out" "$shards" "${flags[@]}" "$@")
array=${array%%;*}
# afterany, not afterok: a shard with a finding exits 1.
merge=$(sbatch --parsable --dependency "afterany:$array" --output "$logs/merge.log" \
    "$here/merge.sbatch" "$harness" "$out") || {
    scancel "$array"
    exit 2
}
echo "$array ${merge%%;*}"
