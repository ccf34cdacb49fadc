//! What each rule hid, night by night.

use indexmap::IndexMap;
use serde::Serialize;

use crate::report::RuleResult;
use crate::report::rule_keys::{RuleKey, rule_keys, sum};

/// One rule over all the nights. `history --json` prints these fields.
#[derive(Debug, Serialize)]
pub struct RuleHistory {
    pub rule: String,
    /// The file and line are those of the latest run that had the rule.
    pub file: String,
    pub line: usize,
    /// One entry for each night, which is `None` if that night did not count the rule.
    pub bytes: Vec<Option<u64>>,
    pub hits: Vec<Option<u64>>,
}

impl RuleHistory {
    /// The bytes of each night that counted them, with the night's index.
    pub fn counted_bytes(&self) -> impl DoubleEndedIterator<Item = (usize, u64)> {
        let nights = self.bytes.iter().enumerate();
        nights.filter_map(|(night, bytes)| Some((night, (*bytes)?)))
    }

    pub fn most_bytes(&self) -> u64 {
        self.bytes.iter().flatten().copied().max().unwrap_or(0)
    }

    fn extend_to(&mut self, nights: usize) {
        self.bytes.resize(nights, None);
        self.hits.resize(nights, None);
    }
}

#[derive(Default)]
pub(super) struct Rules(IndexMap<RuleKey, RuleHistory>);

impl Rules {
    pub fn add(&mut self, night: usize, rules: &[RuleResult]) {
        for (key, rule) in rule_keys(rules).into_iter().zip(rules) {
            let history = self.0.entry(key).or_insert_with(|| RuleHistory {
                rule: rule.rule.clone(),
                file: String::new(),
                line: 0,
                bytes: Vec::new(),
                hits: Vec::new(),
            });
            history.file.clone_from(&rule.file);
            history.line = rule.line;
            history.extend_to(night + 1);
            history.bytes[night] = sum(history.bytes[night], rule.bytes);
            history.hits[night] = sum(history.hits[night], rule.hits);
        }
    }

    /// Those that hid the most on one night come first.
    pub fn into_histories(self, nights: usize) -> Vec<RuleHistory> {
        let mut all: Vec<RuleHistory> = self.0.into_values().collect();
        for history in &mut all {
            history.extend_to(nights);
        }
        all.sort_by_cached_key(|history| std::cmp::Reverse(history.most_bytes()));
        all
    }
}
