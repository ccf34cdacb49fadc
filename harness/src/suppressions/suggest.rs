//! Writes the narrowest rules that cover a run's findings.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::civil::Date;

use super::blinding::Blinding;
use super::matcher::{odr_globals, thread_rule_type};
use super::spellings::{function_patterns, is_lambda};
use super::{Rule, RuleId, RuleSet, file};
use crate::finding::{Block, Finding, Fingerprint, Frame, HANDLE_LEAK, Owner, Reporter};
use crate::parse::ubsan;
use crate::text;

/// Stands where a suggested rule's reason belongs. The lint counts it as no reason.
pub const REASON_PLACEHOLDER: &str = "FILL IN: why is this acceptable?";

/// A budget is this many times what was seen, since sizes vary with paths, inputs and compilers.
const HEADROOM: u64 = 2;

/// The bytes that one test leaked in each of its findings.
pub type TestLeaks<'a> = HashMap<&'a Fingerprint, u64>;

/// A rule file for `findings`. Those that no rule can cover are listed in comments.
///
/// Budgets go by the test that leaked most. A report does not tell the processes of a test apart,
/// and none of them can have leaked more.
pub fn suggest<'a>(
    findings: impl Iterator<Item = &'a Finding>,
    tests: &[TestLeaks<'_>],
    until: Date,
) -> String {
    let mut suggestions = Vec::new();
    for finding in findings {
        for variant in &finding.variants {
            suggestions.push(Suggestion::new(finding, &finding.block_of(variant)));
        }
    }
    let charges = charges(&suggestions);

    let mut file = String::new();
    let mut written = HashSet::new();
    for suggestion in &suggestions {
        let about = describe(suggestion.finding);
        if suggestion.rules.is_empty() {
            let refusal = refusal(suggestion.finding, &about);
            if written.insert(refusal.clone()) {
                file += &refusal;
            }
            continue;
        }
        let mut rules = Vec::from_iter(&suggestion.rules);
        rules.retain(|rule| written.insert(key(rule)));
        if rules.is_empty() {
            continue;
        }
        let charged = rules.iter().filter_map(|rule| charges.get(&key(rule)));
        let leaked = charged.clone().map(|leaks| most_leaked(leaks, tests)).max();
        let objects = charged.filter_map(objects_if_any_is_handle).max();
        file += &paragraph(&about, &rules, leaked, objects, until);
    }
    file
}

/// The rules for one variant of a finding.
struct Suggestion<'a> {
    finding: &'a Finding,
    /// There are several if the compilers name the function differently, and none if no rule fits.
    rules: Vec<Rule>,
    /// The frames that any suggested rule could be compared with.
    frames: Vec<Frame>,
}

impl<'a> Suggestion<'a> {
    fn new(finding: &'a Finding, block: &Block) -> Self {
        Self {
            finding,
            rules: narrowest(block),
            frames: own_frames(block).cloned().collect(),
        }
    }
}

/// What tells two suggested rules apart.
fn key(rule: &Rule) -> String {
    format!("{rule} {}", rule.annotations.match_owner)
}

fn describe(finding: &Finding) -> String {
    let tests = text::listing(&finding.tests, 3);
    let headline = finding.headline();
    let description = format!("{headline} [{}], in {tests}", finding.fingerprint);
    text::one_line(&description, 300)
}

fn refusal(finding: &Finding, about: &str) -> String {
    if finding.obeys_leak_rules() {
        format!("# No rule for {about}: any that covers it would hide every leak.\n\n")
    } else {
        format!("# No rule can suppress {about}\n\n")
    }
}

fn paragraph(
    about: &str,
    rules: &[&Rule],
    leaked: Option<u64>,
    objects: Option<u64>,
    until: Date,
) -> String {
    let mut paragraph = format!("# Covers {about}\n");
    if rules.len() > 1 {
        paragraph += "# There is a rule for each name that gcc or clang may give the function.\n";
    }
    let mut limits = format!("until={until}");
    if let Some(objects) = objects {
        paragraph += &format!(
            "# Most handles have no size, so their number is bounded too. The run leaked {objects}.\n"
        );
        limits = format!("max-objects={} {limits}", objects.saturating_mul(HEADROOM));
    }
    if let Some(bytes) = leaked.filter(|&bytes| bytes > 0 || objects.is_none()) {
        paragraph += &format!(
            "# The budget is {HEADROOM} times the most that one test leaked here, which was {bytes}.\n"
        );
        limits = format!("max-bytes={} {limits}", bytes.saturating_mul(HEADROOM));
    }
    paragraph += &format!("# {REASON_PLACEHOLDER}\n");
    for rule in rules {
        if rule.annotations.match_owner {
            paragraph += &format!("#: match=owner {limits}\n{rule}\n");
        } else {
            paragraph += &format!("#: {limits}\n{rule}\n");
        }
    }
    paragraph + "\n"
}

/// The leaks that count against one rule's budget.
type Charged<'a> = HashMap<&'a Fingerprint, &'a Finding>;

/// The leaks of each leak rule, by its [`key`]: those that it is for, and others that it takes.
fn charges<'a>(suggestions: &[Suggestion<'a>]) -> HashMap<String, Charged<'a>> {
    let leaks = suggestions
        .iter()
        .filter(|one| one.finding.obeys_leak_rules());
    let mut distinct = IndexMap::new();
    for leak in leaks.clone() {
        for rule in &leak.rules {
            distinct.entry(key(rule)).or_insert((rule, leak));
        }
    }
    let rules = Vec::from_iter(distinct.into_values());

    let mut charges: HashMap<String, Charged<'a>> = HashMap::new();
    for leak in leaks {
        let mut payers = takers(&rules, &leak.frames);
        payers.push(leak);
        for rule in payers.into_iter().flat_map(|payer| &payer.rules) {
            let charged = charges.entry(key(rule)).or_default();
            charged.insert(&leak.finding.fingerprint, leak.finding);
        }
    }
    charges
}

/// The suggestions whose rules match the first name in `frames` that any rule matches.
fn takers<'s, 'a>(
    rules: &[(&Rule, &'s Suggestion<'a>)],
    frames: &[Frame],
) -> Vec<&'s Suggestion<'a>> {
    let mut takers = Vec::new();
    for (index, frame) in frames.iter().enumerate() {
        for name in frame.names() {
            for &(rule, suggestion) in rules {
                let is_seen = index == 0 || !rule.annotations.match_owner;
                if is_seen && rule.pattern.matches(&name) {
                    takers.push(suggestion);
                }
            }
            if !takers.is_empty() {
                return takers;
            }
        }
    }
    takers
}

/// The most that one test leaked in these findings. If no test says, it is what all of them did.
fn most_leaked(leaks: &Charged<'_>, tests: &[TestLeaks<'_>]) -> u64 {
    let mut most = 0;
    for test in tests {
        let shares = leaks.keys().filter_map(|leak| test.get(leak)).copied();
        most = most.max(shares.fold(0, u64::saturating_add));
    }
    if most > 0 {
        return most;
    }
    let totals = leaks.values().map(|finding| finding.bytes);
    totals.fold(0, u64::saturating_add)
}

fn objects_if_any_is_handle(leaks: &Charged<'_>) -> Option<u64> {
    if leaks.values().all(|finding| finding.kind != HANDLE_LEAK) {
        return None;
    }
    let counts = leaks.values().map(|finding| finding.objects);
    Some(counts.fold(0, u64::saturating_add))
}

/// The rules of the first candidate that covers the block.
fn narrowest(block: &Block) -> Vec<Rule> {
    let rule_types = rule_types(block);
    for candidate in candidates(block) {
        for rule_type in &rule_types {
            let rules = candidate.rules(rule_type);
            if rules.iter().any(|rule| covers(rule, block)) {
                return rules;
            }
        }
    }
    Vec::new()
}

fn covers(rule: &Rule, block: &Block) -> bool {
    let alone = RuleSet::from_iter([(RuleId(0), Arc::new(rule.clone()))]);
    alone.covering(block).is_some()
}

/// The types of rule that can suppress such a block, narrowest first.
fn rule_types(block: &Block) -> Vec<&'static str> {
    match block.reporter {
        Reporter::Lsan | Reporter::Handles => vec!["leak"],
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

/// The patterns for one thing that a rule could name.
struct Candidate {
    patterns: Vec<String>,
    match_owner: bool,
}

impl Candidate {
    fn plain(patterns: Vec<String>) -> Self {
        Self {
            patterns,
            match_owner: false,
        }
    }

    fn owner(patterns: Vec<String>) -> Self {
        Self {
            patterns,
            match_owner: true,
        }
    }

    /// Each rule is read as a user's file would be, and left out if it would blind a run.
    fn rules(&self, rule_type: &str) -> Vec<Rule> {
        let mut rules = Vec::new();
        for pattern in &self.patterns {
            if let Ok(mut parsed) = file::parse("", &format!("{rule_type}:{pattern}"))
                && let Some(mut rule) = parsed.pop()
            {
                rule.annotations.match_owner = self.match_owner;
                if Blinding::of(&rule).is_none() {
                    rules.push(rule);
                }
            }
        }
        rules
    }
}

/// The frames that a rule may name. UBSan sees only the innermost one, whoever owns it.
fn own_frames(block: &Block) -> impl Iterator<Item = &Frame> {
    let frames = block.frames().iter();
    frames.filter(|frame| frame.owner() == Owner::Program || block.reporter == Reporter::Ubsan)
}

/// What to try, narrowest first: a leak's owner, a global, a function, the source file, a library.
fn candidates(block: &Block) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    if block.obeys_leak_rules()
        && let Some(owner) = own_frames(block).next()
    {
        candidates.extend(owner_candidates(owner));
    }
    if block.kind == "odr-violation" {
        for name in odr_globals(block) {
            candidates.push(Candidate::plain(vec![format!("^{name}$")]));
        }
    }
    for frame in own_frames(block) {
        candidates.push(Candidate::plain(function_patterns(frame)));
    }
    if let Some(position) = &block.position {
        candidates.push(Candidate::plain(vec![format!("{}$", position.file)]));
    }
    for frame in own_frames(block) {
        candidates.push(Candidate::plain(Vec::from_iter(library_pattern(frame))));
    }
    candidates
}

/// The ways to name the frame that allocated a leak: its function, source file or library.
fn owner_candidates(owner: &Frame) -> Vec<Candidate> {
    let function = Candidate::owner(function_patterns(owner));
    let file = Candidate::owner(Vec::from_iter(file_pattern(owner)));
    let library = Candidate::owner(Vec::from_iter(library_pattern(owner)));
    if is_lambda(owner) {
        vec![file, function, library]
    } else {
        vec![function, file, library]
    }
}

/// Leaves the folder out, so that the rule also holds in another checkout.
fn file_pattern(frame: &Frame) -> Option<String> {
    if frame.file.is_empty() {
        return None;
    }
    let slash = if frame.file.contains('/') { "/" } else { "" };
    Some(format!("{slash}{}$", text::base_name(&frame.file)))
}

/// Leaves the version out, so that the rule survives an upgrade.
fn library_pattern(frame: &Frame) -> Option<String> {
    let (stem, _) = text::base_name(&frame.module).split_once(".so")?;
    Some(format!("{stem}.so"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::{DIRECT_LEAK, Stack};

    /// Frames are written `function file module`, with `-` for what is not known.
    fn leak(bytes: u64, frames: &[&str]) -> Finding {
        let mut stack = Stack {
            title: String::new(),
            frames: Vec::new(),
        };
        for frame in frames {
            let words = Vec::from_iter(frame.split(' ').map(|word| word.trim_matches('-')));
            stack.frames.push(Frame {
                function: words[0].into(),
                file: words[1].into(),
                module: words[2].into(),
                ..Frame::default()
            });
        }
        let mut block = Block::new(Reporter::Lsan, DIRECT_LEAK, "");
        block.bytes = bytes;
        block.stacks.push(stack);
        Finding::new(block, None)
    }

    /// Each suggested rule, with whether it has `match=owner`, and its budget.
    fn suggested(findings: &[Finding], tests: &[TestLeaks<'_>]) -> Vec<(String, bool, u64)> {
        let text = suggest(findings.iter(), tests, jiff::civil::date(2027, 1, 1));
        let mut summaries = Vec::new();
        for rule in file::parse("f", &text).unwrap() {
            let budget = rule.annotations.max_bytes.unwrap();
            summaries.push((rule.to_string(), rule.annotations.match_owner, budget));
        }
        summaries
    }

    #[test]
    fn a_budget_holds_all_the_rules_leaks_in_the_worst_test() {
        let findings = [
            leak(300, &["grow /a.c /app", "load /a.c /app"]),
            leak(40, &["grow /a.c /app", "save /a.c /app"]),
        ];
        let [load, save] = findings.each_ref().map(|finding| &finding.fingerprint);
        let tests = [
            TestLeaks::from([(load, 140), (save, 40)]),
            TestLeaks::from([(load, 160)]),
        ];
        let rule = || "leak:^grow$".to_owned();
        assert_eq!(suggested(&findings, &tests), [(rule(), true, 360)]);
        assert_eq!(suggested(&findings, &[]), [(rule(), true, 680)]);
    }

    #[test]
    fn a_rule_for_a_library_pays_for_its_named_functions_too() {
        let findings = [
            leak(10, &["- - /lib/libv.so.1.2", "load /a.c /app"]),
            leak(5, &["v_open - /lib/libv.so.1.2", "load /a.c /app"]),
        ];
        assert_eq!(
            suggested(&findings, &[])[0],
            ("leak:libv.so".into(), true, 30)
        );
    }

    #[test]
    fn a_caller_is_named_by_a_plain_rule_only_if_the_owner_has_no_name() {
        let findings = [leak(8, &["- - /app", "visit /v.c /libv.so"])];
        assert_eq!(
            suggested(&findings, &[]),
            [("leak:^visit$".into(), false, 16)]
        );
    }
}
