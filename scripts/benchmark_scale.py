"""Races for live runs that grow along one axis, each at a usual size and at ten times that.

Where harness grows no faster than the job, the larger race takes it at most ten times the time and the memory.
"""

import json
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmark_races import PROGRAMS, STEPS, Race, Runner, compile_program


def program_race(work: str, harness: str, command: list[str], exit_code: int = 0) -> Race:
    baseline = Runner("the program alone", command, exit_code)
    return Race(work, baseline, Runner("harness", [harness, "exec", "--", *command], exit_code))


def parallel_race(work: str, harness: str, folder: Path, jobs: int, steps: list[str], rules: str) -> Race:
    """Each test runs ./app with one line of `steps`. The baseline's runtime applies the rules itself."""
    compile_program("gcc", STEPS, folder / "app", "-fsanitize=address")
    tests = [{"name": f"t{at}", "command": ["./app", *line.split()]} for at, line in enumerate(steps)]
    (folder / "rules.supp").write_text(rules)
    (folder / "suite.yaml").write_text(json.dumps({"suppressions": ["rules.supp"], "tests": tests}))
    (folder / "arguments").write_text("".join(f"{line}\n" for line in steps))
    xargs = ["env", "LSAN_OPTIONS=suppressions=rules.supp", "xargs", f"-P{jobs}", "-L1", "-a", "arguments", "./app"]
    ours = Runner("harness", [harness, "run", f"-j{jobs}", "--sanitizer", "asan", "suite.yaml"])
    return Race(work, Runner(f"`xargs -P{jobs}`", xargs), ours)


def many_rules(count: int, harness: str, folder: Path) -> Race:
    """Only the last rule matches, so each is tried."""
    patterns = [*(f"vendor{number}::*::allocate" for number in range(count - 1)), "vendor_leak"]
    rules = "".join(f"# The vendor keeps this.\nleak:{pattern}\n" for pattern in patterns)
    steps = ["vendor-leak" if at % 10 == 0 else "chdir" for at in range(100)]
    return parallel_race(f"{count:,} rules, in 100 tests of which 10 need one", harness, folder, 2, steps, rules)


def many_findings(count: int, harness: str, folder: Path) -> Race:
    """Each leak has a function of its own, and so a stack and a fingerprint of its own."""
    lines = ["#include <stdlib.h>", "void *volatile lost;"]
    lines += [f"void leak{number}(void) {{ lost = malloc(8); }}" for number in range(count)]
    lines += ["int main(void) {", *(f"  leak{number}();" for number in range(count)), "  lost = 0;", "}"]
    (folder / "leaks.c").write_text("\n".join(lines) + "\n")
    compile_program("gcc", folder / "leaks.c", folder / "leaks.o", "-O0", "-c")
    compile_program("gcc", folder / "leaks.o", folder / "app", "-fsanitize=address")
    return program_race(f"{count:,} distinct leaks in one process", harness, ["./app"], exit_code=1)


def many_libraries(count: int, harness: str, folder: Path) -> Race:
    compile_program("gcc", PROGRAMS / "crowds.c", folder / "crowds", "-fsanitize=address", "-ldl")
    (folder / "lib.c").write_text("int answer(void) { return 42; }\n")
    compile_program("gcc", folder / "lib.c", folder / "plugin.so", "-shared", "-fPIC")
    for number in range(count):
        shutil.copy(folder / "plugin.so", folder / f"lib{number}.so")
    work = f"{count:,} libraries, beside which another is reloaded 1,000 times"
    return program_race(work, harness, ["./crowds", "libraries", str(count), "1000"])


def many_threads(count: int, harness: str, folder: Path) -> Race:
    """Alone, each child reports what the lost threads held. The baseline is spared naming those false leaks."""
    compile_program("gcc", PROGRAMS / "crowds.c", folder / "crowds", "-fsanitize=address", "-ldl")
    work = f"{count:,} threads, beside which 5 children are forked and checked"
    race = program_race(work, harness, ["./crowds", "threads", str(count), "5"])
    race.baseline.command = ["env", "ASAN_OPTIONS=symbolize=0", *race.baseline.command]
    return race


def many_jobs(count: int, harness: str, folder: Path) -> Race:
    """The tests mostly wait, as for a GPU, so that a small machine can run many at once."""
    work = f"{count:,} jobs, each with two tests that wait for 0.2 s"
    return parallel_race(work, harness, folder, count, ["sleep 200"] * (2 * count), "")


USUAL_SIZES: dict[str, tuple[Callable[[int, str, Path], Race], int]] = {
    "rules": (many_rules, 200),
    "findings": (many_findings, 400),
    "libraries": (many_libraries, 100),
    "threads": (many_threads, 200),
    "jobs": (many_jobs, 16),
}
SCALE_RACES: dict[str, Callable[[str, Path], Race]] = {
    f"{axis}-{size}": partial(lay_out, size)
    for axis, (lay_out, usual) in USUAL_SIZES.items()
    for size in (usual, 10 * usual)
}
