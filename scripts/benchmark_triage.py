"""The races of `triage`, on logs that are made from real runs of gcc's and clang's sanitizers."""

import random
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmark_races import CLANG, STEPS, Race, Runner, compile_program

# Each of these counts the processes that reported. grep's speed depends much on its pattern: it is fastest if it can
# jump to a last character that is rare. The baseline is the first, which was the fastest of those tried.
GREP_PATTERNS = ["SUMMARY", "==ERROR", "Sanitizer"]
ERROR_RUNS = [["use-after-free"], ["overflow", "leak", "vendor-leak"], ["overflow", "use-after-free"]]
LEAKS_PER_RUN = 5
CALLBACK = """
static __attribute__((noinline)) void *buffer_NUMBER(size_t size) { void *volatile p = malloc(size); return p; }
static __attribute__((noinline)) void record_NUMBER(size_t size) { kept = buffer_NUMBER(size + 8); kept = 0; }
static __attribute__((noinline)) void callback_NUMBER(void) { record_NUMBER(NUMBER); kept = 0; }
"""
CHATTER = [
    "[rocprofv3] dispatch {0} of kernel matrix_transpose on agent {1} took {2} ns\n",
    "I20260102 03:04:05.{2} {0} buffer.cpp:{1}] flushed buffer (records={1}, dropped=0)\n",
    "Test #{1}: iteration {0} passed, checksum 0x{2:x}\n",
    "rank {1} :: copied {2} bytes from host to device\n",
    "Opened result file: /build/tests/out/{0}_kernel_trace.csv\n",
]


@dataclass(frozen=True)
class Night:
    """What a log holds."""

    megabytes: int = 500
    # The program's own lines before each run's reports. These 40 are about half of the log.
    lines_of_chatter: int = 40
    # Both compilers report each of these leaks, each in its own way.
    leaks: int = 50
    rules: int = 0


def leaky_source(leaks: int) -> str:
    """A program that leaks in the callbacks whose numbers are its arguments."""
    callbacks = "".join(CALLBACK.replace("NUMBER", str(number)) for number in range(leaks))
    names = ", ".join(f"callback_{number}" for number in range(leaks))
    return f"""#include <stdlib.h>
static void *volatile kept;
{callbacks}
static void (*const callbacks[])(void) = {{{names}}};
int main(int argc, char **argv) {{ for (int at = 1; at < argc; at++) callbacks[atoi(argv[at])](); }}
"""


def real_reports(folder: Path, leaks: int) -> tuple[list[str], list[str]]:
    """What runs with errors print, and what runs with only leaks do, under both compilers."""

    def report_of(*command: str) -> str:
        options = {"UBSAN_OPTIONS": "print_stacktrace=1", "PATH": "/usr/bin"}
        return subprocess.run(command, cwd=folder, env=options, capture_output=True, text=True, check=False).stderr

    (folder / "leaky.c").write_text(leaky_source(leaks))
    with_errors, with_leaks = [], []
    for compiler in ("gcc", CLANG):
        compile_program(compiler, STEPS, folder / "app", "-fsanitize=address,undefined")
        compile_program(compiler, folder / "leaky.c", folder / "leaky", "-fsanitize=address", "-O0")
        with_errors += [report_of("./app", *steps) for steps in ERROR_RUNS]
        for first in range(0, leaks, LEAKS_PER_RUN):
            with_leaks.append(report_of("./leaky", *map(str, range(first, first + LEAKS_PER_RUN))))
    return with_errors, with_leaks


def template_of(report: str) -> str:
    """Leaves open what differs from run to run: the pid, and the page of each address."""
    template = report.replace("{", "{{").replace("}", "}}")
    template = re.sub(r"==\d+==", "=={pid}==", template)
    return re.sub(r"(0x[0-9a-f]{2})[0-9a-f]{7}([0-9a-f]{3})\b", r"\1{page:07x}\2", template)


def write_log(night: Night, folder: Path) -> None:
    kinds = [[template_of(report) for report in reports] for reports in real_reports(folder, night.leaks)]
    chance = random.Random(1)
    chatter = [
        chance.choice(CHATTER).format(chance.randrange(10**5), chance.randrange(100), chance.randrange(10**6))
        for _ in range(100_000)
    ]
    size = 0
    with (folder / "night.log").open("w") as log:
        while size < night.megabytes * 1_000_000:
            first = chance.randrange(len(chatter) - night.lines_of_chatter)
            size += log.write("".join(chatter[first : first + night.lines_of_chatter]))
            template = chance.choice(chance.choice(kinds))
            size += log.write(template.format(pid=chance.randrange(1000, 4_000_000), page=chance.getrandbits(28)))


def grep(pattern: str) -> Runner:
    return Runner(f"`grep -cF '{pattern}'`", ["env", "LC_ALL=C", "grep", "-cF", pattern, "night.log"])


def race(work: str, night: Night, harness: str, folder: Path) -> Race:
    write_log(night, folder)
    command = [harness, "triage", "night.log"]
    if night.rules:
        # One rule excuses a leak, and the others match nothing, so that no search ends early.
        patterns = [f"ns::*vendor{number}::*alloc" for number in range(1, night.rules)] + ["^vendor_leak$"]
        (folder / "rules.supp").write_text("".join(f"# A vendor's.\nleak:{pattern}\n" for pattern in patterns))
        command += ["--suppressions", "rules.supp"]
    baseline, *others = map(grep, GREP_PATTERNS)
    others.append(Runner("`wc -l`", ["wc", "-l", "night.log"]))
    return Race(f"triage of {night.megabytes} MB, {work}", baseline, Runner("harness", command, exit_code=1), others)


def short_race(harness: str, folder: Path) -> Race:
    """As much as CodeChecker reads in a reasonable time."""
    short = race("half of it reports", Night(megabytes=50), harness, folder)
    convert = ["report-converter", "--clean", "-t", "asan", "-o", "converted", "night.log"]
    short.others = [Runner("CodeChecker, for ASan alone", convert)]
    return short


TRIAGE_RACES: dict[str, Callable[[str, Path], Race]] = {
    "triage": partial(race, "half of it reports, with 50 leaks", Night()),
    "triage-dense": partial(race, "nothing but reports", Night(lines_of_chatter=0)),
    "triage-chatter": partial(race, "nearly all of it chatter", Night(lines_of_chatter=2000)),
    "triage-findings-x10": partial(race, "half of it reports, with 500 leaks", Night(leaks=500)),
    "triage-rules": partial(race, "half of it reports, under 100 rules", Night(rules=100)),
    "triage-rules-x10": partial(race, "half of it reports, under 1,000 rules", Night(rules=1000)),
    "triage-short": short_race,
}
