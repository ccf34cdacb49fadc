//! Which of a suite's tests run.

use std::collections::HashMap;

use regex::Regex;

use super::Test;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct Selection {
    /// Only tests whose name matches (repeatable)
    #[arg(long, value_name = "REGEX")]
    pub filter: Vec<Regex>,
    /// No tests whose name matches (repeatable)
    #[arg(long, value_name = "REGEX")]
    pub exclude: Vec<Regex>,
    /// Only tests with this label (repeatable: any of them)
    #[arg(long, value_name = "LABEL")]
    pub label: Vec<String>,
    /// No tests with this label (repeatable)
    #[arg(long, value_name = "LABEL")]
    pub exclude_label: Vec<String>,
}

impl Selection {
    fn wants(&self, test: &Test) -> bool {
        let is_named =
            |patterns: &[Regex]| patterns.iter().any(|pattern| pattern.is_match(&test.name));
        let is_labelled =
            |labels: &[String]| labels.iter().any(|label| test.labels.contains(label));
        (self.filter.is_empty() || is_named(&self.filter))
            && (self.label.is_empty() || is_labelled(&self.label))
            && !is_named(&self.exclude)
            && !is_labelled(&self.exclude_label)
    }

    /// The wanted tests and those that they depend on, in the suite's order.
    pub fn apply(&self, tests: Vec<Test>) -> Vec<Test> {
        let positions: HashMap<&str, usize> = tests
            .iter()
            .enumerate()
            .map(|(at, test)| (test.name.as_str(), at))
            .collect();
        let mut chosen = vec![false; tests.len()];
        let mut pending: Vec<usize> = (0..tests.len())
            .filter(|&at| self.wants(&tests[at]))
            .collect();
        while let Some(at) = pending.pop() {
            if !std::mem::replace(&mut chosen[at], true) {
                pending.extend(
                    tests[at]
                        .depends_on
                        .iter()
                        .chain(&tests[at].brings)
                        .filter_map(|name| positions.get(name.as_str())),
                );
            }
        }
        tests
            .into_iter()
            .zip(chosen)
            .filter_map(|(test, chosen)| chosen.then_some(test))
            .collect()
    }
}
