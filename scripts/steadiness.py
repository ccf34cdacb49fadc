#!/usr/bin/env python3
"""Runs a suite many times while every core is kept busy, and fails if any verdict varies."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent


def verdicts(command: list[str], out: Path) -> dict[str, str]:
    """For each test, and for the run as a whole."""
    done = subprocess.run([*command, "--out", str(out)], capture_output=True, text=True, check=False)
    if not (out / "report.json").exists():
        sys.exit(f"harness wrote no report:\n{done.stdout}{done.stderr}")
    tests = json.loads((out / "report.json").read_text())["tests"]
    found = {
        test["name"]: f"{test['status']}, checked: {test['checked']}, {sorted(test['findings'])}" for test in tests
    }
    return {"(the run)": f"exit {done.returncode}", **found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--harness", default=str(REPOSITORY / "target/release/harness"))
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--busy", type=int, default=os.cpu_count(), help="busy loops to run beside it")
    default = ["--sanitizer", "lsan", str(REPOSITORY / "suites/rocprof.yaml")]
    parser.add_argument("arguments", nargs="*", default=default, help="for `harness run`, after --")
    arguments = parser.parse_args()

    seen: defaultdict[str, Counter[str]] = defaultdict(Counter)
    loops = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(arguments.busy)]
    try:
        for _ in range(arguments.runs):
            with tempfile.TemporaryDirectory() as out:
                for name, verdict in verdicts([arguments.harness, "run", *arguments.arguments], Path(out)).items():
                    seen[name][verdict] += 1
    finally:
        for loop in loops:
            loop.kill()

    for name, counts in seen.items():
        print(f"{name}: " + "; ".join(f"{count} × {verdict}" for verdict, count in counts.items()))
    if varied := [name for name, counts in seen.items() if len(counts) > 1]:
        sys.exit(f"varied: {', '.join(varied)}")
    print(f"no verdict varied in {arguments.runs} runs")


if __name__ == "__main__":
    main()
