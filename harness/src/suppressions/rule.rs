//! One suppression rule, and where it came from.

use std::fmt;

use super::Pattern;
use super::annotations::Annotations;
use super::rule_type::RuleType;
use crate::finding::Excuse;

#[derive(Clone, Debug)]
pub struct Rule {
    pub rule_type: RuleType,
    pub pattern: Pattern,
    pub file: String,
    pub line: usize,
    /// The comment above it.
    pub reason: String,
    pub annotations: Annotations,
}

impl Rule {
    /// "`leak:llvm` (lsan.supp:12)".
    pub fn cited(&self) -> String {
        format!("`{self}` ({}:{})", self.file, self.line)
    }

    pub fn excuse(&self) -> Excuse {
        Excuse { rule: self.to_string(), file: self.file.clone(), line: self.line, window: self.annotations.window }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.rule_type, self.pattern)
    }
}
