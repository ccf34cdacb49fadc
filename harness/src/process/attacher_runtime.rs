//! Gives a runtime to an attacher that turns out to need one.
//!
//! In a sanitized SDK the attacher is Python, which loads a sanitized library. Which library that
//! is cannot be told from outside, so the attacher first runs as it is.

use std::ffi::OsString;
use std::path::Path;

use super::Invocation;
use crate::binary::runtime_kind;
use crate::sanitizer::Sanitizer;

/// What ASan and the loader say of a runtime that comes too late, or not at all.
const SIGNS: [&str; 3] = [
    "ASan runtime does not come first",
    "undefined symbol: __asan_",
    "undefined symbol: __tsan_",
];
/// These are signs only in a line that names a runtime.
const SIGNS_BESIDE_NAME: [&str; 2] = [
    "cannot allocate memory in static TLS block",
    "cannot open shared object file",
];

/// An interpreter leaks, and the attacher's own races are not what the test is about.
const OPTIONS: &str = "detect_leaks=0";
const TSAN_OPTIONS: &str = "report_bugs=0";

/// True if the attacher that printed this failed for want of a runtime.
pub fn is_needed(printed: &str) -> bool {
    printed.lines().any(|line| {
        SIGNS.iter().any(|sign| line.contains(sign))
            || (SIGNS_BESIDE_NAME.iter().any(|sign| line.contains(sign))
                && words(line).any(is_runtime))
    })
}

/// The runtime that the attacher's output names or, failing that, the first among `candidates`.
pub fn choose(printed: &str, candidates: impl IntoIterator<Item = OsString>) -> Option<OsString> {
    let named = words(printed).filter(|word| Path::new(word).is_absolute());
    named
        .map(OsString::from)
        .chain(candidates)
        .find(|path| is_runtime(&path.to_string_lossy()))
}

pub fn preload(attacher: &mut Invocation, runtime: OsString) {
    let mut list = runtime;
    if let Some(others) = attacher.variable("LD_PRELOAD") {
        list.push(":");
        list.push(others);
    }
    attacher.set("LD_PRELOAD", list);
    attacher.set(Sanitizer::Asan.options_variable(), OPTIONS);
    attacher.set(Sanitizer::Lsan.options_variable(), OPTIONS);
    attacher.set(Sanitizer::Tsan.options_variable(), TSAN_OPTIONS);
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| character.is_whitespace() || character == ':')
}

/// UBSan's runtime may be loaded at any time.
fn is_runtime(path: &str) -> bool {
    runtime_kind(path).is_some_and(|kind| kind != Sanitizer::Ubsan)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(
        "OSError: /lib/liblsan.so.0: cannot allocate memory in static TLS block",
        Some("/lib/liblsan.so.0")
    )]
    #[case("==7==ASan runtime does not come first in", Some("/lib/libasan.so.8"))]
    #[case(
        "libclang_rt.asan-x86_64.so: cannot open shared object file",
        Some("/lib/libasan.so.8")
    )]
    #[case("libtool.so: cannot open shared object file", None)]
    #[case("found /lib/libasan.so.8\nptrace: Operation not permitted", None)]
    fn only_a_missing_runtime_is_supplied(#[case] printed: &str, #[case] runtime: Option<&str>) {
        let of_target = ["/app", "/lib/libubsan.so.1", "/lib/libasan.so.8"].map(OsString::from);
        let chosen = choose(printed, of_target).filter(|_| is_needed(printed));
        assert_eq!(chosen, runtime.map(OsString::from));
    }
}
