//! Checks the compilers, with their sanitizer runtimes and their symbolizers.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::check::Check;
use super::command;
use super::workbench::Workbench;
use crate::sanitizer::Sanitizer;
use crate::text;
use crate::toolchain::{Compiler, Family, Toolchain, amdclang};

const COMPILER_CURE: &str = "install gcc and g++, or clang, or name a compiler with --cc or CC";
const CXX_CURE: &str = "install it, or give `run` another with --cxx or CXX";
pub const SYMBOLIZER_CURE: &str = "install llvm-symbolizer (Debian: llvm) and put it on PATH, \
                                   or correct `external_symbolizer_path`";
/// The versions that are tried in a name such as `clang-19`.
const MAJOR_VERSIONS: RangeInclusive<u32> = 7..=40;

/// Shows the checks of one toolchain. Without a C compiler, that is the only one.
pub fn check(toolchain: &Toolchain, bench: &Workbench, show: impl Fn(Check)) {
    show(identify("compiler", &toolchain.cc, COMPILER_CURE));
    let Ok(family) = toolchain.cc.family() else {
        return;
    };
    show(identify("  C++", &toolchain.cxx, CXX_CURE));
    for sanitizer in Sanitizer::ALL {
        show(runtime(toolchain, sanitizer, bench));
    }
    show(symbolizer(&toolchain.cc, family));
}

/// Finds clang where gcc was chosen, and gcc otherwise, if that is installed.
pub fn of_other_family(chosen: &Compiler) -> Option<Toolchain> {
    let other = match chosen.family() {
        Ok(Family::Gcc) => Family::Clang,
        Ok(Family::Clang) | Err(_) => Family::Gcc,
    };
    // A distribution may install only a name with a version. The newest of those is preferred.
    let mut names = vec![other.to_string()];
    for major in MAJOR_VERSIONS.rev() {
        names.push(format!("{other}-{major}"));
    }
    let installed = names.iter().find(|name| which::which(name).is_ok())?;
    Some(Toolchain::new(Some(installed), None, None))
}

pub fn major_version(compiler: &Compiler) -> Option<u32> {
    let version = command::run_compiler(compiler, &["-dumpversion".into()]).ok()?;
    version.split('.').next()?.parse().ok()
}

/// Says what to install if a sanitized program does not build.
pub fn install_cure(compiler: &Compiler) -> String {
    match compiler.family() {
        Ok(Family::Gcc) => {
            "install gcc's runtimes (Red Hat: libasan, liblsan, libubsan, libtsan)".into()
        }
        Ok(Family::Clang) => {
            let package = match major_version(compiler) {
                Some(major) => format!("libclang-rt-{major}-dev"),
                None => "libclang-rt-dev".into(),
            };
            format!("install clang's runtimes (Debian: {package}; Red Hat: compiler-rt)")
        }
        Err(_) => COMPILER_CURE.into(),
    }
}

fn identify(subject: &'static str, compiler: &Compiler, cure: &str) -> Check {
    match compiler.version() {
        Ok(version) => {
            let name = text::shell_line(&compiler.words);
            let first_line = version.lines().next().unwrap_or_default();
            Check::fine(subject, format!("{name}: {first_line}"))
        }
        Err(error) => Check::problem(subject, error, cure),
    }
}

/// The test is whether a program links, since a static runtime serves as well as a shared one.
fn runtime(toolchain: &Toolchain, sanitizer: Sanitizer, bench: &Workbench) -> Check {
    const SUBJECT: &str = "  runtime";
    if let Err(error) = bench.build(toolchain, sanitizer) {
        let seen = format!("{sanitizer} does not link: {error}");
        return Check::problem(SUBJECT, seen, install_cure(&toolchain.cc));
    }
    let Some(shared) = toolchain.cc.runtime(sanitizer) else {
        let seen = format!("{sanitizer} links, but has no shared runtime to preload");
        return Check::note(SUBJECT, seen);
    };
    let seen = format!("{sanitizer} links; to preload: {}", shared.display());
    Check::fine(SUBJECT, seen)
}

fn symbolizer(compiler: &Compiler, family: Family) -> Check {
    const SUBJECT: &str = "  symbols";
    if family == Family::Gcc {
        return Check::fine(SUBJECT, "gcc's runtimes have a symbolizer built in");
    }
    let names = symbolizer_names(compiler);
    let Some(path) = names.iter().find_map(|name| which::which(name).ok()) else {
        let listed = text::listing(names.iter().map(|name| name.to_string_lossy()), 2);
        let seen = format!("no symbolizer: looked for {listed}");
        return Check::problem(SUBJECT, seen, SYMBOLIZER_CURE);
    };
    match command::read(&duct::cmd!(&path, "--version")) {
        Ok(_) => Check::fine(SUBJECT, path.display()),
        Err(error) => {
            let seen = format!("{} does not run: {error}", path.display());
            Check::problem(SUBJECT, seen, SYMBOLIZER_CURE)
        }
    }
}

/// Lists the names under which clang's runtimes look for a symbolizer, in their order.
fn symbolizer_names(compiler: &Compiler) -> Vec<PathBuf> {
    if let Some(named) = std::env::var_os("ASAN_SYMBOLIZER_PATH") {
        return vec![named.into()];
    }
    if let Some(of_rocm) = amdclang::symbolizer() {
        return vec![of_rocm.into()];
    }
    let mut names = Vec::new();
    // Debian's runtimes look for the name with their version.
    if let Some(major) = major_version(compiler) {
        names.push(format!("llvm-symbolizer-{major}").into());
    }
    names.push("llvm-symbolizer".into());
    names
}
