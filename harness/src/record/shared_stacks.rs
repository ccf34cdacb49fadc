//! Keeps the journal small. Every test of a night meets much the same excused leaks, so each of
//! their stacks is written once, and later records refer to it by a number.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;

use crate::finding::{Finding, MAX_PER_RUN, Stack};

/// The number of each excused finding's stacks, by the finding's index in its record.
pub type StackNumbers = BTreeMap<usize, usize>;

/// The stacks that a journal has so far.
#[derive(Default)]
pub struct WrittenStacks(IndexSet<Vec<Stack>>);

impl WrittenStacks {
    /// Numbers the stacks of the excused findings, and takes out those that were written before.
    pub fn take_repeats(&mut self, findings: &mut [Finding]) -> StackNumbers {
        let mut numbers = StackNumbers::new();
        for (index, finding) in findings.iter_mut().enumerate() {
            if !finding.is_suppressed() {
                continue;
            }
            if let Some(number) = self.0.get_index_of(&finding.stacks) {
                numbers.insert(index, number);
                finding.stacks.clear();
            } else if self.0.len() < MAX_PER_RUN {
                numbers.insert(index, self.0.insert_full(finding.stacks.clone()).0);
            }
        }
        numbers
    }

    /// Undoes `take_repeats`.
    pub fn put_back(&self, findings: &mut [Finding], numbers: &StackNumbers) {
        for (&index, &number) in numbers {
            findings[index].stacks.clone_from(&self.0[number]);
        }
    }
}

/// The stacks that were met so far while reading a journal, which may have lost lines.
#[derive(Default)]
pub struct ReadStacks(HashMap<usize, Vec<Stack>>);

impl ReadStacks {
    pub fn complete(&mut self, findings: &mut [Finding], numbers: &StackNumbers) {
        for (&index, &number) in numbers {
            if let Some(finding) = findings.get_mut(index) {
                let stacks = self
                    .0
                    .entry(number)
                    .or_insert_with(|| finding.stacks.clone());
                finding.stacks.clone_from(stacks);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::{Block, DIRECT_LEAK, Reporter};
    use crate::suppressions::Rule;

    fn leak(title: &str, is_excused: bool) -> Finding {
        let mut block = Block::new(Reporter::Lsan, DIRECT_LEAK, "");
        block.stacks.push(Stack {
            title: title.into(),
            frames: Vec::new(),
        });
        Finding::new(
            block,
            is_excused.then(|| Rule::from_text("leak:a").unwrap().excuse()),
        )
    }

    fn titles(findings: &[Finding]) -> Vec<&str> {
        let first_stacks = findings.iter().map(|finding| finding.stacks.first());
        first_stacks
            .map(|stack| stack.map_or("", |stack| &stack.title))
            .collect()
    }

    #[test]
    fn an_excused_stack_is_written_once_and_read_each_time() {
        let (mut written, mut read) = (WrittenStacks::default(), ReadStacks::default());
        for (second, stored_titles) in [("b", ["a", "b", "own"]), ("c", ["", "c", "own"])] {
            let mut findings = vec![leak("a", true), leak(second, true), leak("own", false)];
            let numbers = written.take_repeats(&mut findings);
            assert_eq!(titles(&findings), stored_titles);

            let mut stored = findings.clone();
            read.complete(&mut stored, &numbers);
            written.put_back(&mut findings, &numbers);
            assert_eq!(
                [titles(&stored), titles(&findings)],
                [["a", second, "own"]; 2]
            );
        }
    }
}
