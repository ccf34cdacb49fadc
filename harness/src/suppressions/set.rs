//! The rules that apply to a test, and which of them covers a report.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Rule;
use crate::finding::{Block, Frame, Reporter};
use crate::parse::ubsan;

/// A rule's position in the catalog, and in the report's `rules`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RuleId(pub usize);

#[derive(Clone, Debug, Default)]
pub struct RuleSet(Vec<(RuleId, Arc<Rule>)>);

impl FromIterator<(RuleId, Arc<Rule>)> for RuleSet {
    fn from_iter<I: IntoIterator<Item = (RuleId, Arc<Rule>)>>(rules: I) -> Self {
        Self(rules.into_iter().collect())
    }
}

impl RuleSet {
    pub fn iter(&self) -> impl Iterator<Item = (RuleId, &Rule)> + Clone {
        self.0.iter().map(|(id, rule)| (*id, rule.as_ref()))
    }

    pub fn get(&self, id: RuleId) -> Option<&Rule> {
        self.iter().find(|(known, _)| *known == id).map(|(_, rule)| rule)
    }

    pub fn leak_rules(&self) -> impl Iterator<Item = (RuleId, &Rule)> + Clone {
        self.of_type("leak")
    }

    fn of_type<'a>(&'a self, name: &str) -> impl Iterator<Item = (RuleId, &'a Rule)> + Clone {
        self.iter().filter(move |(_, rule)| rule.rule_type.name() == name)
    }

    /// Whether harness applies the rule itself. Runtimes before clang 22 die of this type.
    pub fn holds_back(&self, rule: &Rule) -> bool {
        rule.rule_type.name() == "local-bounds"
    }

    /// The leak rule behind a row of the runtime's table.
    pub fn leak_rule(&self, pattern: &str) -> Option<(RuleId, &Rule)> {
        self.leak_rules().find(|(_, rule)| rule.pattern.as_str() == pattern)
    }

    /// The rule that the runtime would credit.
    pub fn covering(&self, block: &Block) -> Option<(RuleId, &Rule)> {
        match block.reporter {
            Reporter::Lsan if block.is_leak() => block
                .frames()
                .iter()
                .find_map(|frame| self.first("leak", [&frame.module, &frame.function, &frame.file])),
            Reporter::Ubsan => self.covering_undefined_behavior(block),
            _ => None,
        }
    }

    /// Earlier names win over earlier rules.
    fn first<S: AsRef<str>>(&self, rule_type: &str, names: impl IntoIterator<Item = S>) -> Option<(RuleId, &Rule)> {
        names.into_iter().find_map(|name| self.of_type(rule_type).find(|(_, rule)| rule.pattern.matches(name.as_ref())))
    }

    /// UBSan looks at the innermost frame only.
    fn covering_undefined_behavior(&self, block: &Block) -> Option<(RuleId, &Rule)> {
        let unknown = Frame::default();
        let (position, frame) = (block.position.as_ref()?, block.frames().first().unwrap_or(&unknown));
        self.first(
            ubsan::rule_type_of_kind(&block.kind)?,
            [&position.file, &frame.module, &frame.function, &frame.file],
        )
    }
}
