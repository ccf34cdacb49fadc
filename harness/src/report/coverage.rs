//! What a report says about the code that ran.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::Report;
use crate::coverage::{HotFunction, Profile, Samples};
use crate::text;

const MAX_LISTED: usize = 200;

#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Coverage {
    /// One line. Without data it says so, since that is not 0%.
    pub summary: String,
    /// Null without data.
    pub functions: Option<usize>,
    pub executed: Option<usize>,
    /// The first 200, as the profile spells them.
    pub never_ran: Vec<String>,
    /// With `--samples`: the hottest 200 that never ran.
    pub hot_unexercised: Vec<HotFunction>,
    /// Why some of the data is missing.
    pub missing: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct TestCoverage {
    /// 0 without data.
    pub functions: usize,
    pub executed: usize,
    pub missing: Vec<String>,
}

/// `profile` is the merged one, or why there is none.
pub fn add_coverage(
    report: &mut Report,
    profile: Result<Profile, String>,
    samples: Option<&Samples>,
) {
    let of_tests = report
        .tests
        .iter()
        .filter_map(|test| Some((&test.name, &test.details.coverage.as_ref()?.missing)));
    let of_tests = of_tests
        .flat_map(|(name, causes)| causes.iter().map(move |cause| format!("{name}: {cause}")));
    let missing = profile
        .as_ref()
        .err()
        .cloned()
        .into_iter()
        .chain(of_tests)
        .take(MAX_LISTED)
        .collect();
    let profile = profile.unwrap_or_default();
    let (functions, never_ran) = (profile.functions().count(), || {
        profile.functions().filter(|(_, executed)| !executed)
    });
    let executed = functions - never_ran().count();
    report.coverage = Some(match functions {
        0 => Coverage {
            summary: "no coverage data: build with clang and -fprofile-instr-generate".into(),
            missing,
            ..Coverage::default()
        },
        _ => Coverage {
            summary: format!(
                "{executed} of {} ran under the sanitizer",
                text::count(functions, "function")
            ),
            functions: Some(functions),
            executed: Some(executed),
            never_ran: never_ran()
                .take(MAX_LISTED)
                .map(|(name, _)| name.into())
                .collect(),
            hot_unexercised: samples
                .into_iter()
                .flat_map(|samples| samples.hot_unexercised(&profile))
                .take(MAX_LISTED)
                .collect(),
            missing,
        },
    });
}

/// Within each disposition, the findings in the hottest code come first.
pub fn order_by_heat(report: &mut Report, samples: &Samples) {
    report
        .findings
        .iter_mut()
        .for_each(|finding| finding.samples = Some(samples.heat(finding.frames())));
    report
        .findings
        .sort_by_key(|finding| (finding.disposition, Reverse(finding.samples)));
    report.run.notices.extend(samples.warnings.iter().cloned());
}
