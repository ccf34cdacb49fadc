//! Judges a saved log as it streams by. Our own matcher applies the rules.

use indexmap::IndexSet;
use indexmap::set::MutableValues;

use super::budgets::Charges;
use super::findings::{self, settle};
use super::{Problem, RuleUse, Verdict, diagnostic, gaps, window, without_repeats};
use crate::evidence::Share;
use crate::finding::{
    Block, ByIdentity, Finding, Frame, INDIRECT_LEAK, Identity, MAX_PER_TEST, Owner,
};
use crate::parse::{DiagnosticKind, Item, RuleRow};
use crate::suppressions::{Rule, RuleId, RuleSet, lint};

/// Most reports in a long log repeat, and are only counted. This many distinct ones are held at a time.
const MAX_PENDING: usize = 1024;
/// A process that stays silent while this many others report has ended, and its budgets can be settled.
const MAX_CHARGES: usize = 16_384;

struct Repeats {
    block: Block,
    occurrences: u64,
    rule: Option<RuleId>,
}

impl AsRef<Block> for Repeats {
    fn as_ref(&self) -> &Block {
        &self.block
    }
}

pub struct SavedLog<'a> {
    rules: &'a RuleSet,
    pending: IndexSet<ByIdentity<Repeats>>,
    charges: Charges,
    older_charges: Charges,
    verdict: Verdict,
    /// Without budgets, nothing needs to be kept per process.
    has_budgets: bool,
    has_overflowed: bool,
}

impl<'a> SavedLog<'a> {
    pub fn new(rules: &'a RuleSet) -> Self {
        let has_budgets = rules.iter().any(|(_, rule)| {
            rule.annotations
                .max_bytes
                .or(rule.annotations.max_objects)
                .is_some()
        });
        Self {
            rules,
            pending: IndexSet::new(),
            charges: Charges::new(),
            older_charges: Charges::new(),
            verdict: Verdict::default(),
            has_budgets,
            has_overflowed: false,
        }
    }

    pub fn add(&mut self, item: Item) {
        match item {
            Item::Block(block) => self.add_block(*block),
            Item::LeakRuleTable(rows) => rows.iter().for_each(|row| self.add_row(row)),
            Item::RaceRuleTable(rows) => {
                findings::count_race_rules(self.rules, &rows, &mut self.verdict)
            }
            Item::Scanning => {}
            Item::Diagnostic(diagnostic)
                if diagnostic.kind == DiagnosticKind::ThreadNotSuspended =>
            {
                self.notice("a thread was not suspended, so some leaks may be false")
            }
            Item::Diagnostic(diagnostic) => self.complain(diagnostic::problem(&diagnostic)),
        }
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
            let charge = Charges::from([(
                (id, None),
                RuleUse {
                    hits: row.objects,
                    bytes: row.bytes,
                },
            )]);
            settle(self.rules, &charge, &mut self.verdict);
        }
    }

    fn add_block(&mut self, block: Block) {
        let (pid, used) = (
            block.pid.filter(|_| self.has_budgets),
            RuleUse::of(&block, Share::of(&block)),
        );
        let rule =
            if let Some((_, ByIdentity(repeats))) = self.pending.get_full_mut2(&Identity(&block)) {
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
                self.pending.insert(ByIdentity(Repeats {
                    block,
                    occurrences: 1,
                    rule,
                }));
                rule
            };
        rule.into_iter()
            .for_each(|rule| self.charge((rule, pid), used));
    }

    fn charge(&mut self, account: (RuleId, Option<u32>), used: RuleUse) {
        if self.charges.len() >= MAX_CHARGES {
            // Reports without a pid are one account to the end.
            let aged = self
                .charges
                .extract_if(.., |(_, pid), _| pid.is_some())
                .collect();
            settle(
                self.rules,
                &std::mem::replace(&mut self.older_charges, aged),
                &mut self.verdict,
            );
        }
        let earlier = || self.older_charges.remove(&account).unwrap_or_default();
        self.charges
            .entry(account)
            .or_insert_with(earlier)
            .add(used);
    }

    fn flush(&mut self) {
        for ByIdentity(Repeats {
            block,
            occurrences,
            rule,
        }) in std::mem::take(&mut self.pending)
        {
            let excuse = rule.and_then(|id| self.rules.get(id)).map(Rule::excuse);
            if !self.verdict.findings.add_within(
                Finding {
                    occurrences,
                    ..Finding::new(block, excuse)
                },
                MAX_PER_TEST,
            ) {
                match rule {
                    Some(_) => self.notice(&format!(
                        "only the first {MAX_PER_TEST} suppressed findings are listed"
                    )),
                    None => self.has_overflowed = true,
                }
            }
        }
    }

    pub fn conclude(mut self) -> Verdict {
        self.flush();
        self.rules
            .iter()
            .filter(|(_, rule)| rule.is_matched_by_harness())
            .for_each(|(id, _)| _ = self.verdict.rule_uses.entry(id).or_default());
        settle(self.rules, &self.older_charges, &mut self.verdict);
        settle(self.rules, &self.charges, &mut self.verdict);
        self.verdict
            .problems
            .extend(self.has_overflowed.then(gaps::too_many_in_test));
        let failing = || {
            self.verdict
                .findings
                .iter()
                .filter(|finding| finding.suppressed_by.is_none())
        };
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
    let matches = |frame: &&Frame| frame.names().iter().any(|name| rule.pattern.matches(name));
    let frame = block
        .frames()
        .iter()
        .find(matches)
        .filter(|_| block.is_leak())?;
    let why = lint::hides_everything(rule)
        .filter(|_| frame.owner() != Owner::Program || frame.function == "main")?;
    Some(Problem::unchecked(
        format!("{} {why}", rule.cited()),
        "remove the rule, or make it narrower",
    ))
}
