#!/usr/bin/env python3
"""Times harness against the same work done by hand, in interleaved rounds, and prints the ratios."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
STEPS = REPOSITORY / "harness/tests/programs/steps.c"


@dataclass
class Race:
    """One piece of work, done by harness and by its peer."""

    work: str
    ours: list[str]
    peer_name: str
    peer: list[str]
    exit_code: int = 0


def compile_steps(compiler: str, output: Path, *flags: str) -> None:
    command = [compiler, "-g", "-O1", "-fno-omit-frame-pointer", "-pthread", *flags, str(STEPS), "-o", str(output)]
    subprocess.run(command, check=True)


def suite_race(work: str, harness: str, folder: Path, commands: list[list[str]], rules: str = "") -> Race:
    """Each test has a variable of its own, as upstream's have."""
    tests = [{"name": f"t{at}", "command": command, "env": {"CASE": at}} for at, command in enumerate(commands)]
    (folder / "rules.supp").write_text(rules)
    (folder / "suite.yaml").write_text(json.dumps({"suppressions": ["rules.supp"], "tests": tests}))
    (folder / "arguments").write_text("".join(" ".join(command) + "\n" for command in commands))
    same_program = len({command[0] for command in commands}) == 1
    if same_program:
        (folder / "arguments").write_text("".join(f"{command[1]}\n" for command in commands))
    # xargs cannot vary the program by itself, so there the peer pays for `env`.
    xargs = ["xargs", "-P2", "-L1", "-a", "arguments", commands[0][0] if same_program else "env"]
    peer = ["env", "LSAN_OPTIONS=suppressions=rules.supp", *xargs]
    return Race(work, [harness, "run", "-j2", "--sanitizer", "asan", "suite.yaml"], "xargs -P2", peer)


def clean_tests(harness: str, folder: Path) -> Race:
    compile_steps("gcc", folder / "app", "-fsanitize=address")
    return suite_race("500 clean ASan tests", harness, folder, [["./app", "chdir"]] * 500)


def distinct_programs(harness: str, folder: Path) -> Race:
    compile_steps("gcc", folder / "app", "-fsanitize=address")
    for number in range(100):
        shutil.copy(folder / "app", folder / f"app{number}")
    commands = [[f"./app{number}", "chdir"] for number in range(100)]
    return suite_race("100 clean gcc tests, each its own executable", harness, folder, commands)


def suppressed_leaks(harness: str, folder: Path) -> Race:
    compile_steps(shutil.which("clang-19") or "clang", folder / "app", "-fsanitize=address")
    commands = [["./app", "vendor-leak"]] * 80
    return suite_race("80 clang tests with suppressed leaks", harness, folder, commands, "leak:vendor_leak\n")


def long_log(harness: str, folder: Path) -> Race:
    compile_steps("gcc", folder / "app", "-fsanitize=address,undefined")
    environment = {"UBSAN_OPTIONS": "print_stacktrace=1"}
    runs = [["./app", "leak", "vendor-leak", "overflow"], ["./app", "use-after-free"]]
    reports = b"".join(
        subprocess.run(run, cwd=folder, env=environment, capture_output=True, check=False).stderr for run in runs
    )
    with (folder / "night.log").open("wb") as log:
        log.writelines(reports for _ in range(500_000_000 // len(reports)))
    peer = ["grep", "-cE", "ERROR: [A-Za-z]+Sanitizer|runtime error:|irect leak of", "night.log"]
    return Race("triage of 500 MB of reports", [harness, "triage", "night.log"], "grep -cE", peer, exit_code=1)


def flood(harness: str, folder: Path) -> Race:
    compile_steps("gcc", folder / "app", "-fsanitize=address")
    chatter = "yes 'a line of chatter that says nothing' | head -c 1000000000"
    ours = [harness, "exec", "--", "sh", "-c", f"{chatter}; ./app leak"]
    peer = ["sh", "-c", f"{chatter} > chatter; ./app leak"]
    return Race("a test that prints 1 GB, then leaks", ours, "sh", peer, exit_code=1)


RACES: dict[str, Callable[[str, Path], Race]] = {
    "clean": clean_tests,
    "distinct": distinct_programs,
    "suppressed": suppressed_leaks,
    "triage": long_log,
    "flood": flood,
}


def own_peak_memory(pid: int) -> int:
    """In KiB. Unlike ru_maxrss, this leaves out the workloads."""
    try:
        status = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return 0
    return next((int(line.split()[1]) for line in status if line.startswith("VmHWM:")), 0)


def measure(command: list[str], folder: Path) -> tuple[float, int, int]:
    """Seconds, peak memory and exit code. Output goes to a file: grep stops early for /dev/null."""
    peak = 0
    with (folder / "stdout").open("wb") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        while process.poll() is None:
            peak = max(peak, own_peak_memory(process.pid))
            time.sleep(0.01)
        return time.perf_counter() - start, peak, process.returncode


def row(race: Race, folder: Path, rounds: int) -> str:
    ratios, seconds, peaks = [], [], []
    for _ in range(rounds):
        shutil.rmtree(folder / "harness-out", ignore_errors=True)
        peer_seconds, _, _ = measure(race.peer, folder)
        our_seconds, peak, code = measure(race.ours, folder)
        if code != race.exit_code:
            sys.exit(f"{race.work}: harness exited {code}\n{(folder / 'stdout').read_text()[-2000:]}")
        ratios.append(our_seconds / peer_seconds)
        seconds.append(peer_seconds)
        peaks.append(peak)
    peer = f"`{race.peer_name}`, {statistics.median(seconds):.1f} s"
    return f"| {race.work} | {peer} | {statistics.median(ratios):.2f} | {max(peaks) / 1024:.0f} MiB |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="*", help=f"any of {', '.join(RACES)} (default: all)")
    parser.add_argument("--harness", default=str(REPOSITORY / "target/release/harness"))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.races) - set(RACES):
        parser.error(f"no such race: {', '.join(sorted(unknown))}")
    print("| Work | Peer | harness's time over the peer's | harness's peak memory |\n|---|---|---|---|")
    for name in arguments.races or RACES:
        with tempfile.TemporaryDirectory() as folder:
            race = RACES[name](os.path.abspath(arguments.harness), Path(folder))
            print(row(race, Path(folder), arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
