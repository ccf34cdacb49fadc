//! Describes the kinds of finding, which SARIF calls rules.

use serde_json::{Value, json};

use super::{Level, message};
use crate::finding::{Finding, Reporter};
use crate::text;

/// The rule of the one result that stands for the findings for which there was no room.
pub const LEFT_OUT: &str = "harness/findings-left-out";

pub fn id_of(finding: &Finding) -> String {
    format!("{}/{}", finding.sanitizer.name(), kind_of(finding))
}

fn kind_of(finding: &Finding) -> String {
    text::one_line(&finding.kind, 200)
}

/// Describes the kind of `finding`.
pub fn of(finding: &Finding) -> Value {
    let kind = kind_of(finding);
    let (reporter, subject) = match finding.sanitizer {
        Reporter::Asan => ("AddressSanitizer", "a wrong use of memory"),
        Reporter::Lsan => ("LeakSanitizer", "memory that was never freed"),
        Reporter::Ubsan => ("UndefinedBehaviorSanitizer", "undefined behaviour"),
        Reporter::Tsan => ("ThreadSanitizer", "a fault in the use of threads"),
        Reporter::Handles => ("harness", "a GPU resource that was never released"),
        Reporter::Gpu => ("The GPU's driver or runtime", "a fault on the device"),
        Reporter::Other => ("A sanitizer", "an error"),
    };
    rule(
        &id_of(finding),
        &format!("{kind} ({})", finding.sanitizer.name()),
        &format!("{reporter} reported {subject} while a test ran. Its kind is {kind}."),
        "The run's report.html has the whole stacks, and a command that repeats each test. Fix the \
         code or, if it is not yours, excuse it with a rule from `harness suppressions suggest`.",
    )
}

pub fn left_out() -> Value {
    rule(
        LEFT_OUT,
        "findings that are not in this file",
        "The run had more new findings than GitHub takes in one file.",
        "The run's report.json has every finding.",
    )
}

/// GitHub lists all three texts as required.
fn rule(id: &str, title: &str, description: &str, help: &str) -> Value {
    json!({
        "id": id,
        "shortDescription": message(title),
        "fullDescription": message(description),
        "help": message(help),
        "defaultConfiguration": { "level": Level::Error },
    })
}
