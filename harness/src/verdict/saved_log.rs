//! Judges a saved log as it streams by. Our own matcher applies the rules.

use std::hash::{Hash, Hasher};

use indexmap::{Equivalent, IndexMap};

use super::budgets::Charges;
use super::findings::settle;
use super::{Problem, RuleUse, Verdict, trouble, window, without_repeats};
use crate::finding::{Block, Finding, INDIRECT_LEAK, Owner};
use crate::parse::{Item, RuleRow, TroubleKind};
use crate::suppressions::{Rule, RuleId, RuleSet, lint};

/// Most reports in a long log repeat, and are only counted. This many distinct ones are held at a time.
const MAX_PENDING: usize = 1024;

struct Repeats {
    block: Block,
    occurrences: u64,
    rule: Option<RuleId>,
}

/// Two blocks are the same if all that the rules and the fingerprint look at is.
#[derive(PartialEq, Eq)]
struct Key(String, Vec<crate::finding::Frame>);

fn telling(block: &Block) -> impl Iterator<Item = &crate::finding::Frame> {
    block.stacks.iter().flat_map(|stack| &stack.frames).chain(&block.position)
}

fn hash_frames<'a>(kind: &str, frames: impl Iterator<Item = &'a crate::finding::Frame>, state: &mut impl Hasher) {
    kind.hash(state);
    frames.for_each(|frame| (&frame.function, frame.line, frame.offset).hash(state));
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        hash_frames(&self.0, self.1.iter(), state);
    }
}

struct Borrowed<'a>(&'a Block);

impl Hash for Borrowed<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        hash_frames(&self.0.kind, telling(self.0), state);
    }
}

impl Equivalent<Key> for Borrowed<'_> {
    fn equivalent(&self, key: &Key) -> bool {
        self.0.kind == key.0 && telling(self.0).eq(&key.1)
    }
}

pub struct SavedLog<'a> {
    rules: &'a RuleSet,
    pending: IndexMap<Key, Repeats>,
    charges: Charges,
    verdict: Verdict,
    /// Without budgets, nothing needs to be kept per process.
    has_budgets: bool,
}

impl<'a> SavedLog<'a> {
    pub fn new(rules: &'a RuleSet) -> Self {
        let has_budgets =
            rules.iter().any(|(_, rule)| rule.annotations.max_bytes.or(rule.annotations.max_objects).is_some());
        Self { rules, pending: IndexMap::new(), charges: Charges::new(), verdict: Verdict::default(), has_budgets }
    }

    pub fn add(&mut self, item: Item) {
        match item {
            Item::Block(block) => {
                if self.only_looks_like_a_repeat(&block) {
                    self.flush();
                }
                self.add_block(*block)
            }
            Item::LeakRuleTable(rows) => rows.iter().for_each(|row| self.add_row(row)),
            Item::RaceRuleTable(rows) => super::findings::count_race_rules(self.rules, &rows, &mut self.verdict),
            Item::Scanning => {}
            Item::Trouble(trouble) if trouble.kind == TroubleKind::ThreadNotSuspended => {
                self.notice("a thread was not suspended, so some leaks may be false")
            }
            Item::Trouble(trouble) => self.complain(trouble::problem(&trouble)),
        }
    }

    /// A rule may name a global or a type that a report quotes, and the key holds only frames.
    fn only_looks_like_a_repeat(&self, block: &Block) -> bool {
        let has_other_rule = |earlier: &Repeats| {
            earlier.block.details != block.details && self.rules.covering(block).map(|(id, _)| id) != earlier.rule
        };
        block.details.iter().any(|line| line.contains('\''))
            && self.pending.get(&Borrowed(block)).is_some_and(has_other_rule)
    }

    fn notice(&mut self, notice: &str) {
        if !self.verdict.notices.iter().any(|known| known == notice) {
            self.verdict.notices.push(notice.into());
        }
    }

    fn complain(&mut self, problem: Option<Problem>) {
        let problems = std::mem::take(&mut self.verdict.problems);
        self.verdict.problems = without_repeats(problems.into_iter().chain(problem).collect());
    }

    /// What the runtime suppressed when the log was made. Each table is one process's.
    fn add_row(&mut self, row: &RuleRow) {
        if let Some((id, _)) = self.rules.leak_rule(&row.pattern) {
            let charge = Charges::from([((id, None), RuleUse { hits: row.objects, bytes: row.bytes })]);
            settle(self.rules, &charge, &mut self.verdict);
        }
    }

    fn add_block(&mut self, block: Block) {
        let (pid, used) = (block.pid.filter(|_| self.has_budgets), RuleUse::of(&block, block.objects, block.bytes));
        let rule = if let Some(repeats) = self.pending.get_mut(&Borrowed(&block)) {
            repeats.occurrences += 1;
            repeats.block.bytes = repeats.block.bytes.saturating_add(block.bytes);
            repeats.block.objects = repeats.block.objects.saturating_add(block.objects);
            repeats.rule
        } else {
            let rule = self.rules.covering(&block);
            self.complain(rule.and_then(|(_, rule)| blinding(rule, &block)));
            if self.pending.len() == MAX_PENDING {
                self.flush();
            }
            let rule = rule.map(|(id, _)| id);
            self.pending.insert(
                Key(block.kind.clone(), telling(&block).cloned().collect()),
                Repeats { block, occurrences: 1, rule },
            );
            rule
        };
        rule.into_iter().for_each(|rule| self.charges.entry((rule, pid)).or_default().add(used));
    }

    fn flush(&mut self) {
        for (_, Repeats { block, occurrences, rule }) in self.pending.drain(..) {
            let excuse = rule.and_then(|id| self.rules.get(id)).map(Rule::excuse);
            self.verdict.findings.add(Finding { occurrences, ..Finding::new(block, excuse) });
        }
    }

    pub fn conclude(mut self) -> Verdict {
        self.flush();
        self.rules
            .iter()
            .filter(|(_, rule)| rule.is_matched_by_harness())
            .for_each(|(id, _)| _ = self.verdict.rule_uses.entry(id).or_default());
        settle(self.rules, &self.charges, &mut self.verdict);
        let failing = || self.verdict.findings.iter().filter(|finding| finding.suppressed_by.is_none());
        if !self.charges.is_empty()
            && failing().next().is_some()
            && failing().all(|finding| finding.kind == INDIRECT_LEAK)
        {
            self.notice("only indirect leaks are left: a live run would excuse those that a suppressed block holds, which a log does not show");
        }
        self.verdict.window = window::total(self.rules, &self.verdict);
        self.verdict
    }
}

/// What the canary would have exposed: the rule got this leak by a frame that every leak has.
fn blinding(rule: &Rule, block: &Block) -> Option<Problem> {
    let matches = |frame: &&crate::finding::Frame| frame.names().iter().any(|name| rule.pattern.matches(name));
    let frame = block.frames().iter().find(matches).filter(|_| block.is_leak())?;
    let why = lint::hides_everything(rule).filter(|_| frame.owner() != Owner::Program || frame.function == "main")?;
    Some(Problem::unchecked(format!("{} {why}", rule.cited()), "remove the rule, or make it narrower"))
}
