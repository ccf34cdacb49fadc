//! The narrowest rule that covers a finding.

use std::sync::Arc;

use jiff::civil::Date;

use super::matcher::{quoted_after, thread_rule_type};
use super::{Rule, RuleId, RuleSet, file, lint};
use crate::finding::{Block, Finding, Frame, Owner, Reporter, qualified_name};
use crate::parse::ubsan;
use crate::text;

pub const REASON_PLACEHOLDER: &str = "FILL IN: why is this acceptable?";

/// A suppression file. Findings that no rule can cover are listed in comments.
pub fn suggest<'a>(findings: impl Iterator<Item = &'a Finding>, until: Date) -> String {
    let (mut text, mut chosen) = (String::new(), Vec::new());
    for finding in findings {
        let block = finding.as_block();
        let about = text::one_line(
            &format!(
                "{} [{}], in {}",
                finding.headline(),
                finding.fingerprint,
                text::listing(&finding.tests, 3)
            ),
            300,
        );
        match narrowest(&block, finding.occurrences > 1).map(|rule| rule.to_string()) {
            Some(rule) if chosen.contains(&rule) => {}
            Some(rule) => {
                text += &format!(
                    "# Covers {about}\n# {REASON_PLACEHOLDER}\n#: until={until}\n{rule}\n\n"
                );
                chosen.push(rule);
            }
            None if block.is_leak() => {
                text +=
                    &format!("# No rule for {about}: any that covers it would hide every leak.\n\n")
            }
            None => text += &format!("# No rule can suppress {about}\n\n"),
        }
    }
    text
}

/// Each candidate is read as a user's file would be, and held against the finding and the lint.
fn narrowest(block: &Block, has_siblings: bool) -> Option<Rule> {
    let frames = || {
        block
            .frames()
            .iter()
            .filter(|frame| frame.owner() == Owner::Program || block.reporter == Reporter::Ubsan)
    };
    let functions = frames().flat_map(|frame| function_patterns(frame, has_siblings));
    let libraries = frames()
        .filter(|frame| frame.module.contains(".so"))
        .map(|frame| text::base_name(&frame.module).to_owned());
    let files = block
        .position
        .iter()
        .map(|position| format!("{}$", position.file));
    let globals = block
        .details
        .iter()
        .filter_map(|line| quoted_after(line, " "))
        .filter(|_| block.kind == "odr-violation")
        .map(|name| format!("^{name}$"));
    let patterns: Vec<String> = globals
        .chain(functions)
        .chain(files)
        .chain(libraries)
        .collect();

    let covers = |rule: &Rule| {
        RuleSet::from_iter([(RuleId(0), Arc::new(rule.clone()))])
            .covering(block)
            .is_some()
    };
    let candidates = patterns.iter().flat_map(|pattern| {
        rule_types(block)
            .into_iter()
            .map(move |rule_type| format!("{rule_type}:{pattern}"))
    });
    candidates
        .filter_map(|line| file::parse("", &line).ok()?.pop())
        .find(|rule| covers(rule) && lint::hides_everything(rule).is_none())
}

fn rule_types(block: &Block) -> Vec<&'static str> {
    match block.reporter {
        Reporter::Lsan => vec!["leak"],
        Reporter::Ubsan => ubsan::rule_type_of_kind(&block.kind).into_iter().collect(),
        Reporter::Tsan => ["race_top"]
            .into_iter()
            .chain(thread_rule_type(&block.kind))
            .collect(),
        Reporter::Asan => vec![
            "odr_violation",
            "interceptor_via_fun",
            "interceptor_via_lib",
        ],
        Reporter::Gpu | Reporter::Other => Vec::new(),
    }
}

/// Narrowest first. A name's own `*` and `$` cannot be escaped, so the whole name may not match itself.
fn function_patterns(frame: &Frame, has_siblings: bool) -> Vec<String> {
    let function = &frame.function;
    // gcc calls every lambda this.
    if function.is_empty() || function == "operator()" {
        return Vec::new();
    }
    // The finding's other occurrences may be other instances of a template.
    if has_siblings
        && function
            .split('(')
            .next()
            .is_some_and(|name| name.contains('<'))
    {
        return vec![qualified_name(function).replace("::", "*::")];
    }
    vec![
        format!("^{function}$"),
        format!("^{}", function.split(['*', '$']).next().unwrap_or(function)),
    ]
}
