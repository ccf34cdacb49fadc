//! Adds to a report what LLVM's profiles say about the code that ran.

use std::cmp::Reverse;
use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::Report;
use crate::coverage::{HotFunction, Profile, Samples};
use crate::text;

/// Each list in [`Coverage`] is cut after this many entries.
const MAX_LISTED: usize = 200;

/// Which functions ran in the whole run.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Coverage {
    /// One line for people. Without data it says so, since that is not 0%.
    pub summary: String,
    /// The number of instrumented functions, or null without data.
    pub functions: Option<usize>,
    /// The number of functions that ran, or null without data.
    pub executed: Option<usize>,
    /// The first 200 functions that never ran, as the profile spells them.
    pub never_ran: Vec<String>,
    /// With `--samples`, the hottest 200 functions that never ran.
    pub hot_unexercised: Vec<HotFunction>,
    /// Why some of the data is missing.
    pub missing: Vec<String>,
}

/// Fills in the report's coverage. `merged` is the profile of all tests, or why there is none.
pub fn add_coverage(
    report: &mut Report,
    merged: Result<Profile, impl Display>,
    samples: Option<&Samples>,
) {
    let mut coverage = match merged {
        Ok(profile) if profile.is_empty() => Coverage::without_data(),
        Ok(profile) => Coverage::of(&profile, samples),
        Err(error) => Coverage {
            missing: vec![error.to_string()],
            ..Coverage::without_data()
        },
    };
    for test in &report.tests {
        let Some(of_test) = &test.details.coverage else {
            continue;
        };
        for reason in &of_test.missing {
            if coverage.missing.len() < MAX_LISTED {
                coverage.missing.push(format!("{}: {reason}", test.name));
            }
        }
    }
    report.coverage = Some(coverage);
}

impl Coverage {
    fn without_data() -> Self {
        Self {
            summary: "no coverage data: build with clang and -fprofile-instr-generate".into(),
            ..Self::default()
        }
    }

    fn of(profile: &Profile, samples: Option<&Samples>) -> Self {
        let functions = profile.function_count();
        let executed = profile.ran().count();
        let mut hot_unexercised = match samples {
            Some(samples) => samples.hot_unexercised(profile),
            None => Vec::new(),
        };
        hot_unexercised.truncate(MAX_LISTED);
        Self {
            summary: format!(
                "{executed} of {} ran under the sanitizer",
                text::count(functions, "function")
            ),
            functions: Some(functions),
            executed: Some(executed),
            never_ran: profile
                .never_ran()
                .take(MAX_LISTED)
                .map(String::from)
                .collect(),
            hot_unexercised,
            missing: Vec::new(),
        }
    }
}

/// Sorts the findings of each disposition so that those in the hottest code come first.
pub fn order_by_heat(report: &mut Report, samples: &Samples) {
    for finding in &mut report.findings {
        finding.samples = Some(samples.heat(finding.frames()));
    }
    report
        .findings
        .sort_by_key(|finding| (finding.disposition, Reverse(finding.samples)));
    report.run.notices.extend_from_slice(&samples.warnings);
}
