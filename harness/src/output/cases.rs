//! Reads from a test's output how many cases gtest or Catch2 ran.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use crate::sys::Interruptible;
use crate::text;

/// A longer line is no summary, and is read in pieces of this size.
const MAX_LINE_BYTES: u64 = 4096;

/// The sums over every run of such a program in one test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CaseCounts {
    /// The cases that passed or failed.
    pub ran: u64,
    /// Those of gtest's that failed.
    pub failed: u64,
    pub skipped: u64,
    /// The runs that selected no case.
    pub empty_runs: u64,
    /// The runs of gtest that began, and printed no summary.
    pub unfinished_runs: u64,
}

pub fn count_cases(path: &Path) -> io::Result<CaseCounts> {
    count(BufReader::new(Interruptible::regular(path)?))
}

fn count(mut output: impl BufRead) -> io::Result<CaseCounts> {
    let mut reader = SummaryReader::default();
    let mut line = Vec::new();
    while (&mut output)
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', &mut line)?
        > 0
    {
        // This spares nearly every other line of a large output from being decoded.
        if matches!(line[0], b'[' | 0x1b | b'N' | b'A' | b'P' | b'F' | b't')
            || line.ends_with(b" ms)\n")
        {
            reader.read(text::strip_escapes(&String::from_utf8_lossy(&line)).trim_end());
        }
        line.clear();
    }
    Ok(reader.counts)
}

#[derive(Default)]
struct SummaryReader {
    counts: CaseCounts,
    /// True from the start of a gtest run until a case of it starts. A brief run shows neither.
    awaits_first_case: bool,
}

impl SummaryReader {
    fn read(&mut self, line: &str) {
        if line.contains("[ RUN      ]") || line.contains("[       OK ]") {
            self.awaits_first_case = false;
        } else if let Some((label, words)) = line.split_once("] ") {
            self.read_gtest(label, words);
        } else {
            self.read_catch2(line);
        }
    }

    fn read_gtest(&mut self, label: &str, words: &str) {
        let counts = &mut self.counts;
        if label == "[==========" && words.starts_with("Running ") {
            counts.unfinished_runs += 1;
            self.awaits_first_case = true;
            return;
        }
        let Some(number) = number_before(words, "test") else {
            return;
        };
        match label {
            "[==========" => {
                counts.unfinished_runs = counts.unfinished_runs.saturating_sub(1);
                counts.empty_runs += u64::from(number == 0);
            }
            // After a skip in a global environment, gtest says that the cases passed.
            "[  PASSED  " if self.awaits_first_case => {
                add(&mut counts.skipped, number);
                self.awaits_first_case = false;
            }
            "[  PASSED  " => add(&mut counts.ran, number),
            "[  SKIPPED " => add(&mut counts.skipped, number),
            "[  FAILED  " => {
                add(&mut counts.ran, number);
                add(&mut counts.failed, number);
            }
            _ => {}
        }
    }

    fn read_catch2(&mut self, line: &str) {
        let counts = &mut self.counts;
        if line == "No tests ran" || line == "No tests ran." {
            counts.empty_runs += 1;
        } else if let Some(totals) = line.strip_prefix("test cases:") {
            for total in totals.split('|').map(str::trim) {
                for outcome in ["passed", "failed"] {
                    add(&mut counts.ran, number_before(total, outcome).unwrap_or(0));
                }
                add(
                    &mut counts.skipped,
                    number_before(total, "skipped").unwrap_or(0),
                );
            }
        } else if let Some(totals) = line.strip_prefix("All tests passed (") {
            let (_, cases) = totals.split_once(" in ").unwrap_or_default();
            add(
                &mut counts.ran,
                number_before(cases, "test case").unwrap_or(0),
            );
        } else if line.starts_with("Passed ") && line.contains(" test case") {
            // The compact reporter spells some of its numbers, and any will do.
            add(&mut counts.ran, 1);
        }
    }
}

fn add(sum: &mut u64, number: u64) {
    *sum = sum.saturating_add(number);
}

/// Reads the number at the start of `words`, if `noun` follows it.
fn number_before(words: &str, noun: &str) -> Option<u64> {
    let (number, rest) = words.split_once(' ')?;
    number.parse().ok().filter(|_| rest.starts_with(noun))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    /// The numbers are the cases that ran, those that were skipped, and the empty runs.
    #[rstest]
    #[case("\x1b[0;32m[==========] \x1b[m0 tests from 0 test suites ran.\n", [0, 0, 1])]
    #[case("[  PASSED  ] 2 tests.\r\n[  SKIPPED ] 1 test, listed below:\n[  SKIPPED ] A.b", [2, 1, 0])]
    #[case("[==========] Running 3 tests from 1 test suite.\n[  PASSED  ] 3 tests.\n", [0, 3, 0])]
    #[case("No tests ran\nAll tests passed (9 assertions in 2 test cases)\n", [2, 0, 1])]
    #[case("test cases: 2 | 2 skipped\n", [0, 2, 0])]
    #[case("test cases:  13 |  9 passed | 1 failed | 3 skipped\n", [10, 3, 0])]
    #[case("No tests ran here\n[info] 0 tests\nno tests ran in 0.01s\n", [0, 0, 0])]
    fn summaries_are_added_up(#[case] output: &str, #[case] expected: [u64; 3]) {
        let counts = super::count(output.as_bytes()).unwrap();
        assert_eq!([counts.ran, counts.skipped, counts.empty_runs], expected);
    }
}
