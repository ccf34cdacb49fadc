//! Whether the functions of `must_run` ran. A clean run says nothing about code that never did.

use super::{Case, CoverageCause, Proof, Review, Standing, ctest};
use crate::coverage::Profile;

/// What a test's LLVM profiles say.
#[derive(Debug, Default)]
pub struct Measured {
    pub profile: Profile,
    /// Why some of the data is missing.
    pub missing: Vec<String>,
}

pub fn review(case: &Case<'_>, review: &mut Review) {
    let Some(measured) = case.coverage else {
        return;
    };
    if ctest::reason_to_skip(case).is_some() {
        return;
    }
    for function in case.test.must_run.iter().cloned() {
        let missing_data = measured.missing.first().cloned();
        let cause = match measured.profile.has_run(&function) {
            Some(true) => {
                review.proofs.set(&Proof::Ran(function), Standing::Shown);
                continue;
            }
            Some(false) => CoverageCause::FunctionNeverRan {
                function,
                missing_data,
            }
            .into(),
            None if measured.profile.is_empty() => CoverageCause::NoCoverageData {
                function,
                missing_data,
            }
            .into(),
            None => CoverageCause::FunctionNotInProfile {
                function,
                missing_data,
            }
            .into(),
        };
        review.causes.push(cause);
    }
}
