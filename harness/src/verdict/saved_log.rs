//! Judges a saved log as it streams by. Our own matcher applies the rules.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};
use std::mem;

use indexmap::IndexSet;
use indexmap::set::MutableValues;

use super::budgets::{Account, Charges};
use super::findings::Tally;
use super::{
    BlindCause, Cause, Judgement, LogCause, Proof, Proofs, Review, RuleUse, Standing, diagnostic,
    hints, window,
};
use crate::finding::{
    Block, ByIdentity, CaseLog, Finding, Frame, INDIRECT_LEAK, Identity, MAX_CASES, MAX_PER_TEST,
    Owner, Reporter, Share, TestCase,
};
use crate::leaks::{Basis, Excusal, Installations, LeakOwner, Referee};
use crate::parse::{Diagnostic, Draft, Item, RuleRow, Sink};
use crate::sanitizer::Sanitizer;
use crate::suppressions::{Rule, RuleSet, lint};

/// Most reports in a long log repeat, and are only counted. This many distinct ones are held.
const MAX_PENDING: usize = 1024;
/// The drafts by which repeats are recognized may take this much memory.
const MAX_DRAFT_BYTES: usize = 4 << 20;
/// A process that stays silent while this many others report has ended, so its budgets are settled.
const MAX_CHARGES: usize = 16_384;
/// A log may hold any number of diagnostics, and a report shows only a few.
const MAX_CAUSES_OF_A_KIND: usize = 10;

/// A report with its exact repeats.
struct Repeats {
    block: Block,
    total: Share,
    excusal: Option<Excusal>,
    /// The cases of the repeats that came while another case ran than at first.
    other_cases: BTreeSet<TestCase>,
}

impl Repeats {
    fn may_lack_case_of(&self, repeat: &Block) -> bool {
        repeat.running_case != self.block.running_case && self.other_cases.len() < MAX_CASES
    }
}

impl AsRef<Block> for Repeats {
    fn as_ref(&self) -> &Block {
        &self.block
    }
}

/// What has been read of one log so far.
pub struct SavedLog<'a> {
    rules: &'a RuleSet,
    referee: Referee<'a>,
    installations: &'a Installations,
    pending: IndexSet<ByIdentity<Repeats>>,
    /// The index in `pending` of each draft that has been parsed.
    drafts: HashMap<Draft, usize, foldhash::fast::RandomState>,
    draft_bytes: usize,
    charges: Charges,
    /// The accounts that have not been charged since `charges` last filled up.
    older_charges: Charges,
    tally: Tally,
    cases: CaseLog,
    causes: Vec<Cause>,
    notices: IndexSet<String>,
    /// Without budgets, nothing needs to be kept per process.
    has_budgets: bool,
}

impl Sink for SavedLog<'_> {
    fn add(&mut self, item: Item) {
        match item {
            Item::Block(block) => {
                self.add_block(*block);
            }
            Item::LeakRuleTable(rows) => {
                for row in &rows {
                    self.add_leak_row(row);
                }
            }
            Item::RaceRuleTable(rows) => {
                for row in &rows {
                    self.tally.count_race_rule(self.rules, row);
                }
            }
            Item::Scanning => {}
            Item::Case(mark) => self.cases.add(mark),
            Item::Diagnostic(diagnostic) => self.add_diagnostic(&diagnostic),
        }
    }

    /// Counts a repeat without parsing its frames, unless they are needed to name its case.
    fn add_draft(&mut self, draft: Draft) {
        match self.drafts.get(&draft) {
            Some(&index) if self.pending[index].0.may_lack_case_of(draft.head()) => {
                self.add_block(*draft.into_block());
            }
            Some(&index) => self.count(index, Share::of(draft.head()), draft.head().pid),
            None => {
                // A copy has no spare room, so it is the one that is kept.
                let kept = draft.clone();
                let index = self.add_block(*draft.into_block());
                if self.draft_bytes > MAX_DRAFT_BYTES {
                    self.forget_drafts();
                }
                self.draft_bytes += kept.size();
                self.drafts.insert(kept, index);
            }
        }
    }
}

impl<'a> SavedLog<'a> {
    pub fn new(rules: &'a RuleSet, installations: &'a Installations) -> Self {
        let has_budget = |rule: &Rule| {
            rule.annotations.max_bytes.is_some() || rule.annotations.max_objects.is_some()
        };
        Self {
            rules,
            referee: Referee::new(rules),
            installations,
            pending: IndexSet::new(),
            drafts: HashMap::default(),
            draft_bytes: 0,
            charges: Charges::new(),
            older_charges: Charges::new(),
            tally: Tally::default(),
            cases: CaseLog::default(),
            causes: Vec::new(),
            notices: IndexSet::new(),
            has_budgets: rules.iter().any(|(_, rule)| has_budget(rule)),
        }
    }

    /// Notes a reason for which the log cannot pass, such as that it could not be read to its end.
    pub fn add_cause(&mut self, cause: Cause) {
        let code = cause.info().code;
        let of_its_kind = self.causes.iter().filter(|known| known.info().code == code);
        if of_its_kind.count() < MAX_CAUSES_OF_A_KIND && !self.causes.contains(&cause) {
            self.causes.push(cause);
        }
    }

    fn add_diagnostic(&mut self, diagnostic: &Diagnostic) {
        match diagnostic::cause_of(diagnostic) {
            Some(cause) => self.add_cause(cause),
            None => {
                self.notices
                    .insert("a thread was not suspended, so some leaks may be false".into());
            }
        }
    }

    /// Counts what the runtime suppressed when the log was made. Each table is one process's.
    fn add_leak_row(&mut self, row: &RuleRow) {
        if let Some((rule, _)) = self.rules.leak_rule(&row.pattern) {
            let charge = Charges::from([(Account { rule, pid: None }, RuleUse::of_row(row))]);
            self.tally.settle(self.rules, &charge);
        }
    }

    /// Returns the block's index in `pending`.
    fn add_block(&mut self, block: Block) -> usize {
        let (share, pid) = (Share::of(&block), block.pid);
        let index = match self.pending.get_full_mut2(&Identity(&block)) {
            Some((index, ByIdentity(repeats))) => {
                if repeats.may_lack_case_of(&block) {
                    repeats.other_cases.extend(self.cases.case_of(&block));
                }
                index
            }
            None => self.add_unseen_block(block),
        };
        self.count(index, share, pid);
        index
    }

    /// Counts one occurrence of a pending report, and charges the rule that excuses it.
    fn count(&mut self, index: usize, share: Share, pid: Option<u32>) {
        let ByIdentity(repeats) = self
            .pending
            .get_index_mut2(index)
            .expect("the drafts are forgotten with the pending reports");
        repeats.total = repeats.total.plus(share);
        let Some(excusal) = repeats.excusal else {
            return;
        };
        let used = if repeats.block.is_leak() {
            RuleUse::of_leak(excusal, share)
        } else {
            RuleUse::of_reports(1)
        };
        let account = Account {
            rule: excusal.rule,
            pid: pid.filter(|_| self.has_budgets),
        };
        self.charge(account, used);
    }

    fn excusal_of(&mut self, block: &Block) -> Option<Excusal> {
        if !block.is_leak() {
            let (rule, _) = self.rules.covering(block)?;
            return Some(Excusal {
                rule,
                basis: Basis::Frame,
            });
        }
        // The runtime has applied its own rules for glibc, so what it printed stands.
        let LeakOwner::Rule(excusal) = self.referee.owner_of(block.frames(), self.installations)
        else {
            return None;
        };
        if let Some(cause) = blindness(self.rules.get(excusal.rule)?, excusal.basis, block) {
            self.add_cause(cause);
        }
        Some(excusal)
    }

    fn add_unseen_block(&mut self, block: Block) -> usize {
        let excusal = self.excusal_of(&block);
        if self.pending.len() == MAX_PENDING {
            self.flush();
        }
        let (index, _) = self.pending.insert_full(ByIdentity(Repeats {
            block,
            total: Share::default(),
            excusal,
            other_cases: BTreeSet::new(),
        }));
        index
    }

    fn forget_drafts(&mut self) {
        self.drafts.clear();
        self.draft_bytes = 0;
    }

    fn charge(&mut self, account: Account, used: RuleUse) {
        if self.charges.len() >= MAX_CHARGES {
            // The reports without a pid are one account to the end.
            let aged = self
                .charges
                .extract_if(.., |account, _| account.pid.is_some())
                .collect();
            let ended = mem::replace(&mut self.older_charges, aged);
            self.tally.settle(self.rules, &ended);
        }
        let earlier = || self.older_charges.remove(&account).unwrap_or_default();
        self.charges
            .entry(account)
            .or_insert_with(earlier)
            .add(used);
    }

    /// Turns the pending reports into findings.
    fn flush(&mut self) {
        self.forget_drafts();
        for ByIdentity(repeats) in mem::take(&mut self.pending) {
            let rule = repeats.excusal.map(|excusal| excusal.rule);
            let excuse = rule.and_then(|id| self.rules.get(id)).map(Rule::excuse);
            let first_case = self.cases.case_of(&repeats.block);
            let cases = first_case.into_iter().chain(repeats.other_cases);
            let finding = Finding {
                occurrences: repeats.total.blocks,
                bytes: repeats.total.bytes,
                objects: repeats.total.objects,
                ..Finding::new(repeats.block, excuse).in_cases(cases)
            };
            let fingerprint = finding.fingerprint.clone();
            if self.tally.findings.add_within(finding, MAX_PER_TEST) {
                if let Some(rule) = rule {
                    self.tally.note_excused(rule, fingerprint);
                }
                continue;
            }
            if rule.is_some() {
                self.notices.insert(format!(
                    "only the first {MAX_PER_TEST} suppressed findings are listed"
                ));
            } else {
                self.add_cause(LogCause::TooManyFindingsInTest.into());
            }
        }
    }

    /// Judges the log. The caller has read it to its end, or has added the cause for which not.
    pub fn conclude(mut self) -> Judgement {
        self.flush();
        self.tally.settle(self.rules, &self.older_charges);
        self.tally.settle(self.rules, &self.charges);
        if !self.charges.is_empty() && self.has_only_indirect_leaks_left() {
            self.notices.insert(
                "only indirect leaks are left: a live run would excuse those that a suppressed \
                 block holds, which a log does not show"
                    .into(),
            );
        }

        self.notices
            .extend(hints::of_stripped_modules(self.rules, &self.tally));

        self.notices.extend(self.hint_about_folders());

        let mut proofs = Proofs::owing([Proof::LogReadWhole]);
        if self.causes.is_empty() {
            proofs.set(&Proof::LogReadWhole, Standing::Shown);
        }
        let window = window::total(self.rules, &self.tally.rule_uses);
        let review = Review {
            proofs,
            causes: self.causes,
            notices: self.notices.into_iter().collect(),
            expected_findings: Vec::new(),
        };
        review.conclude(self.tally, window)
    }

    /// TSan matches a module's whole path and prints only its name, so a log cannot show whether
    /// a rule for a folder would have held.
    fn hint_about_folders(&self) -> Option<String> {
        let mut findings = self.tally.findings.iter();
        findings.find(|finding| finding.sanitizer == Reporter::Tsan && !finding.is_suppressed())?;
        let (_, rule) = self.rules.iter().find(|(_, rule)| {
            let path = rule.pattern.as_str().trim_start_matches(['/', '*']);
            rule.rule_type.sanitizer() == Sanitizer::Tsan && path.contains('/')
        })?;
        Some(format!(
            "TSan's logs name a library without its folder, so {} is applied only to source \
             files: if it is meant for a library, name that alone",
            rule.cited()
        ))
    }

    fn has_only_indirect_leaks_left(&self) -> bool {
        let mut failing = self
            .tally
            .findings
            .iter()
            .filter(|finding| !finding.is_suppressed())
            .peekable();
        failing.peek().is_some() && failing.all(|finding| finding.kind == INDIRECT_LEAK)
    }
}

/// What a canary would have exposed: the rule got this leak by a frame that every leak has.
fn blindness(rule: &Rule, basis: Basis, block: &Block) -> Option<Cause> {
    let is_matched = |frame: &&Frame| frame.names().iter().any(|name| rule.pattern.matches(name));
    let frame = block.frames().iter().find(is_matched)?;
    let is_programs_own = frame.owner() == Owner::Program && frame.function != "main";
    if is_programs_own && !rule.pattern.matches_everything() {
        return None;
    }
    let how = match lint::hides_everything(rule) {
        Some(how) => how.to_string(),
        None if basis == Basis::Allocator => {
            format!("hides every leak of a family: it matches the allocator's frame, `{frame}`")
        }
        None => return None,
    };
    Some(
        BlindCause::RuleHidesSavedLog {
            rule: rule.cited(),
            how,
        }
        .into(),
    )
}
