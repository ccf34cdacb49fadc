//! Checks rule files, with their annotations and their patterns.

use std::collections::HashSet;
use std::sync::Arc;

use harness::sanitizer::Sanitizer;
use harness::suppressions::{
    Circumstances, Pattern, Rule, RuleId, RuleSet, file, generate, generate_plain_leak_rules, lint,
};
use harness::text;

use crate::{SAMPLE_SIZE, check_mistake};

/// Reads `bytes` as a rule file, and also uses its first lines as patterns and as names.
pub fn check(bytes: &[u8]) {
    let text = text::decode(bytes);
    for pattern in text.lines().take(SAMPLE_SIZE) {
        for name in text.lines().take(SAMPLE_SIZE) {
            let expected = runtime_matches(pattern.as_bytes(), name.as_bytes());
            assert_eq!(Pattern::new(pattern).matches(name), expected);
        }
    }
    match file::parse("f", &text) {
        Ok(rules) => {
            check_rules(&rules, &text);
            check_generated_files(rules);
        }
        Err(mistakes) => {
            for mistake in mistakes.iter().take(SAMPLE_SIZE) {
                check_mistake(mistake, &text);
            }
        }
    }
}

/// Checks that each rule comes from the line that it names, and that the rules can be linted.
fn check_rules(rules: &[Rule], text: &str) {
    let circumstances = Circumstances {
        today: jiff::civil::date(2027, 1, 1),
        rocm: "7.0.2".parse().ok(),
    };
    for rule in rules {
        let pattern = rule.pattern.as_str();
        let line = text.lines().nth(rule.line - 1).unwrap();
        assert!(!pattern.is_empty());
        assert!(line.contains(pattern));
        circumstances.inactive(rule);
    }
    let borrowed: Vec<&Rule> = rules.iter().collect();
    for lint in lint::check(&borrowed, &circumstances) {
        lint.to_mistake();
    }
}

/// Checks that the files for the runtimes hold the user's rules, and no others.
fn check_generated_files(rules: Vec<Rule>) {
    let set: RuleSet = rules
        .into_iter()
        .enumerate()
        .map(|(index, rule)| (RuleId(index), Arc::new(rule)))
        .collect();
    let mut expected = HashSet::new();
    for (_, rule) in set.iter() {
        if !set.holds_back(rule) && !rule.annotations.match_owner {
            expected.insert(rule.to_string());
        }
    }
    let mut generated = generate_plain_leak_rules(&set);
    for sanitizer in Sanitizer::ALL {
        generated += &generate(&set, sanitizer);
    }
    assert!(!generated.contains('\0'));
    assert_eq!(rules_as_a_runtime_reads_them(&generated), expected);
}

fn rules_as_a_runtime_reads_them(file: &str) -> HashSet<String> {
    file.split('\n')
        .map(|line| line.trim_matches([' ', '\t', '\r']))
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(String::from)
        .collect()
}

/// Models the runtimes' matcher. It works on bytes as they do, and it takes the first place where
/// each piece fits without ever going back.
fn runtime_matches(pattern: &[u8], name: &[u8]) -> bool {
    if name.is_empty() {
        return false;
    }
    let must_start_at_start = pattern.starts_with(b"^");
    let unanchored = pattern.strip_prefix(b"^").unwrap_or(pattern);
    // Whatever follows a `$` is ignored.
    let dollar = unanchored.iter().position(|&byte| byte == b'$');
    let body = &unanchored[..dollar.unwrap_or(unanchored.len())];

    let mut matched_end = 0;
    for (index, piece) in body.split(|&byte| byte == b'*').enumerate() {
        let mut starts = matched_end..=name.len();
        let Some(start) = starts.find(|&start| name[start..].starts_with(piece)) else {
            return false;
        };
        if must_start_at_start && index == 0 && start > 0 {
            return false;
        }
        matched_end = start + piece.len();
    }
    let must_end_at_end = dollar.is_some() && !body.ends_with(b"*");
    !must_end_at_end || matched_end == name.len()
}
