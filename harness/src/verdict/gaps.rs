//! Ways in which a finding may have gone missing. No retry and no flag makes such a run green.

use super::Problem;
use crate::evidence::Evidence;
use crate::finding::{MAX_PER_RUN, MAX_PER_TEST};

pub fn review(evidence: &Evidence) -> impl Iterator<Item = Problem> {
    evidence
        .lost_writes
        .then(lost_writes)
        .into_iter()
        .chain(evidence.sightings.has_overflowed.then(too_many_in_test))
}

fn lost_writes() -> Problem {
    Problem::unchecked(
        "its logs could not be written in full, so a finding may be lost",
        "free the output folder's disk, or lift the quota, `ulimit -f` or `ulimit -n`",
    )
    .into_gap()
}

pub fn too_many_in_test() -> Problem {
    Problem::unchecked(
        format!("it has more than the limit of {MAX_PER_TEST} distinct findings, and the rest were dropped"),
        "fix some of them, or split the test",
    )
    .into_gap()
}

pub fn too_many_in_run() -> Problem {
    Problem::unchecked(
        format!(
            "the run has more than the limit of {MAX_PER_RUN} distinct findings, and some of this test's were dropped"
        ),
        "fix some of them, or split the run",
    )
    .into_gap()
}
