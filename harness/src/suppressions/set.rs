//! The rules that apply to a test.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Rule;
use super::index::PatternIndex;
use super::rule_type::RuleType;
use crate::sanitizer::Sanitizer;

/// A rule's index in the catalog, and in the report's `rules`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
pub struct RuleId(pub usize);

/// The rules of one test in their order, without those that have expired or are for another ROCm.
#[derive(Clone, Debug, Default)]
pub struct RuleSet {
    rules: IndexMap<RuleId, Arc<Rule>>,
    /// It is built when the first name is looked up, which a clean test never does.
    index: OnceLock<PatternIndex>,
    /// Whether harness applies UBSan's rules itself. That is the only way to count them, since
    /// UBSan does not say which rules it used.
    pub counts_ubsan_rules: bool,
}

impl FromIterator<(RuleId, Arc<Rule>)> for RuleSet {
    fn from_iter<I: IntoIterator<Item = (RuleId, Arc<Rule>)>>(rules: I) -> Self {
        Self {
            rules: rules.into_iter().collect(),
            index: OnceLock::new(),
            counts_ubsan_rules: false,
        }
    }
}

impl RuleSet {
    pub fn iter(&self) -> impl Iterator<Item = (RuleId, &Rule)> + Clone {
        self.rules.iter().map(|(id, rule)| (*id, rule.as_ref()))
    }

    pub fn get(&self, id: RuleId) -> Option<&Rule> {
        self.rules.get(&id).map(Arc::as_ref)
    }

    /// The rules, in their order, that may match `text` or whose own pattern may be in it. No other
    /// rule needs to be tried.
    pub fn candidates<'a>(
        &'a self,
        text: &str,
    ) -> impl Iterator<Item = (RuleId, &'a Rule)> + use<'a> {
        let index = self.index.get_or_init(|| {
            let patterns: Vec<_> = self.rules.values().map(|rule| &rule.pattern).collect();
            PatternIndex::new(&patterns)
        });
        let positions = index.candidates(text).into_iter();
        positions
            .filter_map(|position| self.rules.get_index(position))
            .map(|(id, rule)| (*id, rule.as_ref()))
    }

    pub fn leak_rules(&self) -> impl Iterator<Item = (RuleId, &Rule)> + Clone {
        self.iter()
            .filter(|(_, rule)| rule.rule_type == RuleType::LEAK)
    }

    /// The leak rule behind a row of the runtime's table of used rules.
    pub fn leak_rule(&self, pattern: &str) -> Option<(RuleId, &Rule)> {
        self.leak_rules_with(pattern).next()
    }

    /// The leak rules that have exactly this pattern.
    pub fn leak_rules_with(&self, pattern: &str) -> impl Iterator<Item = (RuleId, &Rule)> {
        self.candidates(pattern).filter(move |(_, rule)| {
            rule.rule_type == RuleType::LEAK && rule.pattern.as_str() == pattern
        })
    }

    /// Whether the rule is kept out of the file that the runtime reads.
    pub fn holds_back(&self, rule: &Rule) -> bool {
        // The runtimes before clang 22 die of this type.
        if rule.rule_type.name() == "local-bounds" {
            return true;
        }
        self.counts_ubsan_rules
            && rule.rule_type.sanitizer() == Sanitizer::Ubsan
            && rule.is_matched_by_harness()
    }
}
