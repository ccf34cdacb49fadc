//! One suppression rule, and where it came from.

use std::fmt;

use super::Pattern;
use super::annotations::Annotations;
use super::placement::AnnotationLint;
use super::rule_type::RuleType;
use crate::finding::Excuse;
use crate::parse::ubsan;
use crate::sanitizer::Sanitizer;

/// A `TYPE:PATTERN` line of a rule file, with its comments and annotations.
#[derive(Clone, Debug)]
pub struct Rule {
    pub rule_type: RuleType,
    pub pattern: Pattern,
    pub file: String,
    pub line: usize,
    /// The comments above it and behind it.
    pub reason: String,
    pub annotations: Annotations,
    /// What the lint has to say about annotations that may have been meant for it.
    pub annotation_lints: Vec<AnnotationLint>,
}

impl Rule {
    /// The rule that a report spells as `TYPE:PATTERN`, with no place and no annotations.
    pub fn from_text(text: &str) -> Option<Self> {
        let (rule_type, pattern) = text.split_once(':')?;
        Some(Self {
            rule_type: RuleType::parse(rule_type).ok()?,
            pattern: Pattern::new(pattern),
            file: String::new(),
            line: 0,
            reason: String::new(),
            annotations: Annotations::default(),
            annotation_lints: Vec::new(),
        })
    }

    /// Whether our matcher finds every report that the runtime would suppress by it.
    pub fn is_matched_by_harness(&self) -> bool {
        match self.rule_type.sanitizer() {
            Sanitizer::Ubsan => ubsan::has_rule_type(self.rule_type.name()),
            _ => self.rule_type.name() != "called_from_lib",
        }
    }

    /// The rule with its place, as in "`leak:llvm` (lsan.supp:12)".
    pub fn cited(&self) -> String {
        format!("`{self}` ({}:{})", self.file, self.line)
    }

    /// What a finding records when this rule suppresses it.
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
