//! One suppression rule, and where it came from.

use std::fmt;

use super::Pattern;
use super::annotations::Annotations;
use super::rule_type::RuleType;
use crate::finding::Excuse;
use crate::parse::ubsan;
use crate::sanitizer::Sanitizer;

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
    /// Whether our matcher finds every report that the runtime would suppress by it.
    pub fn is_matched_by_harness(&self) -> bool {
        match self.rule_type.sanitizer() {
            Sanitizer::Ubsan => ubsan::has_rule_type(self.rule_type.name()),
            _ => self.rule_type.name() != "called_from_lib",
        }
    }

    /// "`leak:llvm` (lsan.supp:12)".
    pub fn cited(&self) -> String {
        format!("`{self}` ({}:{})", self.file, self.line)
    }

    pub fn excuse(&self) -> Excuse {
        Excuse {
            rule: self.to_string(),
            file: self.file.clone(),
            line: self.line,
            window: self.annotations.window,
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.rule_type, self.pattern)
    }
}
