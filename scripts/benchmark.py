#!/usr/bin/env python3
"""Times harness and its peers on the same work, in interleaved rounds, and prints the ratios."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import benchmark_races
from benchmark_races import REPOSITORY, Race, Runner
from benchmark_scale import SCALE_RACES
from benchmark_triage import TRIAGE_RACES

RACES = benchmark_races.RACES | TRIAGE_RACES | SCALE_RACES


def run(runner: Runner, folder: Path, watch: Callable[[int], None] | None = None) -> float:
    """Returns the seconds taken. Output goes to a file: grep stops early for /dev/null."""
    for leftover in ("harness-out", "chatter"):
        subprocess.run(["rm", "-rf", leftover], cwd=folder, check=True)
    # So that nobody pays for what the one before has written.
    os.sync()
    with (folder / "stdout").open("wb") as output:
        start = time.perf_counter()
        process = subprocess.Popen(runner.command, cwd=folder, stdout=output, stderr=output)
        while watch and process.poll() is None:
            watch(process.pid)
        code = process.wait()
        seconds = time.perf_counter() - start
    if code != runner.exit_code:
        sys.exit(f"{runner.name} exited {code}\n{(folder / 'stdout').read_text()[-2000:]}")
    return seconds


def peak_mebibytes(runner: Runner, folder: Path) -> float:
    """In a round of its own, since watching takes time. Unlike ru_maxrss, it leaves out the workloads."""
    peak = 0

    def watch(pid: int) -> None:
        nonlocal peak
        status = Path(f"/proc/{pid}/status").read_text().splitlines()
        peak = max([peak, *(int(line.split()[1]) for line in status if line.startswith("VmHWM:"))])
        time.sleep(0.0005)

    run(runner, folder, watch)
    return peak / 1024


def row(race: Race, folder: Path, rounds: int) -> str:
    others = [runner for runner in race.others if shutil.which(runner.command[0])]
    for runner in race.others:
        if runner not in others:
            print(f"skipped {runner.name}: {runner.command[0]} is not on PATH", file=sys.stderr)
    runners = [race.baseline, race.ours, *others]
    seconds: dict[str, list[float]] = {runner.name: [] for runner in runners}
    for number in range(rounds):
        for runner in runners if number % 2 else reversed(runners):
            seconds[runner.name].append(run(runner, folder))

    def ratios(runner: Runner) -> list[float]:
        return [own / baseline for own, baseline in zip(seconds[runner.name], seconds[race.baseline.name], strict=True)]

    ours = ratios(race.ours)
    cells = [
        race.work,
        f"{race.baseline.name}, {statistics.median(seconds[race.baseline.name]):.2f} s",
        f"**{statistics.median(ours):.2f}** ({min(ours):.2f} to {max(ours):.2f})",
        f"{peak_mebibytes(race.ours, folder):.0f} MiB",
        "; ".join(f"{runner.name} {statistics.median(ratios(runner)):.2f}" for runner in others),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="*", help=f"any of {', '.join(RACES)} (default: all)")
    parser.add_argument("--harness", default=str(REPOSITORY / "target/release/harness"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--alone", action="store_true", help="against the baseline only")
    arguments = parser.parse_args()
    if unknown := set(arguments.races) - set(RACES):
        parser.error(f"no such race: {', '.join(sorted(unknown))}")
    if not os.access(arguments.harness, os.X_OK):
        parser.error(f"{arguments.harness} is missing: run `cargo build --release`")
    print("| Work | Baseline | harness | Its peak memory | Others |\n|---|---|---|---|---|")
    for name in arguments.races or RACES:
        with tempfile.TemporaryDirectory() as folder:
            try:
                race = RACES[name](os.path.abspath(arguments.harness), Path(folder))
            except (OSError, subprocess.CalledProcessError) as error:
                print(f"skipped {name}, which cannot be built here: {error}", file=sys.stderr)
                continue
            race.others = [] if arguments.alone else race.others
            print(row(race, Path(folder), arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
