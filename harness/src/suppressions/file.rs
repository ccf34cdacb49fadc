//! Reads a rule file, forgiving what is clear and refusing what a runtime would die of.

use super::annotations::{Annotations, Complaint};
use super::rule_type::RuleType;
use super::{Pattern, Rule};
use crate::error::Mistake;

const IGNORELIST_TYPES: &[&str] = &["fun", "src", "global", "type", "mainfile"];
const MAX_PATTERN_BYTES: usize = 4096;
/// Each rule gets a copy of the comment above its group.
const MAX_REASON_BYTES: usize = 256 << 20;

pub fn parse(file: &str, text: &str) -> Result<Vec<Rule>, Vec<Mistake>> {
    let (mut rules, mut mistakes) = (Vec::new(), Vec::new());
    let (mut reason, mut reason_bytes) = (String::new(), 0);
    let mut follows_rule = false;
    let mut annotations = Annotations::default();
    let mut unused_annotation = None;

    for (number, raw) in (1..).zip(text.lines()) {
        let mistake =
            |(message, help): Complaint| Mistake::new(file, number, raw, message).help(help);
        if mistakes.len() == Mistake::MOST {
            mistakes.insert(0, Mistake::new(file, number, raw, Mistake::TOO_MANY));
            return Err(mistakes);
        }
        let line = raw.trim_matches(|c: char| {
            c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{1a}')
        });
        if line.is_empty() {
            reason.clear();
        } else if let Some(words) = line.strip_prefix("#:") {
            mistakes.extend(
                annotations
                    .add_line(split_comment(words).0)
                    .err()
                    .map(mistake),
            );
            unused_annotation = Some(mistake((
                "this annotation has no rule below it".into(),
                "add the rule, or remove the line".into(),
            )));
        } else if let Some(comment) = line.strip_prefix('#') {
            // A comment is the reason for all the rules that follow it without a gap.
            if std::mem::take(&mut follows_rule) {
                reason.clear();
            }
            add_words(&mut reason, comment.trim_start_matches('#').trim());
        } else {
            let (line, comment) = split_comment(line);
            let annotations = std::mem::take(&mut annotations);
            (follows_rule, unused_annotation) = (true, None);
            match parse_rule(line, &annotations) {
                Ok((rule_type, pattern)) => {
                    let mut reason = reason.clone();
                    add_words(&mut reason, comment);
                    reason_bytes += reason.len();
                    if reason_bytes > MAX_REASON_BYTES {
                        let message = format!(
                            "the rules' reasons exceed the limit of {} MiB",
                            MAX_REASON_BYTES >> 20
                        );
                        return Err(vec![mistake((
                            message,
                            "put a blank line below a long comment".into(),
                        ))]);
                    }
                    rules.push(Rule {
                        rule_type,
                        pattern,
                        file: file.into(),
                        line: number,
                        reason,
                        annotations,
                    });
                }
                Err(complaint) => mistakes.push(mistake(complaint)),
            }
        }
    }
    mistakes.extend(unused_annotation);
    if mistakes.is_empty() {
        Ok(rules)
    } else {
        Err(mistakes)
    }
}

fn add_words(text: &mut String, words: &str) {
    if !text.is_empty() && !words.is_empty() {
        text.push(' ');
    }
    text.push_str(words);
}

/// A `#` starts a comment only after a blank: `{lambda()#1}` is part of a name.
fn split_comment(line: &str) -> (&str, &str) {
    let start = line
        .match_indices('#')
        .map(|(at, _)| at)
        .find(|&at| line[..at].ends_with(char::is_whitespace));
    start.map_or((line, ""), |at| {
        (line[..at].trim_end(), line[at + 1..].trim())
    })
}

fn parse_rule(line: &str, annotations: &Annotations) -> Result<(RuleType, Pattern), Complaint> {
    let complain = |message: &str, help: &str| Err((message.to_owned(), help.to_owned()));
    if line.contains(|c: char| c.is_control() && c != '\t') {
        return complain(
            "this line holds a control character",
            "save the file as text; UTF-16 needs its byte-order mark",
        );
    }
    let (word, pattern) = line
        .split_once(':')
        .map_or((line, None), |(word, pattern)| {
            (word.trim(), Some(pattern.trim()))
        });
    if (line.starts_with('[') && line.ends_with(']')) || IGNORELIST_TYPES.contains(&word) {
        return complain(
            "this is a compile-time ignorelist, not a suppression file",
            "give it to the compiler with -fsanitize-ignorelist=; a rule here looks like `leak:NAME`",
        );
    }
    let Some(pattern) = pattern else {
        return complain(
            "a rule has the form TYPE:PATTERN",
            "write for example `leak:my_function`, or start a comment with `#`",
        );
    };
    let rule_type = RuleType::parse(word)
        .map_err(|advice| (format!("`{word}:` is not a valid rule type"), advice))?;
    if pattern.is_empty() {
        return complain(
            "this rule's pattern is empty, which would hide everything",
            "name a function, a source file or a library",
        );
    }
    if pattern.len() > MAX_PATTERN_BYTES {
        return complain(
            "this pattern is longer than the limit of 4096 bytes",
            "a part of the name is enough",
        );
    }
    if rule_type != RuleType::LEAK && annotations.is_for_leak_rules_only() {
        return complain(
            "`window`, `max-bytes` and `max-objects` apply to leak rules only",
            "remove them from the `#:` line above",
        );
    }
    Ok((rule_type, Pattern::new(pattern)))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[test]
    fn sloppy_lines_become_the_rules_that_were_meant() {
        let text = "# Title\n\n# Why.\n#: window=shutdown\n  Leak : foo  # and more\nleak:f()::{lambda()#1}\n# Other.\nrace:a b\n";
        let rules = parse("f", text).unwrap();
        let seen: Vec<_> = rules
            .iter()
            .map(|rule| {
                (
                    rule.to_string(),
                    rule.line,
                    &*rule.reason,
                    rule.annotations.window,
                )
            })
            .collect();
        let expected = [
            ("leak:foo", 5, "Why. and more", true),
            ("leak:f()::{lambda()#1}", 6, "Why.", false),
            ("race:a b", 8, "Other.", false),
        ];
        assert_eq!(
            seen,
            expected.map(|(rule, line, reason, window)| (rule.to_owned(), line, reason, window))
        );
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
}
