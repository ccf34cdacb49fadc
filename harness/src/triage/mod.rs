//! Saved logs as evidence: each is one test, judged without the proof that a live run has.

mod input;
#[cfg(test)]
mod properties;

use std::io;

pub use input::{Log, find_logs};

use crate::parse;
use crate::suppressions::RuleSet;
use crate::sys::Interrupted;
use crate::verdict::{Problem, SavedLog, Verdict};

/// A log that cannot be read to its end is judged by what was read, and never passes.
pub fn judge(log: &Log, rules: &RuleSet) -> Verdict {
    let mut saved = SavedLog::new(rules);
    let result = log
        .open()
        .and_then(|text| parse::parse(text, |item| saved.add(item)));
    let mut verdict = saved.conclude();
    let unreadable = |error: io::Error| match Interrupted::caused(&error) {
        true => Problem::broken("was interrupted"),
        false => {
            let problem = Problem::unchecked(
                format!("the log could not be read: {error}"),
                "give it whole, as text or gzip",
            );
            // Past the size limit, a finding may lie in the rest.
            if error.kind() == io::ErrorKind::FileTooLarge {
                problem.into_gap()
            } else {
                problem
            }
        }
    };
    verdict.problems.extend(result.err().map(unreadable));
    verdict
}
