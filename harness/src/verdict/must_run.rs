//! A clean run says nothing about code that never ran.

use super::{Problem, Verdict};
use crate::coverage::Profile;

/// What a test's LLVM profiles say.
#[derive(Debug, Default)]
pub struct Measured {
    pub profile: Profile,
    /// Why some of the data is missing.
    pub missing: Vec<String>,
}

pub fn review(functions: &[String], measured: &Measured, verdict: &mut Verdict) {
    let gap = measured
        .missing
        .first()
        .map(|cause| format!("; data is missing, because {cause}"))
        .unwrap_or_default();
    for function in functions {
        let (cause, cure) = match measured.profile.has_run(function) {
            Some(true) => continue,
            Some(false) => (
                format!("`{function}` never ran{gap}"),
                "make the test reach it",
            ),
            None if measured.profile.is_empty() => (
                format!("no coverage data shows that `{function}` ran{gap}"),
                "build with clang and -fprofile-instr-generate, and do not strip",
            ),
            None => (
                format!("the profile has no function `{function}`{gap}"),
                "check the name, and that its library was loaded and built with -fprofile-instr-generate",
            ),
        };
        verdict.checked = false;
        verdict.problems.push(Problem::unchecked(cause, cure));
    }
}
