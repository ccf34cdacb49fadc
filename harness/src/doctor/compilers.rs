//! The compilers, with their runtimes and symbolizers.

use std::path::PathBuf;

use super::check::Check;
use super::workbench::{self, Workbench};
use crate::sanitizer::Sanitizer;
use crate::text;
use crate::toolchain::{Compiler, Family, Toolchain};

const COMPILER_CURE: &str = "install gcc and g++, or clang, or name a compiler with --cc or CC";
pub const SYMBOLIZER_CURE: &str = "install llvm-symbolizer (Debian: llvm) and put it on PATH, or correct `external_symbolizer_path`";

pub fn check(toolchain: &Toolchain, bench: &Workbench) -> Vec<Check> {
    let mut checks = vec![identify("compiler", &toolchain.cc, COMPILER_CURE)];
    if let Ok(family) = toolchain.cc.family() {
        checks.push(identify(
            "  C++",
            &toolchain.cxx,
            "install it, or give `run` another with --cxx or CXX",
        ));
        checks.extend(Sanitizer::ALL.map(|sanitizer| runtime(toolchain, sanitizer, bench)));
        checks.push(symbolizer(&toolchain.cc, family));
    }
    checks
}

/// clang where gcc was chosen and the reverse, if it is installed.
pub fn of_other_family(chosen: &Compiler) -> Option<Toolchain> {
    let other = if chosen.family() == Ok(Family::Gcc) {
        Family::Clang
    } else {
        Family::Gcc
    };
    // Distributions may install only a versioned name.
    let versioned = (7..=40).rev().map(|major| format!("{other}-{major}"));
    let name = std::iter::once(other.to_string())
        .chain(versioned)
        .find(|name| which::which(name).is_ok())?;
    Some(Toolchain::new(Some(&name), None, None))
}

pub fn major_version(compiler: &Compiler) -> Option<u32> {
    workbench::ask(compiler, ["-dumpversion".into()])
        .ok()?
        .split('.')
        .next()?
        .parse()
        .ok()
}

pub fn install_cure(compiler: &Compiler) -> String {
    match compiler.family() {
        Ok(Family::Gcc) => {
            "install gcc's runtimes (Red Hat: libasan, liblsan, libubsan, libtsan)".into()
        }
        Ok(Family::Clang) => {
            let major = major_version(compiler)
                .map(|major| format!("-{major}"))
                .unwrap_or_default();
            format!(
                "install clang's runtimes (Debian: libclang-rt{major}-dev; Red Hat: compiler-rt)"
            )
        }
        Err(_) => COMPILER_CURE.into(),
    }
}

fn identify(subject: &'static str, compiler: &Compiler, cure: &str) -> Check {
    match compiler.version() {
        Ok(version) => {
            let name = text::shell_line(&compiler.words);
            Check::fine(
                subject,
                format!("{name}: {}", version.lines().next().unwrap_or_default()),
            )
        }
        Err(cause) => Check::problem(subject, cause, cure),
    }
}

/// Linking is the test, since a static runtime serves as well as a shared one.
fn runtime(toolchain: &Toolchain, sanitizer: Sanitizer, bench: &Workbench) -> Check {
    const SUBJECT: &str = "  runtime";
    if let Err(cause) = bench.build(toolchain, sanitizer) {
        return Check::problem(
            SUBJECT,
            format!("{sanitizer} does not link: {cause}"),
            install_cure(&toolchain.cc),
        );
    }
    match toolchain.cc.runtime(sanitizer) {
        Some(shared) => Check::fine(
            SUBJECT,
            format!("{sanitizer} links; to preload: {}", shared.display()),
        ),
        None => Check::note(
            SUBJECT,
            format!("{sanitizer} links, but has no shared runtime to preload"),
        ),
    }
}

fn symbolizer(compiler: &Compiler, family: Family) -> Check {
    const SUBJECT: &str = "  symbols";
    if family == Family::Gcc {
        return Check::fine(SUBJECT, "gcc's runtimes have a symbolizer built in");
    }
    let named = std::env::var_os("ASAN_SYMBOLIZER_PATH").map(PathBuf::from);
    // Debian's runtimes look for the versioned name.
    let versioned = major_version(compiler).map(|major| format!("llvm-symbolizer-{major}").into());
    let candidates = named.map_or_else(
        || {
            versioned
                .into_iter()
                .chain(["llvm-symbolizer".into()])
                .collect()
        },
        |one| vec![one],
    );
    let Some(path) = candidates.iter().find_map(|name| which::which(name).ok()) else {
        let names = text::listing(candidates.iter().map(|name| name.to_string_lossy()), 2);
        return Check::problem(
            SUBJECT,
            format!("no symbolizer: looked for {names}"),
            SYMBOLIZER_CURE,
        );
    };
    match workbench::finish(&duct::cmd!(&path, "--version")) {
        Ok(output) if output.status.success() => Check::fine(SUBJECT, path.to_string_lossy()),
        outcome => {
            let cause = outcome.map_or_else(|cause| cause, |output| workbench::complaint(&output));
            Check::problem(
                SUBJECT,
                format!("{} does not run: {cause}", path.display()),
                SYMBOLIZER_CURE,
            )
        }
    }
}
