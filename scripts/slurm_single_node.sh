#!/usr/bin/env bash
# Runs ci/slurm for real on a throwaway cluster of one node, and checks the merged report.
# Needs root, Slurm, munge, iproute2 and python3, but no GPU. Usage: slurm_single_node.sh [HARNESS]
set -euo pipefail
repository=$(dirname "$(dirname "$(realpath "$0")")")
HARNESS=$(realpath -e "${1:-$repository/target/debug/harness}")
export HARNESS

fail() {
    echo "slurm_single_node.sh: $*" >&2
    exit 1
}

# Slurm binds to its host name's address. In these namespaces that is localhost, and loopback is the only interface.
if [ -z "${HARNESS_SLURM_ISOLATED:-}" ]; then
    [ "$(id -u)" = 0 ] || fail "slurmd needs root"
    HARNESS_SLURM_ISOLATED=1 exec timeout --kill-after 20 180 unshare --net --uts "$BASH" "$0" "$HARNESS"
fi
[ "$(ip -o link show up)" = "" ] || fail "HARNESS_SLURM_ISOLATED is for this script's own use: unset it"
hostname localhost
ip link set lo up
# With 127.0.0.1 alone, getaddrinfo takes IPv4 to be unconfigured.
ip address add 127.0.0.2/8 dev lo

work=$(mktemp -d)
daemons=()
clean_up() {
    local status=$?
    set +e
    if [ "$status" != 0 ]; then
        tail -n 20 "$work"/*.log "$work"/*/*.log >&2
        # Jobs would outlive slurmd.
        for job in ${array:-} ${merge:-}; do timeout 5 scancel "$job"; done
        sleep 2
    fi
    for ((i = ${#daemons[@]} - 1; i >= 0; i--)); do
        kill "${daemons[i]}"
        timeout 4 tail -s 0.1 --pid "${daemons[i]}" -f /dev/null || kill -KILL "${daemons[i]}"
    done
    rm -rf "$work"
}
trap clean_up EXIT
trap 'fail "stopped, or out of time"' INT TERM

start() {
    "$@" >"$work/$1.log" 2>&1 &
    daemons+=($!)
}

await() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        kill -0 "${daemons[@]}" || fail "a daemon has died"
        [ "$SECONDS" -lt "$deadline" ] || fail "timed out waiting for: $*"
        sleep 0.3
    done
}
node_is_idle() { [ "$(sinfo --noheader --format %t 2>/dev/null)" = idle ]; }
queue_is_empty() { [ "$(squeue --noheader && echo end)" = end ]; }
exit_codes() { scontrol show job "$1" | sed -n 's/.* ExitCode=\([0-9]*\):.*/\1/p' | sort | xargs; }

unset "${!SLURM_@}" "${!SBATCH_@}"
export SLURM_CONF=$work/slurm.conf HARNESS_CACHE_DIR=$work/cache
# munged wants the way to its socket open to all.
chmod 755 "$work"
mkdir "$work/state" "$work/spool"
cat >"$SLURM_CONF" <<END
ClusterName=harness
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/munge
AuthInfo=socket=$work/munge.socket
SlurmUser=root
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=3
PartitionName=all Nodes=localhost Default=YES State=UP
END

mungekey --create --keyfile "$work/munge.key"
start munged --foreground --socket "$work/munge.socket" --key-file "$work/munge.key" \
    --pid-file "$work/munged.pid" --seed-file "$work/munge.seed"
await test -S "$work/munge.socket"
start slurmctld -D
start slurmd -D -N localhost
await node_is_idle
addresses=$(ss -Hltn | awk '{ sub(/:[0-9]+$/, "", $4); print $4 }' | sort -u)
[ "$addresses" = 127.0.0.1 ] || fail "the daemons listen on $addresses"

cd "$work"
run=(--sanitizer "asan,ubsan" "$repository/suites/planted-bugs.yaml")
jobs=$("$repository/ci/slurm/submit.sh" -n 3 -g 0 night "${run[@]}")
read -r array merge <<<"$jobs"
await queue_is_empty
echo "exit codes: shards $(exit_codes "$array"), merge $(exit_codes "$merge")"
[[ $(exit_codes "$array") == *1* ]] || fail "no shard exited 1, so afterany was not put to the test"
[ "$(exit_codes "$merge")" = 1 ] || fail "the merge job did not exit 1"

"$HARNESS" run --out whole "${run[@]}" >whole.log || [ $? = 1 ]
python3 - night/merged/report.json whole/report.json <<'END'
import json, sys

def outcome(path):
    with open(path) as file:
        report = json.load(file)
    tests = sorted((test["name"], test["status"]) for test in report["tests"])
    return tests, sorted((finding["fingerprint"], finding["occurrences"]) for finding in report["findings"])

merged, whole = map(outcome, sys.argv[1:])
if merged != whole:
    sys.exit(f"the merged report has {merged}, but an unsharded run has {whole}")
print(f"the merged report matches an unsharded run: {len(whole[0])} tests, {len(whole[1])} findings")
END

# The second test waits until its job is requeued.
cat >requeued.yaml <<END
builds:
  - {name: bugs, sources: ["$repository/suites/workloads/planted/bugs.c"]}
tests:
  - {name: first, command: 'echo first >>ran; \${build.bugs}'}
  - {name: second, command: 'echo second >>ran; test -e waited || { touch waited; sleep 100; }; \${build.bugs}'}
END
jobs=$("$repository/ci/slurm/submit.sh" -n 1 -g 0 preempted -j 1 --sanitizer asan requeued.yaml)
read -r array merge <<<"$jobs"
await test -e waited
scontrol requeue "${array}_1"
job_is_pending() { [ "$(squeue --noheader --jobs "${array}_1" --format %t)" = PD ]; }
await job_is_pending
# Slurm would hold a requeued job back for two minutes.
scontrol update JobId="${array}_1" StartTime=now
await queue_is_empty
[ "$(xargs <ran)" = "first second second" ] || fail "the requeued job ran: $(xargs <ran)"
[ "$(exit_codes "$merge")" = 0 ] || fail "the merge of the requeued job did not exit 0"
echo "a requeued job went on where it was stopped"
