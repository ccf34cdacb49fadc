#!/usr/bin/env python3
"""Runs every trap of harness/tests/traps.toml under `harness exec` and `ctest -T memcheck`, and prints a table."""

import argparse
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TESTS = ROOT / "harness" / "tests"
BEGIN, END = "<!-- traps:begin -->", "<!-- traps:end -->"
# As in harness/tests/support/compile.rs, so that the table describes the programs that the tests run.
COMMON_FLAGS = ["-g", "-O1", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls", "-pthread"]
MEMORY_CHECK_TYPES = {
    "asan": "AddressSanitizer",
    "lsan": "LeakSanitizer",
    "ubsan": "UndefinedBehaviorSanitizer",
    "tsan": "ThreadSanitizer",
}
TIMEOUT = "60"


@dataclass(frozen=True)
class Toolchain:
    cc: str
    ask: str
    flags: str
    beside_ubsan: str
    asan_runtime: str


@dataclass(frozen=True)
class Trap:
    name: str
    verdict: str
    command: list[str]
    ask: str
    rules: str
    options: str


@dataclass(frozen=True)
class Row:
    trap: Trap
    harness_status: str
    harness_exit: int
    ctest_exit: int
    ctest_defects: int


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def find_toolchain(entry: dict[str, str]) -> Toolchain:
    if entry["cc"] == "gcc":
        compilers, runtimes = ["gcc"], ["libasan.so"]
    else:
        compilers = ["clang-19", "clang", *(f"clang-{major}" for major in range(29, 13, -1))]
        runtimes = [f"libclang_rt.asan-{platform.machine()}.so", "libclang_rt.asan.so"]
    for cc in filter(shutil.which, compilers):
        for name in runtimes:
            # A compiler that lacks the file echoes the bare name.
            if (runtime := output_of(cc, f"-print-file-name={name}")).startswith("/"):
                return Toolchain(cc, entry["ask"], entry["flags"], entry.get("beside_ubsan", entry["flags"]), runtime)
    sys.exit(f"error: found no {entry['cc']} with its sanitizer runtimes")


def find_harness(given: Path | None) -> Path:
    candidates = [given] if given else [ROOT / "target" / profile / "harness" for profile in ("release", "debug")]
    for path in candidates:
        if path.is_file():
            return path.resolve()
    sys.exit(f"error: {candidates[0]} does not exist: run `cargo build --release`, or pass --harness")


def select_traps(table: dict[str, dict[str, dict[str, str]]], toolchain: Toolchain) -> list[Trap]:
    traps = []
    for verdict, entries in table.items():
        for name, entry in entries.items():
            if entry.get("under", toolchain.ask) != toolchain.ask:
                continue
            if "needs" in entry and not shutil.which(entry["needs"]):
                print(f"skipping `{name}`: it needs {entry['needs']}", file=sys.stderr)
                continue
            command = shlex.split(entry["run"].replace("ASAN_RUNTIME", toolchain.asan_runtime))
            ask = entry.get("ask", toolchain.ask)
            traps.append(Trap(name, verdict, command, ask, entry.get("rules", ""), entry.get("options", "")))
    return traps


def build(name: str, recipe: str, toolchain: Toolchain, folder: Path) -> None:
    recipe = recipe.replace("SANITIZE", toolchain.flags).replace("BESIDE_UBSAN", toolchain.beside_ubsan)
    source, *flags = shlex.split(recipe)
    compiler = toolchain.cc
    if source.endswith(".cpp"):
        compiler = compiler.replace("gcc", "g++").replace("clang", "clang++")
    if "-shared-libsan" in flags:
        flags.append(f"-Wl,-rpath,{Path(toolchain.asan_runtime).parent}")
    command = [compiler, *COMMON_FLAGS, str(TESTS / "programs" / source), *flags, "-ldl", "-o", name]
    result = subprocess.run(command, cwd=folder, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"error: could not build {name}:\n{result.stderr}")


def prepare(trap: Trap, programs: Path, folder: Path) -> Path:
    # A folder per run, so that neither tool meets the other's logs or a straggler from another trap.
    shutil.copytree(programs, folder, copy_function=os.link)
    (folder / "rules.supp").write_text(trap.rules + "\n")
    (folder / "own-file").touch()
    return folder


def run_in(folder: Path, trap: Trap, command: list[str]) -> subprocess.CompletedProcess[str]:
    # The caller's own sanitizer settings must not colour the table.
    env = {key: value for key, value in os.environ.items() if not key.endswith("SAN_OPTIONS") and key != "LD_PRELOAD"}
    if trap.options:
        env |= dict.fromkeys(("ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS"), trap.options)
    return subprocess.run(
        command, cwd=folder, env=env, stdin=subprocess.DEVNULL, check=False, capture_output=True, errors="replace"
    )


def under_harness(trap: Trap, harness: Path, cc: str, folder: Path) -> tuple[str, int]:
    options = ["--sanitizer", trap.ask, "--cc", cc, "--timeout", TIMEOUT, "--suppressions", "rules.supp"]
    result = run_in(folder, trap, [str(harness), "exec", *options, "--", *trap.command])
    report = folder / "harness-out" / "report.json"
    if not report.exists():
        sys.exit(f"error: harness wrote no report for `{trap.name}`:\n{result.stderr}")
    return json.loads(report.read_text())["tests"][0]["status"], result.returncode


def under_ctest(trap: Trap, folder: Path) -> tuple[int, int]:
    # The two files that CMake generates for `include(CTest)` and `add_test`. Bracket arguments need no escaping.
    words = " ".join(f"[==[{word}]==]" for word in trap.command)
    tests = f"add_test(trap {words})\n"
    settings = {
        "SourceDirectory": str(folder),
        "BuildDirectory": str(folder),
        "MemoryCheckType": MEMORY_CHECK_TYPES[trap.ask],
        "TimeOut": TIMEOUT,
    }
    if trap.rules:
        rules = folder / "rules.supp"
        if trap.ask == "asan":
            # CTest would hand the file to ASan's own parser, which dies on `leak:`. Leak rules go to LSan.
            tests += f"set_tests_properties(trap PROPERTIES ENVIRONMENT [==[LSAN_OPTIONS=suppressions={rules}]==])\n"
        else:
            settings["MemoryCheckSuppressionFile"] = str(rules)
    (folder / "CTestTestfile.cmake").write_text(tests)
    (folder / "DartConfiguration.tcl").write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))
    result = run_in(folder, trap, ["ctest", "-T", "memcheck"])
    _, found, summary = result.stdout.partition("Memory checking results:")
    if not found:
        sys.exit(f"error: ctest ran no memory check for `{trap.name}`:\n{result.stdout}{result.stderr}")
    return result.returncode, sum(int(count) for count in re.findall(r" - (\d+)$", summary, re.MULTILINE))


def render(rows: list[Row], versions: str) -> str:
    lines = ["| Trap | Right verdict | `harness` | `ctest -T memcheck` |", "|---|---|---|---|"]
    for row in rows:
        name = re.sub(r"([_*|])", r"\\\1", row.trap.name)
        ending = "exit 0" if row.ctest_exit == 0 else "fails"
        defects = f"{row.ctest_defects} defect{'' if row.ctest_defects == 1 else 's'}"
        lines.append(f"| {name} | {row.trap.verdict} | {row.harness_status} | {ending}, {defects} |")
    bad = [row for row in rows if row.trap.verdict != "passed"]
    good = [row for row in rows if row.trap.verdict == "passed"]
    missed = [row for row in bad if row.ctest_exit == 0]
    totals = (
        f"Of {len(bad)} traps that must not pass, `harness` exits 0 on {sum(row.harness_exit == 0 for row in bad)}"
        f" and `ctest` on {len(missed)} (it counts a defect in {sum(row.ctest_defects > 0 for row in missed)} of those);"
        f" of {len(good)} correct programs, `harness` fails {sum(row.harness_exit != 0 for row in good)}"
        f" and `ctest` fails {sum(row.ctest_exit != 0 for row in good)}."
    )
    return "\n".join([*lines, "", totals, "", versions])


def split_at_markers(path: Path) -> tuple[str, str]:
    try:
        before, _, rest = path.read_text().partition(f"{BEGIN}\n")
    except OSError as error:
        sys.exit(f"error: {error}")
    _, found, after = rest.partition(END)
    if not found:
        sys.exit(f"error: {path} needs a line `{BEGIN}` and, after it, a line `{END}`")
    return before, after


def main() -> None:
    table = tomllib.loads((TESTS / "traps.toml").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toolchain", choices=list(table["toolchains"]), default="gcc-asan")
    parser.add_argument("--harness", type=Path, metavar="PATH", help="default: the release build, else the debug one")
    parser.add_argument("--update", type=Path, metavar="FILE", help="also replace the text between FILE's markers")
    args = parser.parse_args()

    # Whatever can be wrong with the arguments shows before the slow part.
    if args.update:
        split_at_markers(args.update)
    if not shutil.which("ctest"):
        sys.exit("error: ctest is not on PATH: install CMake")
    harness = find_harness(args.harness)
    toolchain = find_toolchain(table["toolchains"][args.toolchain])
    traps = select_traps(table["traps"], toolchain)

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        programs = Path(scratch) / "programs"
        programs.mkdir()
        # Libraries first, because a program links one.
        for name in sorted(table["programs"], key=lambda name: not name.endswith(".so")):
            build(name, table["programs"][name], toolchain, programs)

        def measure(index: int, trap: Trap) -> Row:
            ours = under_harness(trap, harness, toolchain.cc, prepare(trap, programs, Path(scratch) / f"{index}h"))
            theirs = under_ctest(trap, prepare(trap, programs, Path(scratch) / f"{index}c"))
            return Row(trap, *ours, *theirs)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            rows = list(pool.map(measure, range(len(traps)), traps))

    compiler, cmake = (output_of(program, "--version").splitlines()[0] for program in (toolchain.cc, "ctest"))
    cmake = cmake.replace("ctest version", "CMake")
    text = render(rows, f"Toolchain `{args.toolchain}` on {platform.machine()}: {compiler}; {cmake}.")
    print(text)
    if args.update:
        before, after = split_at_markers(args.update)
        args.update.write_text(f"{before}{BEGIN}\n{text}\n{END}{after}")


if __name__ == "__main__":
    main()
