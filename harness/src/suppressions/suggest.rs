//! Writes the narrowest rule that covers a finding.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::civil::Date;

use super::blinding::Blinding;
use super::matcher::{odr_globals, thread_rule_type};
use super::{Rule, RuleId, RuleSet, file};
use crate::finding::{Block, Finding, Frame, Owner, Reporter, qualified_name};
use crate::parse::ubsan;
use crate::text;

/// Stands where a suggested rule's reason belongs. The lint counts it as no reason.
pub const REASON_PLACEHOLDER: &str = "FILL IN: why is this acceptable?";

/// A rule file for `findings`. Those that no rule can cover are listed in comments.
pub fn suggest<'a>(findings: impl Iterator<Item = &'a Finding>, until: Date) -> String {
    let mut file = String::new();
    let mut written = HashSet::new();
    for finding in findings {
        let block = finding.as_block();
        let about = describe(finding);
        let paragraph = match narrowest(&block, finding.occurrences) {
            Some(rule) => {
                if !written.insert(rule.to_string()) {
                    continue;
                }
                format!("# Covers {about}\n# {REASON_PLACEHOLDER}\n#: until={until}\n{rule}")
            }
            None if block.is_leak() => {
                format!("# No rule for {about}: any that covers it would hide every leak.")
            }
            None => format!("# No rule can suppress {about}"),
        };
        file += &paragraph;
        file += "\n\n";
    }
    file
}

fn describe(finding: &Finding) -> String {
    let tests = text::listing(&finding.tests, 3);
    let headline = finding.headline();
    let description = format!("{headline} [{}], in {tests}", finding.fingerprint);
    text::one_line(&description, 300)
}

/// Each candidate is read as a user's file would be, and held against the finding and the lint.
fn narrowest(block: &Block, occurrences: u64) -> Option<Rule> {
    let rule_types = rule_types(block);
    for pattern in patterns(block, occurrences) {
        for rule_type in &rule_types {
            if let Ok(mut rules) = file::parse("", &format!("{rule_type}:{pattern}"))
                && let Some(rule) = rules.pop()
                && covers(&rule, block)
                && Blinding::of(&rule).is_none()
            {
                return Some(rule);
            }
        }
    }
    None
}

fn covers(rule: &Rule, block: &Block) -> bool {
    let alone = RuleSet::from_iter([(RuleId(0), Arc::new(rule.clone()))]);
    alone.covering(block).is_some()
}

/// The types of rule that can suppress such a block, narrowest first.
fn rule_types(block: &Block) -> Vec<&'static str> {
    match block.reporter {
        Reporter::Lsan => vec!["leak"],
        Reporter::Ubsan => Vec::from_iter(ubsan::rule_type_of_kind(&block.kind)),
        Reporter::Tsan => match thread_rule_type(&block.kind) {
            Some(rule_type) => vec!["race_top", rule_type],
            None => vec!["race_top"],
        },
        Reporter::Asan => vec![
            "odr_violation",
            "interceptor_via_fun",
            "interceptor_via_lib",
        ],
        Reporter::Gpu | Reporter::Other => Vec::new(),
    }
}

/// The patterns to try, narrowest first: a global, a function, the source file, a library.
fn patterns(block: &Block, occurrences: u64) -> Vec<String> {
    let frames: Vec<&Frame> = block
        .frames()
        .iter()
        .filter(|frame| frame.owner() == Owner::Program || block.reporter == Reporter::Ubsan)
        .collect();
    let mut patterns = Vec::new();
    if block.kind == "odr-violation" {
        patterns.extend(odr_globals(block).map(|name| format!("^{name}$")));
    }
    for frame in &frames {
        patterns.extend(function_patterns(&frame.function, occurrences));
    }
    if let Some(position) = &block.position {
        patterns.push(format!("{}$", position.file));
    }
    for frame in &frames {
        if frame.module.contains(".so") {
            patterns.push(text::base_name(&frame.module).to_owned());
        }
    }
    patterns
}

/// The patterns for a function, narrowest first.
fn function_patterns(function: &str, occurrences: u64) -> Vec<String> {
    // gcc calls every lambda `operator()`.
    if function.is_empty() || function == "operator()" {
        return Vec::new();
    }
    // The finding's other occurrences may be in other instances of a template.
    let before_parameters = function.split('(').next().unwrap_or(function);
    if occurrences > 1 && before_parameters.contains('<') {
        return vec![qualified_name(function).replace("::", "*::")];
    }
    // A name's own `*` and `$` cannot be escaped, so the whole name may not match itself.
    let literal_start = function.split(['*', '$']).next().unwrap_or(function);
    vec![format!("^{function}$"), format!("^{literal_start}")]
}
