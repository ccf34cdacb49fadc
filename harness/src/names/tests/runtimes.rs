//! Holds the names against those that the real runtimes print.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use rstest::rstest;

use super::Project;
use crate::finding::{Frame, qualified_name};
use crate::names::{Names, Spelling};

#[path = "../../../tests/support/skip.rs"]
mod skip;

const STRIP: &str = "strip app";
const SEPARATE: &str = "objcopy --only-keep-debug app app.debug; strip app; \
                        objcopy --add-gnu-debuglink=app.debug app";
/// Leaves a debug file whose checksum is not the one that the program expects.
const STALE: &str = "objcopy --only-keep-debug app app.debug; strip app; \
                     objcopy --add-gnu-debuglink=app.debug app; echo >> app.debug";

/// The cases share it as the tests of a run do.
static NAMES: LazyLock<Names> = LazyLock::new(Names::default);

/// LLVM spells the parameters of a generic lambda in its own way, so only the rest of that name is
/// compared.
fn comparable(frame: &Frame) -> Frame {
    let mut frame = frame.clone();
    if frame.function.contains("'lambda'(auto)") {
        frame.function = qualified_name(&frame.function).into_owned();
    }
    frame
}

fn compare(build: &str, spelling: Spelling) {
    let project = Project::build(build);
    let mut differences = BTreeSet::new();
    for printed in project.printed_sites() {
        let module = &printed[0].module;
        let site = NAMES.look_up(module, &[printed[0].offset], spelling);
        if !site[0]
            .frames
            .iter()
            .map(comparable)
            .eq(printed.iter().map(comparable))
        {
            differences.insert(format!(
                "printed {printed:?}\n  found {:?}\n",
                site[0].frames
            ));
        }
        for frame in &printed {
            for text in &frame.names()[1..] {
                assert!(NAMES.may_name(module, &[text]), "{text} in {module}");
            }
        }
    }
    assert!(differences.is_empty(), "{}", String::from_iter(differences));
}

#[rstest]
#[case::lsan("gcc -fsanitize=leak -g src/leaks.c", "")]
#[case::inlined("gcc -fsanitize=address -g -O2 \"$PWD/src/leaks.c\"", "")]
#[case::dwarf_4("gcc -fsanitize=leak -gdwarf-4 -O2 ./src/leaks.c", "")]
#[case::in_working_directory("cp src/leaks.c .; gcc -fsanitize=leak -g leaks.c", "")]
#[case::not_pie_and_compressed("gcc -fsanitize=leak -g -gz -no-pie src/leaks.c", "")]
#[case::link_time_optimized("gcc -fsanitize=leak -g -O2 -flto src/leaks.c", "")]
#[case::split("gcc -fsanitize=leak -g -gsplit-dwarf -O2 src/leaks.c", "")]
#[case::stripped("gcc -fsanitize=leak -rdynamic src/leaks.c", STRIP)]
#[case::separate("gcc -fsanitize=leak -g src/leaks.c", SEPARATE)]
#[case::stale("gcc -fsanitize=leak -g src/leaks.c", STALE)]
#[case::cpp("g++ -fsanitize=leak -g src/leaks.cpp", "")]
#[case::cpp_inlined("g++ -fsanitize=leak -g -O2 src/leaks.cpp", "")]
#[case::cpp_symbols("g++ -fsanitize=address -O2 src/leaks.cpp", "")]
fn names_are_those_of_gccs_runtimes(#[case] compile: &str, #[case] afterwards: &str) {
    let build = format!("{compile} -D_GNU_SOURCE -pthread -o app; {afterwards}");
    compare(&build, Spelling::Gcc);
}

#[rstest]
#[case::inlined("clang-19 -g -O2 src/leaks.c", "")]
#[case::dwarf_4("clang-19 -gdwarf-4 -gz -no-pie ./src/leaks.c", "")]
#[case::split("clang-19 -g -gsplit-dwarf -O2 src/leaks.c", "")]
#[case::stripped("clang-19 src/leaks.c", STRIP)]
#[case::separate("clang-19 -g src/leaks.c", SEPARATE)]
#[case::shared_runtime(
    "clang-19 -g -shared-libasan src/leaks.c \
     -Wl,-rpath,$(dirname $(clang-19 -print-file-name=libclang_rt.asan-x86_64.so))",
    ""
)]
#[case::cpp_inlined("clang++-19 -g -O2 src/leaks.cpp", "")]
#[case::cpp_symbols("clang++-19 src/leaks.cpp", "")]
fn names_are_those_of_clangs_runtimes(#[case] compile: &str, #[case] afterwards: &str) {
    if !skip::has("clang-19") {
        return;
    }
    let build = format!("{compile} -fsanitize=address -D_GNU_SOURCE -pthread -o app; {afterwards}");
    compare(&build, Spelling::Clang);
}
