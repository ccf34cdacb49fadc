//! A repeat is recognized by its text, and counts as if it had been parsed.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::parse::{self, Source};

/// Each report differs from another one in just one thing that tells findings apart.
const REPORTS: &[&str] = &[
    "Direct leak of PID byte(s) in 1 object(s)\n #0 0xPID in f a.c:1\n #1 0xPID in g a.c:5\n",
    "Direct leak of PID byte(s) in 1 object(s)\n #0 0xPID in f a.c:1\n #1 0xPID in h a.c:5\n",
    "Indirect leak of 1 byte(s) in 1 object(s)\n #0 0xPID in f a.c:1\n #1 0xPID in g a.c:5\n",
    "a.c:1:2: runtime error: division by zero\n",
    "a.c:3:2: runtime error: division by zero\n",
    "==PID==ERROR: AddressSanitizer: global-buffer-overflow\n #0 0xPID in f a.c:1\n\
     0xPID is located 0 bytes after global variable 'one'\n",
    "==PID==ERROR: AddressSanitizer: global-buffer-overflow\n #0 0xPID in f a.c:1\n\
     0xPID is located 0 bytes after global variable 'two'\n",
    "==PID==ERROR: AddressSanitizer: SEGV\n #0 0xPID in f a.c:1\n #1 0xPID in g a.c:5\n",
    "==PID==ERROR: AddressSanitizer: SEGV\n #0 0xPID in f a.c:1\n #0 0xPID in g a.c:5\n",
    "[ RUN      ] A.tPID\na.c:1:2: runtime error: division by zero\n[       OK ] A.tPID\n",
];

fn log_of<S: AsRef<str>>(reports: impl IntoIterator<Item = S>) -> String {
    let mut log = String::new();
    for (pid, report) in (1..).zip(reports) {
        log += &report.as_ref().replace("PID", &pid.to_string());
    }
    log
}

/// The findings of a log, and how many drafts were kept to recognize their repeats.
fn judged(log: &str) -> (Vec<Finding>, usize) {
    let (rules, installations) = (RuleSet::default(), Installations::default());
    let mut saved = SavedLog::new(&rules, &installations);
    parse::parse_saved(log.as_bytes(), &mut saved).unwrap();
    let draft_count = saved.drafts.len();
    (saved.conclude().findings, draft_count)
}

fn leak_in_function(number: usize) -> String {
    REPORTS[0].replace(" f ", &format!(" f{number} "))
}

#[test]
fn each_stack_is_parsed_once_however_often_and_wherever_it_is_loaded() {
    for distinct in [50, 500] {
        let leaks = (0..distinct * 10).map(|number| leak_in_function(number % distinct));
        let (findings, draft_count) = judged(&log_of(leaks));
        assert_eq!((findings.len(), draft_count), (distinct, distinct));
        assert!(findings.iter().all(|finding| finding.occurrences == 10));
    }
}

#[test]
fn repeats_are_counted_when_there_are_too_many_reports_to_hold() {
    let distinct = MAX_PENDING + 10;
    let leaks = (0..distinct * 4).map(|number| leak_in_function(number / 2 % distinct));
    let (findings, _) = judged(&log_of(leaks));
    assert_eq!(findings.len(), distinct);
    assert!(findings.iter().all(|finding| finding.occurrences == 4));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn recognizing_repeats_gives_what_parsing_each_would(reports in vec(select(REPORTS), 0..12)) {
        let log = log_of(reports);
        let (rules, installations) = (RuleSet::default(), Installations::default());
        let mut saved = SavedLog::new(&rules, &installations);
        parse::parse_from(Source::Saved, log.as_bytes(), |item| saved.add(item)).unwrap();
        let expected = saved.conclude().findings;
        prop_assert_eq!(format!("{:?}", judged(&log).0), format!("{expected:?}"));
    }
}
