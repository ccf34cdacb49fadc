//! The one function that gives a test its status, and the values that it goes by.

use serde::{Deserialize, Serialize};

use super::{Cause, ConductCause, Proof, Proofs, StartCause};

/// A thousand processes may each have a problem of their own, and a reader needs only a few.
const MAX_PROBLEMS: usize = 10;

/// What a test comes to. The gravest comes first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Failed,
    Broken,
    Unchecked,
    Skipped,
    Passed,
}

impl Status {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Gives a status. Nothing passes by default: a test must owe a proof, and miss none.
fn decide(proofs: &Proofs, problems: &[Problem], has_new_finding: bool) -> Status {
    if has_new_finding {
        return Status::Failed;
    }
    match problems.iter().map(|problem| problem.status).min() {
        Some(status @ (Status::Broken | Status::Unchecked | Status::Skipped)) => status,
        // No cause has these statuses, so the report that holds this problem is damaged.
        Some(Status::Failed | Status::Passed) => Status::Unchecked,
        None if proofs.is_empty() || proofs.first_missing().is_some() => Status::Unchecked,
        None => Status::Passed,
    }
}

/// Anything but a finding that keeps a test from passing: a cause, as a report shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Problem {
    /// The cause's stable name. It is `unrecorded` if the report had no codes yet.
    #[serde(default = "unrecorded")]
    pub code: String,
    pub status: Status,
    pub cause: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cure: Option<String>,
    /// True if a finding may have been lost. The run then lists it among its `gaps`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_gap: bool,
}

fn unrecorded() -> String {
    "unrecorded".into()
}

impl Problem {
    /// No retry and no flag makes a run with such a problem green.
    pub fn is_gap(&self) -> bool {
        self.is_gap
    }
}

impl From<&Cause> for Problem {
    fn from(cause: &Cause) -> Self {
        let info = cause.info();
        Self {
            code: info.code.into(),
            status: info.status,
            cause: info.message,
            cure: info.cure,
            is_gap: info.is_gap,
        }
    }
}

/// The proofs and the problems of a test. With its findings, they decide its status.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Verdict {
    /// What the test owed, and how much of that it showed.
    #[serde(default = "none_recorded")]
    proofs: Proofs,
    /// The gravest comes first.
    #[serde(default)]
    problems: Vec<Problem>,
}

fn none_recorded() -> Proofs {
    Proofs::owing([])
}

impl Verdict {
    pub(super) fn new(proofs: Proofs, causes: &[Cause]) -> Self {
        let mut problems: Vec<Problem> = causes.iter().map(Problem::from).collect();
        if problems.is_empty()
            && let Some(missing) = proofs.first_missing()
        {
            problems.push(Problem::from(
                &ConductCause::ProofNotShown(missing.clone()).into(),
            ));
        }
        Self {
            proofs,
            problems: most_telling(problems),
        }
    }

    /// Adds a cause that shows only once the test's findings join those of the run.
    pub fn add_cause(&mut self, cause: &Cause) {
        self.problems.push(cause.into());
        self.problems = most_telling(std::mem::take(&mut self.problems));
    }

    /// Gives proofs to the verdict of a report that stored none.
    pub fn restore_proofs(&mut self, proofs: Proofs) {
        if self.proofs.is_empty() {
            self.proofs = proofs;
        }
    }

    /// A finding is new if no rule excuses it and no baseline knows it.
    pub fn status(&self, has_new_finding: bool) -> Status {
        decide(&self.proofs, &self.problems, has_new_finding)
    }

    pub fn proofs(&self) -> &Proofs {
        &self.proofs
    }

    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    pub fn has_problem(&self, status: Status) -> bool {
        self.problems.iter().any(|problem| problem.status == status)
    }

    /// True if the run was stopped or killed before the test's end.
    pub fn is_unfinished(&self) -> bool {
        self.has_code_of(&ConductCause::Interrupted.into())
            || self.has_code_of(&StartCause::InterruptedBefore.into())
            || self.has_code_of(&StartCause::NotInJournal.into())
    }

    /// True if the test was skipped for the sake of one that it depends on.
    pub fn lacks_dependency(&self) -> bool {
        let any = StartCause::DependencyNotMet {
            test: String::new(),
            status: Status::Broken,
        };
        self.has_code_of(&any.into())
    }

    pub fn could_not_start(&self) -> bool {
        self.has_code_of(&StartCause::CouldNotStart(String::new()).into())
    }

    fn has_code_of(&self, cause: &Cause) -> bool {
        let code = cause.info().code;
        self.problems.iter().any(|problem| problem.code == code)
    }

    /// The words of its problems, on which no status depends.
    pub fn words_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let problems = self.problems.iter_mut();
        problems.flat_map(|problem| [&mut problem.cause].into_iter().chain(&mut problem.cure))
    }

    /// True if every requested sanitizer ran and was able to report.
    pub fn is_checked(&self) -> bool {
        self.proofs.show_that_sanitizers_looked()
            && !self.has_problem(Status::Unchecked)
            && !self.has_problem(Status::Skipped)
    }

    /// True if this is a saved log, and all of it was read and understood.
    pub fn is_of_whole_log(&self) -> bool {
        self.proofs.shows(&Proof::LogReadWhole) && self.proofs.standing(&Proof::RanToEnd).is_none()
    }
}

/// The first few distinct problems, gravest first. Gaps are the last to be dropped.
fn most_telling(mut problems: Vec<Problem>) -> Vec<Problem> {
    problems.sort_by_key(|problem| (!problem.is_gap, problem.status));
    let mut kept = Vec::new();
    for problem in problems {
        if kept.len() < MAX_PROBLEMS && !kept.contains(&problem) {
            kept.push(problem);
        }
    }
    kept.sort_by_key(|problem| problem.status);
    kept
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::verdict::{LogCause, SanitizerCause, Standing, StartCause};

    fn leak_check(standing: Standing) -> Proofs {
        let mut proofs = Proofs::owing([Proof::LeakCheck]);
        proofs.set(&Proof::LeakCheck, standing);
        proofs
    }

    #[rstest]
    #[case(Standing::Shown, Status::Passed, true)]
    #[case(Standing::ShownInPart, Status::Passed, true)]
    #[case(Standing::Waived, Status::Passed, false)]
    #[case(Standing::Missing, Status::Unchecked, false)]
    fn a_test_passes_only_if_no_proof_is_missing(
        #[case] standing: Standing,
        #[case] status: Status,
        #[case] is_checked: bool,
    ) {
        let verdict = Verdict::new(leak_check(standing), &[]);
        assert_eq!(
            (verdict.status(false), verdict.is_checked()),
            (status, is_checked)
        );
        assert_eq!(decide(&leak_check(standing), &[], false), status);
    }

    #[test]
    fn a_missing_proof_always_has_a_cause() {
        let verdict = Verdict::new(leak_check(Standing::Missing), &[]);
        assert_eq!(verdict.problems()[0].code, "proof-not-shown");
    }

    #[test]
    fn a_test_that_owes_nothing_does_not_pass() {
        assert_eq!(decide(&Proofs::owing([]), &[], false), Status::Unchecked);
    }

    #[test]
    fn the_gravest_cause_decides_unless_there_is_a_new_finding() {
        let causes = [
            StartCause::Disabled.into(),
            SanitizerCause::NoSanitizer.into(),
            ConductCause::Interrupted.into(),
        ];
        let status_with =
            |count| Verdict::new(leak_check(Standing::Shown), &causes[..count]).status(false);
        assert_eq!(
            [1, 2, 3].map(status_with),
            [Status::Skipped, Status::Unchecked, Status::Broken]
        );
        assert_eq!(
            Verdict::new(leak_check(Standing::Shown), &causes).status(true),
            Status::Failed
        );
    }

    #[test]
    fn a_gap_survives_any_number_of_other_causes() {
        let mut causes: Vec<Cause> = (0..100)
            .map(|number| ConductCause::OutputMissing(number.to_string()).into())
            .collect();
        causes.push(LogCause::LostWrites.into());
        let verdict = Verdict::new(leak_check(Standing::Shown), &causes);
        assert_eq!(verdict.problems().len(), MAX_PROBLEMS);
        assert!(verdict.problems().iter().any(Problem::is_gap));
    }
}
