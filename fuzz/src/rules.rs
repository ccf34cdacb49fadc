//! Rule files, their annotations and their patterns.

use std::collections::HashSet;
use std::sync::Arc;

use harness::sanitizer::Sanitizer;
use harness::suppressions::{
    CANARY_PATTERN, Circumstances, Pattern, Rule, RuleId, RuleSet, file, generate, lint,
};
use harness::text;

use crate::check_mistake;

pub fn check(bytes: &[u8]) {
    let text = text::decode(bytes);
    let lines: Vec<&str> = text.lines().take(4).collect();
    lines
        .iter()
        .for_each(|pattern| lines.iter().for_each(|name| check_pattern(pattern, name)));
    match file::parse("f", &text) {
        Ok(rules) => check_rules(rules, &text),
        Err(mistakes) => mistakes
            .iter()
            .take(4)
            .for_each(|mistake| check_mistake(mistake, &text)),
    }
}

fn check_rules(rules: Vec<Rule>, text: &str) {
    for rule in &rules {
        assert!(!rule.pattern.as_str().is_empty());
        assert!(
            text.lines()
                .nth(rule.line - 1)
                .unwrap()
                .contains(rule.pattern.as_str())
        );
    }
    let circumstances = Circumstances {
        today: jiff::civil::date(2027, 1, 1),
        rocm: "7.0.2".parse().ok(),
    };
    lint::lint(&rules.iter().collect::<Vec<_>>(), &circumstances);
    rules
        .iter()
        .for_each(|rule| _ = circumstances.inactive(rule));

    // Read as a runtime reads them, the generated files hold the user's rules and no others.
    let set: RuleSet = rules
        .into_iter()
        .enumerate()
        .map(|(id, rule)| (RuleId(id), Arc::new(rule)))
        .collect();
    let generated = Sanitizer::ALL
        .map(|sanitizer| generate(&set, sanitizer))
        .concat();
    assert!(!generated.contains('\0'));
    let lines = generated
        .split('\n')
        .map(|line| line.trim_matches([' ', '\t', '\r']));
    let read: HashSet<String> = lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(Into::into)
        .collect();
    let given = set
        .iter()
        .filter(|(_, rule)| !set.holds_back(rule))
        .map(|(_, rule)| rule.to_string());
    assert_eq!(
        read,
        given.chain([format!("leak:{CANARY_PATTERN}")]).collect()
    );
}

fn check_pattern(pattern: &str, name: &str) {
    assert_eq!(
        Pattern::new(pattern).matches(name),
        template_match(pattern.as_bytes(), name.as_bytes())
    );
}

/// A model of the runtimes' matcher that works on bytes, as they do.
fn template_match(pattern: &[u8], name: &[u8]) -> bool {
    let is_anchored = pattern.starts_with(b"^");
    let mut halves = pattern[usize::from(is_anchored)..].split(|&byte| byte == b'$');
    let (body, has_end) = (halves.next().unwrap_or_default(), halves.next().is_some());
    let mut at = 0;
    for (index, piece) in body.split(|&byte| byte == b'*').enumerate() {
        match (at..=name.len()).find(|&start| name[start..].starts_with(piece)) {
            Some(start) if start == 0 || index > 0 || !is_anchored => at = start + piece.len(),
            _ => return false,
        }
    }
    !name.is_empty() && (!has_end || at == name.len() || body.ends_with(b"*"))
}
