//! Decides which annotations hold for a rule, and accounts for every one that does not.
//!
//! A line that starts with `#:` can only be meant as annotations, so anything else on it is a
//! mistake. Everywhere else a `#:` stands inside a comment, where it may be prose. What is valid
//! behind a rule or behind another annotation is applied, and the rest gets an [`AnnotationLint`].

use std::collections::HashMap;
use std::fmt;

use super::annotations::{self, Annotation, AnnotationError, Annotations, Key};
use super::comment::{self, MARKER};
use super::rule_type::RuleType;
use crate::error::{Advice, NotUtf8};
use crate::text;

/// Further lints about one rule's annotations would tell its author nothing new.
const MAX_LINTS_PER_RULE: usize = 20;
const MAX_QUOTED_CHARACTERS: usize = 200;

/// An annotation that is not applied, or perhaps not to the rule that its author had in mind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AnnotationLint {
    /// The annotation's line, which need not be the rule's.
    pub line: usize,
    pub kind: AnnotationLintKind,
}

/// What is amiss with such an annotation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AnnotationLintKind {
    /// A word after a `#:` in a comment is no annotation for this rule.
    Invalid(AnnotationError),
    /// The rule has two values for one key, and this is the one that lost.
    Overruled { word: String, by: String },
    /// A comment looks like an annotation, but is not written or placed as one.
    InComment,
    /// The annotation is part of the pattern.
    InPattern,
    /// The annotation is part of the link in an `issue`.
    InLink,
    /// The annotation is applied, although a blank line parts it from the rule.
    AcrossBlankLine,
}

impl fmt::Display for AnnotationLint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use AnnotationLintKind::*;
        let line = self.line;
        let message = match &self.kind {
            Invalid(error) => format!("ignores an annotation on line {line}: {error}"),
            Overruled { word, by } => {
                format!("ignores the annotation `{word}` on line {line}, because it has `{by}` too")
            }
            InComment => format!("ignores a comment on line {line} that looks like an annotation"),
            InPattern => "has an annotation in its pattern, so it never matches".into(),
            InLink => format!("ignores an annotation on line {line} that is part of its `issue`"),
            AcrossBlankLine => format!("takes the annotation on line {line}, across a blank line"),
        };
        f.write_str(&text::one_line(&message, MAX_QUOTED_CHARACTERS))
    }
}

impl Advice for AnnotationLint {
    fn help(&self) -> String {
        use AnnotationLintKind::*;
        match &self.kind {
            Invalid(error @ AnnotationError::UnknownKey(_)) => {
                format!("start prose with `# `; for an annotation, {}", error.help())
            }
            Invalid(error) => error.help(),
            Overruled { .. } => "keep one of them".into(),
            InComment => "start it with `#:`, behind its rule or on a line of its own above".into(),
            InPattern => "put a blank before the `#:`".into(),
            InLink => "put `issue` last, and only blanks between annotations".into(),
            AcrossBlankLine => "move it right above the rule that it is for".into(),
        }
    }
}

/// An annotation as it stands in the file.
struct Written {
    annotation: Annotation,
    word: String,
    line: usize,
}

/// What has been read for the next rule.
#[derive(Default)]
pub struct Pending {
    /// The annotations that hold so far.
    chosen: HashMap<Key, Written>,
    /// The annotations from inside comments, which wait until the rule's type is known.
    offered: Vec<Written>,
    /// The last line with annotations, until a blank line has been reported below it.
    last_line: Option<usize>,
    lints: Vec<AnnotationLint>,
}

impl Pending {
    /// Reads what follows the `#:` that starts a line. Of two values for one key, the later holds.
    pub fn add_line(&mut self, text: &str, line: usize) -> Result<(), AnnotationError> {
        let (words, trailing) = comment::split(text);
        for word in annotations::words(words) {
            let annotation = Annotation::parse(&word)?;
            let later = Written {
                annotation,
                word,
                line,
            };
            let key = later.annotation.key();
            if let Some(earlier) = self.chosen.remove(&key) {
                self.overrule(&earlier, &later);
            }
            self.chosen.insert(key, later);
            self.last_line = Some(line);
        }
        self.add_trailing_comment(trailing, line)?;
        Ok(())
    }

    /// Reads the comment behind a rule or an annotation, and returns the prose in it.
    pub fn add_trailing_comment(&mut self, text: &str, line: usize) -> Result<String, NotUtf8> {
        let mut prose = String::new();
        for part in comment::parts(text) {
            if let Some(words) = part.strip_prefix(MARKER) {
                self.offer(words, line)?;
                if annotations::are_all_valid(words) {
                    continue;
                }
            } else if comment::resembles_annotation(part) {
                self.lint(line, AnnotationLintKind::InComment);
            }
            prose.push_str(part);
        }
        Ok(prose.strip_prefix('#').unwrap_or(&prose).trim().into())
    }

    /// Reads a line that is a comment. Nothing in it is applied, since it may be commented out.
    pub fn add_comment_line(&mut self, text: &str, line: usize) {
        let parts = comment::parts(text);
        if parts.into_iter().any(comment::resembles_annotation) {
            self.lint(line, AnnotationLintKind::InComment);
        }
    }

    pub fn add_blank_line(&mut self) {
        if let Some(line) = self.last_line.take() {
            self.lint(line, AnnotationLintKind::AcrossBlankLine);
        }
    }

    /// Whether a `#:` line has given an annotation that only a leak rule can have.
    pub fn needs_leak_rule(&self) -> bool {
        self.chosen.keys().any(|key| key.is_for_leak_rules_only())
    }

    pub fn lint(&mut self, line: usize, kind: AnnotationLintKind) {
        if self.lints.len() < MAX_LINTS_PER_RULE {
            self.lints.push(AnnotationLint { line, kind });
        }
    }

    /// The annotations that hold for the rule. One from a comment never replaces another.
    pub fn settle(&mut self, rule_type: RuleType) -> Annotations {
        for offered in std::mem::take(&mut self.offered) {
            let key = offered.annotation.key();
            if key.is_for_leak_rules_only() && rule_type != RuleType::LEAK {
                let error = AnnotationError::ForLeakRulesOnly;
                self.lint(offered.line, AnnotationLintKind::Invalid(error));
            } else if let Some(earlier) = self.chosen.remove(&key) {
                self.overrule(&offered, &earlier);
                self.chosen.insert(key, earlier);
            } else {
                self.chosen.insert(key, offered);
            }
        }
        let mut annotations = Annotations::default();
        for written in std::mem::take(&mut self.chosen).into_values() {
            if written.annotation.has_swallowed_another() {
                self.lint(written.line, AnnotationLintKind::InLink);
            }
            annotations.set(written.annotation);
        }
        annotations
    }

    pub fn into_lints(self) -> Vec<AnnotationLint> {
        self.lints
    }

    /// Keeps the valid words after a `#:` in a comment. A run of prose gets a single lint.
    fn offer(&mut self, words: &str, line: usize) -> Result<(), NotUtf8> {
        let mut follows_prose = false;
        for word in annotations::words(words) {
            let is_prose = !word.contains('=');
            match Annotation::parse(&word) {
                Ok(annotation) => self.offered.push(Written {
                    annotation,
                    word,
                    line,
                }),
                Err(AnnotationError::NotUtf8(error)) if Key::of(&word).is_some() => {
                    return Err(error);
                }
                Err(_) if is_prose && follows_prose => {}
                Err(error) => self.lint(line, AnnotationLintKind::Invalid(error)),
            }
            follows_prose = is_prose;
        }
        Ok(())
    }

    /// Two annotations with one key need a lint only if they differ.
    fn overrule(&mut self, loser: &Written, winner: &Written) {
        if loser.annotation != winner.annotation {
            let kind = AnnotationLintKind::Overruled {
                word: text::one_line(&loser.word, MAX_QUOTED_CHARACTERS),
                by: text::one_line(&winner.word, MAX_QUOTED_CHARACTERS),
            };
            self.lint(loser.line, kind);
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use crate::error::Advice;
    use crate::suppressions::{Rule, file};

    fn lints_of(rule: &Rule) -> Vec<String> {
        let lints = rule.annotation_lints.iter();
        lints
            .map(|lint| format!("{lint} ({})", lint.help()))
            .collect()
    }

    #[rstest]
    #[case("leak:foo  #: max-bytes=10", "")]
    #[case("leak:foo\t#:max-bytes = 10 until=2027-01-01", "")]
    #[case("leak:foo # why #: max-bytes=10", "why")]
    #[case("leak:foo # why#: max-bytes=10", "why")]
    #[case("leak:foo ##: max-bytes=10", "")]
    #[case("leak:foo #: max-bytes=10 # why, see #12", "why, see #12")]
    #[case("leak:foo #: issue=https://a.org/1#note #: max-bytes=10", "")]
    #[case("#: until=2027-01-01 #: max-bytes=10\nleak:foo", "")]
    #[case("#: until=2027-01-01 # why #: max-bytes=10\nleak:foo", "")]
    #[case("#: max-bytes=10\n# why\nleak:foo #: max-bytes=10B", "why")]
    fn an_annotation_in_a_trailing_comment_reaches_its_rule_only(
        #[case] text: &str,
        #[case] reason: &str,
    ) {
        let rules = file::parse("f", &format!("leak:before\n{text}\nleak:after")).unwrap();
        let budgets: Vec<_> = rules
            .iter()
            .map(|rule| rule.annotations.max_bytes)
            .collect();
        assert_eq!(budgets, [None, Some(10), None]);
        assert_eq!(rules[1].to_string(), "leak:foo");
        assert_eq!(rules[1].reason, reason);
        assert_eq!(lints_of(&rules[1]), [""; 0]);
    }

    #[rstest]
    #[case("leak:foo #: see the ticket", None, "start prose with `# `")]
    #[case("leak:foo #: d\u{fffd}j\u{fffd} vu", None, "not UTF-8")]
    #[case("leak:foo #: max-byts=10", None, "did you mean `max-bytes`?")]
    #[case("leak:foo #: max-bytes=10KB", None, "`max-bytes=64KiB`")]
    #[case("leak:foo #: max-bytes=10 for the cache", Some(10), "annotation `for`")]
    #[case("race:foo #: max-bytes=10", None, "leak rules only")]
    #[case(
        "#: issue=https://a.org/1, max-bytes=10\nleak:foo",
        None,
        "part of its `issue`"
    )]
    #[case("leak:foo #: issue= max-bytes=10", None, "part of its `issue`")]
    #[case("leak:foo#: max-bytes=10", None, "put a blank before")]
    #[case("leak:foo#max-bytes=10", None, "put a blank before")]
    #[case("leak:foo # : max-bytes=10", None, "looks like an annotation")]
    #[case("leak:foo # max-bytes=10", None, "looks like an annotation")]
    #[case("# : max-bytes=10\nleak:foo", None, "line 1 that looks like")]
    #[case("##: max-bytes=10\nleak:foo", None, "line 1 that looks like")]
    #[case("# Why. #: max-bytes=10\nleak:foo", None, "line 1 that looks like")]
    #[case("leak:foo\n# : max-bytes=10", None, "line 2 that looks like")]
    #[case("#: max-bytes=10\n\n\nleak:foo", Some(10), "across a blank line")]
    #[case(
        "#: max-bytes=1\n#: max-bytes=2\nleak:foo",
        Some(2),
        "`max-bytes=1` on line 1"
    )]
    #[case(
        "#: max-bytes=1\nleak:foo #: max-bytes=2",
        Some(1),
        "`max-bytes=2` on line 2"
    )]
    fn an_annotation_in_doubt_gets_a_lint_and_the_file_still_loads(
        #[case] text: &str,
        #[case] max_bytes: Option<u64>,
        #[case] advice: &str,
    ) {
        let rule = file::parse("f", text).unwrap().remove(0);
        assert_eq!(rule.annotations.max_bytes, max_bytes);
        let lints = lints_of(&rule);
        assert!(lints.len() == 1 && lints[0].contains(advice), "{lints:?}");
    }

    #[rstest]
    #[case("leak:f()::{lambda()#1}::operator() # see #12: a=b")]
    #[case("# A line that starts with #: annotates a rule.\nleak:foo")]
    #[case("# window=shutdown would count these apart.\nleak:foo")]
    #[case("# ::malloc keeps it.\n#:\n\nleak:foo #:")]
    fn prose_gets_no_lint(#[case] text: &str) {
        assert_eq!(lints_of(&file::parse("f", text).unwrap()[0]), [""; 0]);
    }
}
