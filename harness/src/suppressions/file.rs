//! Reads a rule file, forgiving what is clear and refusing what a runtime would die of.

use super::annotations::AnnotationError;
use super::comment::{self, MARKER};
use super::placement::{AnnotationLintKind, Pending};
use super::rule_type::{RuleType, UnknownRuleType};
use super::{Pattern, Rule};
use crate::error::{Advice, Mistake, NotUtf8};
use crate::text;

/// The types in a compile-time ignorelist, whose syntax is the same as a rule file's.
const IGNORELIST_TYPES: &[&str] = &["fun", "src", "global", "type", "mainfile"];
const MAX_PATTERN_BYTES: usize = 4096;
/// Each rule gets a copy of the comment above its group, so the copies have a limit.
const MAX_REASON_MIB: usize = 256;

/// Reads the rules in `text`. `file` is the name that rules and mistakes are cited by.
pub fn parse(file: &str, text: &str) -> Result<Vec<Rule>, Vec<Mistake>> {
    let mut reader = Reader {
        file,
        ..Reader::default()
    };
    let mut mistakes = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        if mistakes.len() == Mistake::MOST {
            mistakes.insert(0, Mistake::new(file, number, line, Mistake::TOO_MANY));
            return Err(mistakes);
        }
        match reader.read_line(Line { number, text: line }) {
            Ok(()) => {}
            Err(error @ LineError::ReasonsTooLarge) => {
                return Err(vec![Mistake::of(file, number, line, &error)]);
            }
            Err(error) => mistakes.push(Mistake::of(file, number, line, &error)),
        }
    }
    if let Some(line) = reader.open_annotation {
        let error = LineError::NoRuleBelow;
        mistakes.push(Mistake::of(file, line.number, line.text, &error));
    }
    if mistakes.is_empty() {
        Ok(reader.finish())
    } else {
        Err(mistakes)
    }
}

/// What can be wrong with a line of a rule file.
#[derive(Debug, thiserror::Error)]
enum LineError {
    #[error("this line holds a control character")]
    ControlCharacter,
    #[error(transparent)]
    NotUtf8(#[from] NotUtf8),
    #[error("this is a compile-time ignorelist, not a suppression file")]
    Ignorelist,
    #[error("a rule has the form TYPE:PATTERN")]
    NoColon,
    #[error(transparent)]
    UnknownType(#[from] UnknownRuleType),
    #[error("this rule's pattern is empty, which would hide everything")]
    EmptyPattern,
    #[error("this pattern is longer than the limit of {MAX_PATTERN_BYTES} bytes")]
    LongPattern,
    #[error(transparent)]
    Annotation(#[from] AnnotationError),
    #[error("{}", AnnotationError::ForLeakRulesOnly)]
    NoLeakRule,
    #[error("this annotation has no rule below it")]
    NoRuleBelow,
    #[error("the rules' reasons exceed the limit of {MAX_REASON_MIB} MiB")]
    ReasonsTooLarge,
}

impl Advice for LineError {
    fn help(&self) -> String {
        let help = match self {
            Self::NotUtf8(error) => return error.help(),
            Self::UnknownType(error) => return error.help(),
            Self::Annotation(error) => return error.help(),
            Self::ControlCharacter => "save the file as text; UTF-16 needs its byte-order mark",
            Self::Ignorelist => {
                "give it to the compiler with -fsanitize-ignorelist=; \
                 a rule here looks like `leak:NAME`"
            }
            Self::NoColon => "write for example `leak:my_function`, or start a comment with `#`",
            Self::EmptyPattern => "name a function, a source file or a library",
            Self::LongPattern => "a part of the name is enough",
            Self::NoLeakRule => "remove them from the `#:` line above",
            Self::NoRuleBelow => "add the rule, or remove the line",
            Self::ReasonsTooLarge => "put a blank line below a long comment",
        };
        help.into()
    }
}

#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    text: &'a str,
}

/// Holds what the lines so far mean for the next rule.
#[derive(Default)]
struct Reader<'a> {
    file: &'a str,
    rules: Vec<Rule>,
    /// The comment that is the reason for all the rules that follow it without a gap.
    reason: String,
    /// Whether a rule has taken `reason`, so that the next comment starts a new one.
    is_reason_taken: bool,
    reason_bytes: usize,
    annotations: Pending,
    /// The last `#:` line, as long as no rule has followed it.
    open_annotation: Option<Line<'a>>,
}

impl<'a> Reader<'a> {
    fn read_line(&mut self, line: Line<'a>) -> Result<(), LineError> {
        let text = line.text.trim_matches(is_invisible);
        if text.is_empty() {
            self.reason.clear();
            self.annotations.add_blank_line();
        } else if let Some(words) = text.strip_prefix(MARKER) {
            self.open_annotation = Some(line);
            self.annotations.add_line(words, line.number)?;
        } else if text.starts_with('#') {
            self.read_comment(text, line.number);
        } else {
            self.read_rule(text, line.number)?;
        }
        Ok(())
    }

    fn read_comment(&mut self, text: &str, number: usize) {
        if self.is_reason_taken {
            self.reason.clear();
            self.is_reason_taken = false;
        }
        add_words(&mut self.reason, text.trim_start_matches('#').trim());
        self.annotations.add_comment_line(text, number);
    }

    fn read_rule(&mut self, text: &str, number: usize) -> Result<(), LineError> {
        // Even a rule with a mistake uses up what stands above it.
        let mut pending = std::mem::take(&mut self.annotations);
        self.open_annotation = None;
        self.is_reason_taken = true;

        let (rule, trailing) = comment::split(text);
        let (rule_type, pattern) = parse_rule(rule)?;
        if rule_type != RuleType::LEAK && pending.needs_leak_rule() {
            return Err(LineError::NoLeakRule);
        }
        if comment::is_glued_to(pattern.as_str()) {
            pending.lint(number, AnnotationLintKind::InPattern);
        }
        let prose = pending.add_trailing_comment(trailing, number)?;

        let mut reason = self.reason.clone();
        add_words(&mut reason, &prose);
        self.reason_bytes += reason.len();
        if self.reason_bytes > MAX_REASON_MIB << 20 {
            return Err(LineError::ReasonsTooLarge);
        }
        self.rules.push(Rule {
            rule_type,
            pattern,
            file: self.file.into(),
            line: number,
            reason,
            annotations: pending.settle(rule_type),
            annotation_lints: pending.into_lints(),
        });
        Ok(())
    }

    /// What looks like an annotation below the last rule was most likely meant for that rule.
    fn finish(mut self) -> Vec<Rule> {
        if let Some(last) = self.rules.last_mut() {
            last.annotation_lints.extend(self.annotations.into_lints());
        }
        self.rules
    }
}

/// Blanks, and what editors and pasting leave behind: a BOM, a zero-width space, or DOS's Ctrl-Z.
fn is_invisible(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{feff}' | '\u{200b}' | '\u{1a}')
}

fn add_words(text: &mut String, words: &str) {
    if !text.is_empty() && !words.is_empty() {
        text.push(' ');
    }
    text.push_str(words);
}

/// Reads `TYPE:PATTERN`, from which the comment has been taken off.
fn parse_rule(rule: &str) -> Result<(RuleType, Pattern), LineError> {
    if rule.contains(|c: char| c.is_control() && c != '\t') {
        return Err(LineError::ControlCharacter);
    }
    if text::is_garbled(rule) {
        return Err(NotUtf8.into());
    }
    if is_from_ignorelist(rule) {
        return Err(LineError::Ignorelist);
    }
    let (word, pattern) = rule.split_once(':').ok_or(LineError::NoColon)?;
    let rule_type = RuleType::parse(word.trim())?;
    let pattern = pattern.trim();
    if pattern.is_empty() {
        return Err(LineError::EmptyPattern);
    }
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(LineError::LongPattern);
    }
    Ok((rule_type, Pattern::new(pattern)))
}

fn is_from_ignorelist(line: &str) -> bool {
    let is_section = line.starts_with('[') && line.ends_with(']');
    let first_word = line.split(':').next().unwrap_or(line).trim();
    is_section || IGNORELIST_TYPES.contains(&first_word)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[test]
    fn sloppy_lines_become_the_rules_that_were_meant() {
        let text = "# Title\n\
                    \n\
                    # Why.\n\
                    #: window=shutdown\n\
                    \x20 Leak : foo  # and more\n\
                    leak:f()::{lambda()#1}\n\
                    # Other.\n\
                    race:a b\n";
        let rules = parse("f", text).unwrap();
        let cited: Vec<_> = rules.iter().map(Rule::cited).collect();
        let reasons: Vec<_> = rules.iter().map(|rule| &rule.reason).collect();
        let windows: Vec<_> = rules.iter().map(|rule| rule.annotations.window).collect();
        assert_eq!(
            cited,
            [
                "`leak:foo` (f:5)",
                "`leak:f()::{lambda()#1}` (f:6)",
                "`race:a b` (f:8)"
            ]
        );
        assert_eq!(reasons, ["Why. and more", "Why.", "Other."]);
        assert_eq!(windows, [true, false, false]);
    }

    #[rstest]
    #[case("shift:foo", "`shift-base` or `shift-exponent`")]
    #[case("laek:foo", "did you mean `leak`?")]
    #[case("misaligned-pointer-use:foo", "`alignment`")]
    #[case("leak: # why", "empty")]
    #[case("[address]", "ignorelist")]
    #[case("fun:foo", "ignorelist")]
    #[case("foo", "TYPE:PATTERN")]
    #[case("leak:a\0b", "control character")]
    #[case("#: max-byts=1\nleak:a", "`max-bytes`")]
    #[case("#: until=soon\nleak:a", "until=2027-06-30")]
    #[case("#: window=shutdown\nrace:a", "leak rules only")]
    #[case("#: window=shutdown", "no rule below")]
    fn mistakes_come_with_advice(#[case] text: &str, #[case] advice: &str) {
        let said = parse("f", text).unwrap_err()[0].to_string();
        assert!(said.contains(advice), "{said}");
    }

    #[rstest]
    #[case(b"# Why.\nleak:caf\xe9")]
    #[case(b"# Why.\n#: issue=caf\xe9\nleak:a")]
    #[case(b"# Why.\nleak:a #: issue=caf\xe9")]
    fn a_byte_that_is_not_utf8_is_a_mistake_outside_comments(#[case] bytes: &[u8]) {
        let said = parse("f", &text::decode(bytes)).unwrap_err()[0].to_string();
        assert!(said.starts_with("f:2: this line holds a byte that is not UTF-8 (save the file"));
    }

    #[test]
    fn a_byte_that_is_not_utf8_is_harmless_in_comments() {
        let bytes = b"# \xe9\n#: window=shutdown # \xe9\nleak:caf\xc3\xa9 # \xe9\n";
        let rules = parse("f", &text::decode(bytes)).unwrap();
        assert_eq!(rules[0].to_string(), "leak:café");
    }
}
