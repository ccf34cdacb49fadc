//! Why a function that must run is not shown to have run.

use super::row::{CauseInfo, unchecked};

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumCount))]
pub enum CoverageCause {
    FunctionNeverRan {
        function: String,
        missing_data: Option<String>,
    },
    NoCoverageData {
        function: String,
        missing_data: Option<String>,
    },
    FunctionNotInProfile {
        function: String,
        missing_data: Option<String>,
    },
}

impl CoverageCause {
    pub(super) fn info(&self) -> CauseInfo {
        match self {
            Self::FunctionNeverRan {
                function,
                missing_data,
            } => unchecked(
                "function-never-ran",
                format!("`{function}` never ran{}", because(missing_data)),
                "make the test reach it",
            ),
            Self::NoCoverageData {
                function,
                missing_data,
            } => unchecked(
                "no-coverage-data",
                format!(
                    "no coverage data shows that `{function}` ran{}",
                    because(missing_data)
                ),
                "build with clang and -fprofile-instr-generate, and do not strip",
            ),
            Self::FunctionNotInProfile {
                function,
                missing_data,
            } => unchecked(
                "function-not-in-profile",
                format!(
                    "the profile has no function `{function}`{}",
                    because(missing_data)
                ),
                "check the name, and that its library was loaded and built with \
                   -fprofile-instr-generate",
            ),
        }
    }
}

fn because(missing_data: &Option<String>) -> String {
    match missing_data {
        Some(reason) => format!("; data is missing, because {reason}"),
        None => String::new(),
    }
}

#[cfg(test)]
super::manual::examples! {
    CoverageCause;
    function_never_ran: Unchecked, FunctionNeverRan { function: "FUNCTION".into(), missing_data: None };
    no_coverage_data: Unchecked, NoCoverageData { function: "FUNCTION".into(), missing_data: None };
    function_not_in_profile: Unchecked, FunctionNotInProfile { function: "FUNCTION".into(), missing_data: None };
}
