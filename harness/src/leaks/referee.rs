//! Holds the stack of one leak against the rules.

use std::collections::HashMap;

use super::stack::{Party, WithWholeStacks};
use super::{Basis, Excusal, Modules, View, allocator_length};
use crate::finding::{Frame, Owner, SHIM_FILE_NAME};
use crate::suppressions::{Rule, RuleId, RuleSet};

/// A saved log may hold any number of different frames.
const MAX_KNOWN_FRAMES: usize = 4096;

/// The words of the rules that every runtime has built in, for blocks that glibc keeps where no
/// check looks. A runtime that has no names cannot apply them.
const KEPT_BY_GLIBC: [&str; 2] = ["tls_get_addr", "dlerror"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeakOwner {
    /// Nothing excuses it.
    Program,
    Rule(Excusal),
    /// glibc still has the block, so it is no leak.
    Glibc,
}

/// What the rules say of one frame, wherever it lies in a stack.
#[derive(Clone, Copy)]
struct Facts {
    owner: Owner,
    /// The first rule that matches it.
    any_rule: Option<RuleId>,
    /// The first such rule without `match=owner`.
    plain_rule: Option<RuleId>,
}

/// One frame of the stack in question.
struct Step<'a> {
    frame: &'a Frame,
    facts: Facts,
    party: Party,
}

/// Applies one set of leak rules. Most frames recur, so it remembers what it found for each.
pub struct Referee<'a> {
    rules: &'a RuleSet,
    known: HashMap<Frame, Facts>,
    has_window: bool,
}

impl<'a> Referee<'a> {
    pub fn new(rules: &'a RuleSet) -> Self {
        Self {
            rules,
            known: HashMap::new(),
            has_window: true,
        }
    }

    /// A referee to which the `window=shutdown` rules do not exist.
    pub fn without_window(rules: &'a RuleSet) -> Self {
        Self {
            has_window: false,
            ..Self::new(rules)
        }
    }

    /// As in the runtimes, the innermost frame that any rule matches decides.
    pub fn owner_of(&mut self, frames: &[Frame], modules: &impl Modules) -> LeakOwner {
        let steps = self.walk(frames, modules);
        let mut toolchain = steps.iter().take_while(|step| step.party == Party::Nobody);
        if toolchain.any(is_glibc_keeping_a_block) {
            return LeakOwner::Glibc;
        }
        if steps.iter().all(|step| step.facts.any_rule.is_none()) {
            return LeakOwner::Program;
        }

        let up_to_owner = match steps.iter().position(|step| step.party == Party::UnderTest) {
            Some(owner) => owner + 1,
            None => steps.len(),
        };
        let view = View::of(frames, modules);
        let trusted = view.frames().len();
        for (index, step) in steps[..view.possible_callers().len()].iter().enumerate() {
            let rule = if index < up_to_owner.min(trusted) && step.party != Party::Nobody {
                step.facts.any_rule
            } else if index >= trusted && step.facts.owner == Owner::Unknown {
                // The fast unwinder makes such frames up once it has lost its way.
                None
            } else {
                step.facts.plain_rule
            };
            if let Some(rule) = rule {
                let basis = if index < allocator_length(frames) {
                    Basis::Allocator
                } else if self.reaches_past_owner(rule, &steps[..up_to_owner], index) {
                    Basis::BeyondOwner
                } else {
                    Basis::Frame
                };
                return LeakOwner::Rule(Excusal { rule, basis });
            }
        }
        LeakOwner::Program
    }

    /// A handle's stack starts at the caller, and is whole whatever the runtime's unwinder is.
    pub fn owner_of_handle(&mut self, callers: &[Frame], modules: &impl Modules) -> LeakOwner {
        let allocator = Frame {
            module: SHIM_FILE_NAME.into(),
            ..Frame::default()
        };
        let frames = [&[allocator], callers].concat();
        match self.owner_of(&frames, &WithWholeStacks(modules)) {
            LeakOwner::Glibc => LeakOwner::Program,
            owner => owner,
        }
    }

    fn walk<'f>(&mut self, frames: &'f [Frame], modules: &impl Modules) -> Vec<Step<'f>> {
        let allocator_length = allocator_length(frames);
        let mut steps = Vec::new();
        for (index, frame) in frames.iter().enumerate() {
            let facts = self.facts_of(frame);
            let party = if index < allocator_length {
                Party::Nobody
            } else {
                Party::of(frame, facts.owner, modules)
            };
            steps.push(Step {
                frame,
                facts,
                party,
            });
        }
        steps
    }

    fn facts_of(&mut self, frame: &Frame) -> Facts {
        if let Some(&facts) = self.known.get(frame) {
            return facts;
        }
        let mut facts = Facts {
            owner: frame.owner(),
            any_rule: None,
            plain_rule: None,
        };
        let applies = |rule: &Rule| self.has_window || !rule.annotations.window;
        // harness's own frames are not the program's doing, so they match nothing.
        if !frame.is_ours()
            && let Some((id, _)) = self.rules.leak_rule_for(frame, applies)
        {
            let plain = self
                .rules
                .leak_rule_for(frame, |rule| applies(rule) && !rule.annotations.match_owner);
            facts.any_rule = Some(id);
            facts.plain_rule = plain.map(|(id, _)| id);
        }
        if self.known.len() == MAX_KNOWN_FRAMES {
            self.known.clear();
        }
        self.known.insert(frame.clone(), facts);
        facts
    }

    /// True if the rule, which matched at `index`, excuses a leak of the code under test that no
    /// rule would excuse with `match=owner`.
    fn reaches_past_owner(&self, rule: RuleId, up_to_owner: &[Step<'_>], index: usize) -> bool {
        let Some(rule) = self.rules.get(rule) else {
            return false;
        };
        let is_claimed =
            |step: &Step<'_>| step.party != Party::Nobody && step.facts.any_rule.is_some();
        // A window is a stretch of time, so its rules are meant to name callers.
        if rule.annotations.window || up_to_owner.iter().any(is_claimed) {
            return false;
        }
        match up_to_owner.get(index) {
            Some(step) => is_copy_of_template(step) && rule.pattern.matches(&step.frame.module),
            None => true,
        }
    }
}

/// The loader binds every user of a template to one module's copy of it.
fn is_copy_of_template(step: &Step<'_>) -> bool {
    step.facts.owner == Owner::System && !step.frame.is_in_system_module()
}

fn is_glibc_keeping_a_block(step: &Step<'_>) -> bool {
    let function = &step.frame.function;
    KEPT_BY_GLIBC.iter().any(|word| function.contains(word)) && step.frame.is_in_system_module()
}
