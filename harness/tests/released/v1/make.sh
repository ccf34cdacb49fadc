#!/bin/bash
# The record of how the files here were made. See README.md: it is not to be run again.
# usage: unshare --uts env -i PATH=/usr/bin:/bin bash make.sh RELEASED_BINARY
set -u
here=$(cd "$(dirname "$0")" && pwd)
hostname node
cp -R "$here/project" /tmp/project
cd /tmp/project || exit
cp "$1" bin/harness
export PATH=/tmp/project/bin:$PATH HOME=/tmp/project HARNESS_CACHE_DIR=/tmp/project/cache
export CC=gcc ROCM_PATH=. HARNESS_KFD_TOPOLOGY=kfd

# Saved logs, of programs that run without harness.
log() {
    local name=$1 steps=$2
    shift 2
    "$@" -O0 -pthread -o app
    # shellcheck disable=SC2086
    UBSAN_OPTIONS=print_stacktrace=1:print_summary=1 ./app $steps 2>&1 |
        sed '/^Shadow bytes around/,/^  Right alloca/d' >"logs/$name.log"
}
for pair in gcc:g++ clang-19:clang++-19; do
    cc=${pair%:*} cxx=${pair#*:}
    log "$cc-leaks" "overflow leak-list leak-twice" "$cc" -g -fsanitize=address,undefined "$PWD/bugs.c"
    log "$cc-use-after-free" use-after-free "$cc" -g -fsanitize=address "$PWD/bugs.c"
    log "$cc-race" race "$cc" -g -fsanitize=thread "$PWD/bugs.c"
    log "$cc-names" "" "$cxx" -g -fsanitize=address "$PWD/names.cpp"
done
log stripped leak-twice gcc -s -fsanitize=address "$PWD/bugs.c"
log bits "" gcc -g -fsanitize=address "$PWD/bits/pool.c"
log bits-called "" gcc -g -fsanitize=address -Dmain=use_pool "$PWD/bits/pool.c" "$PWD/pool_user.c"
cp logs/* "$here/project/logs"

# Runs. The tests repeat these command lines.
night="--rocm-version 7.1 --count-ubsan-rules --samples production.prof night.yaml"
# shellcheck disable=SC2086
{
    OLD_BUG=leak-fixed harness run --out runs/earlier --filter 'known|fixed' $night
    harness run --out runs/night --baseline runs/earlier/report.json $night
    harness run --out runs/shard-1 --label sharded --shard 1/2 $night
    harness run --out runs/shard-2 --label sharded --shard 2/2 $night
    harness run --out runs/coverage --cc clang-19 --coverage --no-leak-check --filter clean $night
}
harness triage --out runs/triage --rocm-version 7.1 --suppressions every_rule.supp logs
harness run --out runs/every-key --rocm-version 7.1 every_key.yaml
gcc -fsanitize=leak -pthread -o app bugs.c
HARNESS_KFD_TOPOLOGY=none timeout 3 harness exec --out runs/interrupted --require-gpu -- ./app serve
rm -r runs/earlier
cp --parents runs/*/report.json runs/{night,shard-?}/results.jsonl runs/coverage/coverage.proftext "$here/project"

# What commands printed.
mkdir -p "$here/printed"
harness schema >"$here/printed/schema.json"
harness list --json every_key.yaml >"$here/printed/list.json"
harness coverage --json --samples production.prof runs/coverage >"$here/printed/coverage.json"
harness suppressions audit --json runs/night runs/coverage >"$here/printed/audit.json"
harness suppressions suggest runs/night >"$here/printed/suggest-night.supp"
harness suppressions suggest runs/triage >"$here/printed/suggest-triage.supp"
for balance in "" "--balance runs/night/report.json"; do
    for shard in 1/2 2/2 1/3 2/3 3/3; do
        call="list night.yaml --shard $shard $balance"
        # shellcheck disable=SC2086
        echo "${call% }: $(harness $call | paste -sd ' ')"
    done
done >"$here/printed/shards.txt"
harness init shipped
(cd shipped && sha256sum suppressions/rocprofiler/v[12]/*) >"$here/printed/rule-sets.sha256"
{
    for command in run exec triage merge "suppressions "{lint,audit,suggest} coverage list init doctor completions schema; do
        echo "$command"
        # shellcheck disable=SC2086
        harness $command -h | grep -oE '^ {2,6}(-., )?--[a-z-]+' | grep -oE -- '-[a-z-]+' |
            grep -vxE -- '-h|--help' | sed "s/^/$command /"
    done
    echo "list --sanitizer"
} >"$here/printed/flags.txt"

# calls.txt held the command lines that exit-codes.txt now has behind their exit codes.
while read -r call; do
    eval "harness $call" >/dev/null 2>&1 </dev/null
    echo "$? $call"
done <"$here/calls.txt" >"$here/printed/exit-codes.txt"
