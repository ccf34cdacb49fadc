"""The work that benchmark.py times: each race is laid out in a folder, with a command for harness and for each peer."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import partial
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
STEPS = REPOSITORY / "harness/tests/programs/steps.c"
MOCK_HIP = REPOSITORY / "harness/tests/programs/mock_hip.c"
PROGRAMS = REPOSITORY / "harness/tests/programs"
COMGR = REPOSITORY / "suites/workloads/rocm/comgr_compile.c"
SHIPPED_RULES = REPOSITORY / "suppressions/rocprofiler/v3/lsan.supp"
CLANG = shutil.which("clang-19") or "clang"


@dataclass
class Runner:
    name: str
    command: list[str]
    exit_code: int = 0


@dataclass
class Race:
    """Times are given over `baseline`'s."""

    work: str
    baseline: Runner
    ours: Runner
    others: list[Runner] = field(default_factory=list)


def compile_program(compiler: str, source: Path, output: Path, *flags: str) -> None:
    command = [compiler, "-g", "-O1", "-fno-omit-frame-pointer", "-pthread", str(source), *flags, "-o", str(output)]
    subprocess.run(command, check=True)


def programs_of_their_own(compiler: str, folder: Path, count: int) -> list[str]:
    """Linked apart, so that each has its own build id."""
    compile_program(compiler, STEPS, folder / "steps.o", "-fsanitize=address", "-c")
    for number in range(count):
        flags = ["-fsanitize=address", f"-Wl,--defsym=program_number={number}"]
        compile_program(compiler, folder / "steps.o", folder / f"app{number}", *flags)
    return [f"./app{number}" for number in range(count)]


def suite_race(work: str, harness: str, folder: Path, commands: list[list[str]]) -> Race:
    """Under the shipped leak rules. Each test has a variable of its own, as upstream's have."""
    tests = [{"name": f"t{at}", "command": command, "env": {"CASE": at}} for at, command in enumerate(commands)]
    (folder / "rules.supp").write_text(SHIPPED_RULES.read_text() + "\n# The benchmark's own.\nleak:vendor_leak\n")
    (folder / "suite.yaml").write_text(json.dumps({"suppressions": ["rules.supp"], "tests": tests}))
    # xargs cannot vary the program or a variable by itself, so where the programs differ it pays for `env`.
    has_one_program = len({command[0] for command in commands}) == 1
    lines = [command[1:] if has_one_program else [f"CASE={at}", *command] for at, command in enumerate(commands)]
    (folder / "arguments").write_text("".join(" ".join(line) + "\n" for line in lines))
    xargs = ["xargs", "-P2", "-L1", "-a", "arguments", commands[0][0] if has_one_program else "env"]
    baseline = Runner("`xargs -P2`", ["env", "LSAN_OPTIONS=suppressions=rules.supp", *xargs])
    return Race(work, baseline, Runner("harness", [harness, "run", "-j2", "--sanitizer", "asan", "suite.yaml"]))


def test_runners(folder: Path, commands: list[list[str]]) -> list[Runner]:
    """The same tests for ctest, lit and meson."""
    tests = [(f"t{at}", str(folder / program), argument) for at, (program, argument) in enumerate(commands)]
    (folder / "CTestTestfile.cmake").write_text("".join(f"add_test({' '.join(test)})\n" for test in tests))
    settings = f"SourceDirectory: {folder}\nBuildDirectory: {folder}\nMemoryCheckType: AddressSanitizer\n"
    (folder / "DartConfiguration.tcl").write_text(settings)

    (folder / "lit").mkdir()
    settings = "import lit.formats\nconfig.name = 'race'\nconfig.suffixes = ['.test']\n"
    (folder / "lit/lit.cfg").write_text(settings + "config.test_format = lit.formats.ShTest()\n")
    for name, program, argument in tests:
        (folder / f"lit/{name}.test").write_text(f"RUN: {program} {argument}\n")

    calls = [f"test('{name}', find_program('{program}'), args: '{argument}')\n" for name, program, argument in tests]
    (folder / "meson.build").write_text("project('race')\n" + "".join(calls))
    if shutil.which("meson"):
        subprocess.run(["meson", "setup", "meson"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return [
        Runner("`ctest -T memcheck`", ["ctest", "-j2", "-T", "memcheck"]),
        Runner("lit", ["lit", "-j2", "lit"]),
        Runner("meson", ["meson", "test", "--no-rebuild", "--num-processes", "2", "-C", "meson"]),
    ]


def clean_tests(count: int, has_peers: bool, harness: str, folder: Path) -> Race:
    compile_program("gcc", STEPS, folder / "app", "-fsanitize=address")
    commands = [["./app", "chdir"]] * count
    race = suite_race(f"{count:,} clean ASan tests", harness, folder, commands)
    race.others = test_runners(folder, commands) if has_peers else []
    return race


def distinct_programs(harness: str, folder: Path) -> Race:
    commands = [[program, "chdir"] for program in programs_of_their_own("gcc", folder, 100)]
    race = suite_race("100 clean gcc tests, each its own program", harness, folder, commands)
    race.others = test_runners(folder, commands)
    return race


def family(compiler: str) -> str:
    return "gcc" if compiler == "gcc" else "clang"


def library_race(work: str, compiler: str, calls: list[str], harness: str, folder: Path) -> Race:
    """Each test calls one function of a mock of HIP, which is installed as ROCm's, and which a shipped rule names."""
    library = folder / "rocm/lib/libamdhip64.so"
    library.parent.mkdir(parents=True)
    compile_program(compiler, MOCK_HIP, library, "-shared", "-fPIC")
    compile_program(compiler, STEPS, folder / "app", "-fsanitize=address")
    race = suite_race(work, harness, folder, [["./app", "call", str(library), function] for function in calls])
    # `env` becomes harness, so the memory that is watched is still that of harness.
    race.ours.command = ["env", f"ROCM_PATH={folder / 'rocm'}", *race.ours.command]
    return race


def excused_by_library(compiler: str, harness: str, folder: Path) -> Race:
    work = f"80 {family(compiler)} tests with leaks that a library's rule excuses"
    return library_race(work, compiler, ["hip_leak"] * 80, harness, folder)


def excused_by_function(compiler: str, harness: str, folder: Path) -> Race:
    commands = [[program, "vendor-leak"] for program in programs_of_their_own(compiler, folder, 80)]
    work = f"80 {family(compiler)} tests with leaks that a function's rule excuses, each its own program"
    return suite_race(work, harness, folder, commands)


def many_excused_blocks(compiler: str, harness: str, folder: Path) -> Race:
    work = f"one {family(compiler)} process with 200,000 excused blocks"
    return library_race(work, compiler, ["hip_leak_200000_blocks"], harness, folder)


def comgr(compiler: str, harness: str, folder: Path) -> Race:
    # comgr is C++, and clang would leave `new` to libstdc++, whose frames cut the stacks off.
    own_new = [] if compiler == "gcc" else ["-fsanitize-link-c++-runtime", "-lstdc++"]
    compile_program(compiler, COMGR, folder / "app", "-fsanitize=address", "-lamd_comgr", *own_new)
    work = f"20 {family(compiler)} tests with excused leaks in libamd_comgr"
    return suite_race(work, harness, folder, [["./app", "--keep-handles"]] * 20)


def handle_pairs(threads: int, harness: str, folder: Path) -> Race:
    """The mock's own calls cost next to nothing, so the time is that of tracking them."""
    hsa, hip = folder / "libhsa-runtime64.so", folder / "libamdhip64.so"
    compile_program("gcc", PROGRAMS / "mock_handles.c", hsa, "-shared", "-fPIC", "-DMOCK_HSA")
    compile_program("gcc", PROGRAMS / "mock_handles.c", hip, "-shared", "-fPIC", str(hsa))
    compile_program("gcc", PROGRAMS / "handle_pairs.c", folder / "app", "-fsanitize=address", str(hip))
    command = ["./app", str(threads), "5000000"]
    baseline = Runner("`malloc` and `free` under ASan", [*command, "malloc"])
    ours = Runner("harness", [harness, "exec", "--track-handles", "--", *command, "hip"])
    where = "one thread" if threads == 1 else f"{threads} threads"
    return Race(f"5,000,000 tracked pairs of `hipMalloc` and `hipFree`, in {where}", baseline, ours)


def flood(harness: str, folder: Path) -> Race:
    compile_program("gcc", STEPS, folder / "app", "-fsanitize=address")
    chatter = "yes 'a line of chatter that says nothing' | head -c 1000000000"
    ours = Runner("harness", [harness, "exec", "--", "sh", "-c", f"{chatter}; ./app leak"], exit_code=1)
    shell = Runner("`sh`", ["sh", "-c", f"{chatter} > chatter; ./app leak"], exit_code=1)
    return Race("a test that prints 1 GB, then leaks", shell, ours)


def many_nights(count: int, harness: str, folder: Path) -> Race:
    """Each night is a copy of a real run's report, with its own date and commit. Leaks come and go by the week."""
    compile_program("gcc", STEPS, folder / "app", "-fsanitize=address")
    reports = []
    for step in ("chdir", "leak"):
        steps = [step if at % 100 == 0 else "vendor-leak" if at % 10 == 0 else "chdir" for at in range(1000)]
        runner = suite_race("", harness, folder, [["./app", one] for one in steps]).ours
        subprocess.run(runner.command, cwd=folder, stdout=subprocess.DEVNULL, check=False)
        reports.append(json.loads((folder / "harness-out/report.json").read_text()))
    nights = [f"night{night}" for night in range(count)]
    for night, name in enumerate(nights):
        report = reports[night // 7 % 2]
        report["run"]["started"] = f"{date(2026, 1, 1) + timedelta(days=night)}T02:00:00Z"
        report["run"]["commit"] = {"id": f"{night:040x}"}
        (folder / name).mkdir()
        (folder / name / "report.json").write_text(json.dumps(report, indent=2))
    parse = "import json, sys\nfor night in sys.argv[1:]: json.load(open(night + '/report.json'))"
    baseline = Runner("Python's `json.load` of each", [sys.executable, "-c", parse, *nights])
    ours = Runner("harness", [harness, "history", *reversed(nights)])
    return Race(f"history of {count} nights with 1,000 tests", baseline, ours)


RACES: dict[str, Callable[[str, Path], Race]] = {
    "clean": partial(clean_tests, 500, True),
    "many": partial(clean_tests, 5000, False),
    "distinct": distinct_programs,
    "library-gcc": partial(excused_by_library, "gcc"),
    "function-gcc": partial(excused_by_function, "gcc"),
    "library-clang": partial(excused_by_library, CLANG),
    "function-clang": partial(excused_by_function, CLANG),
    "blocks-gcc": partial(many_excused_blocks, "gcc"),
    "blocks-clang": partial(many_excused_blocks, CLANG),
    "comgr-gcc": partial(comgr, "gcc"),
    "comgr-clang": partial(comgr, CLANG),
    "handles": partial(handle_pairs, 1),
    "handles-threads": partial(handle_pairs, 8),
    "flood": flood,
    "history": partial(many_nights, 365),
}
