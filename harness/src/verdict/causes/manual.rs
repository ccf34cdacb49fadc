//! Every cause has an example. Each is a test of its row in the table, and a row of docs/causes.md.

use std::collections::HashSet;

use super::{Cause, all_examples};
use crate::verdict::{Problem, Proof, Proofs, Standing, Status, Verdict};

/// Takes an example of every cause of one subject, and makes of each a test that is named after the
/// cause's released code.
macro_rules! examples {
    ($subject:ident; $($code:ident: $status:ident, $cause:expr;)*) => {
        pub(super) mod examples {
            use strum::EnumCount;

            use super::$subject::*;
            use super::*;
            use crate::verdict::causes::manual::check_row;

            pub fn all() -> Vec<crate::verdict::Cause> {
                vec![$($cause.into()),*]
            }

            #[test]
            fn every_cause_has_one() {
                let variants = [$(std::mem::discriminant(&$cause)),*];
                assert_eq!(std::collections::HashSet::from(variants).len(), $subject::COUNT);
            }

            $(
                #[test]
                fn $code() {
                    check_row($cause.into(), stringify!($code), crate::verdict::Status::$status);
                }
            )*
        }
    };
}

pub(super) use examples;

/// The cause alone gives its status, even to a test that has shown all that it owes.
pub fn check_row(cause: Cause, test_name: &str, status: Status) {
    let mut proofs = Proofs::owing([Proof::LeakCheck]);
    proofs.set(&Proof::LeakCheck, Standing::Shown);
    let verdict = Verdict::new(proofs, &[cause]);
    assert_eq!(verdict.status(false), status);
    assert_eq!(verdict.is_checked(), status == Status::Broken);

    let problem = &verdict.problems()[0];
    assert_eq!(problem.code, test_name.replace('_', "-"));
    assert!(!problem.cause.is_empty());
}

#[test]
fn every_cause_has_a_code_of_its_own() {
    let causes = all_examples();
    let codes: HashSet<_> = causes.iter().map(|cause| cause.info().code).collect();
    assert_eq!(codes.len(), causes.len());
}

const PAGE_HEAD: &str = "\
# Causes

A test that has no new finding and does not pass has at least one of these. `report.json` gives the
code in `tests[].problems[].code`. Codes are stable, and the words may change. Capitals stand for
what the real message fills in, and its numbers and sanitizers are examples.

A *gap* means that a finding may have been lost: the test is not retried, and `--findings-only` does
not waive it. A problem from a report that had no codes yet has the code `unrecorded`.

This page is generated from `harness/src/verdict/causes/` by `UPDATE_DOCS=1 cargo test --lib manual`.
";

fn page() -> String {
    let problems: Vec<Problem> = all_examples().iter().map(Problem::from).collect();
    let mut page = String::from(PAGE_HEAD);
    for status in [Status::Unchecked, Status::Broken, Status::Skipped] {
        page += &format!("\n## {}\n\n", status.name());
        page += "| Code | Message | Cure |\n|---|---|---|\n";
        for problem in problems.iter().filter(|problem| problem.status == status) {
            let gap = if problem.is_gap() { " (gap)" } else { "" };
            let cure = problem.cure.as_deref().unwrap_or_default();
            page += &format!("| `{}`{gap} | {} | {cure} |\n", problem.code, problem.cause);
        }
    }
    page
}

#[test]
fn the_manual_lists_the_table() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/causes.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == page();
    assert!(is_current, "run `UPDATE_DOCS=1 cargo test --lib manual`");
}
