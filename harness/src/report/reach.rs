//! Shows that a `match=owner` rule cannot have hidden a leak of the baseline.
//!
//! A vendor's library is on the stack of every callback, so by its frames alone no leak of a tool
//! would ever count as fixed. A report does not say which modules were the code under test. But it
//! has the stacks that the rule excused, and those show which modules the rule reached through.

use std::collections::HashSet;

use super::RuleResult;
use super::excused::Excused;
use crate::finding::{Finding, Frame, Owner};
use crate::suppressions::{Pattern, RuleId};
use crate::text::base_name;

/// The modules whose allocations a rule excused in one run.
pub struct Reach {
    pattern: Pattern,
    modules: HashSet<String>,
}

impl Reach {
    /// Returns `None` unless it is a `match=owner` rule whose findings account for all its bytes.
    pub fn of(id: RuleId, rule: &RuleResult, excused: &Excused<'_>) -> Option<Self> {
        if !rule.match_owner {
            return None;
        }
        let mut reach = Self {
            pattern: Pattern::new(rule.rule.strip_prefix("leak:")?),
            modules: HashSet::new(),
        };
        let mut bytes: u64 = 0;
        for &finding in excused.findings_of(id) {
            // Such a finding's stacks and bytes need not be those that this rule excused.
            if !finding.is_suppressed() || excused.rules_of(finding).len() > 1 {
                return None;
            }
            bytes = bytes.saturating_add(finding.bytes);
            for variant in &finding.variants {
                reach.add(finding.frames_of(variant))?;
            }
        }
        if bytes < rule.bytes? {
            return None;
        }
        Some(reach)
    }

    /// Adds the modules up to the frame that the rule names. Returns `None` if one is not known.
    fn add(&mut self, frames: &[Frame]) -> Option<()> {
        let named = frames.iter().position(|frame| self.names(frame))?;
        for frame in &frames[..=named] {
            if frame.owner() == Owner::Program {
                self.modules.insert(module_of(frame)?.into());
            }
        }
        Some(())
    }

    /// True if the rule excused nothing that was allocated in the module that allocated `leak`.
    pub fn excludes(&self, leak: &Finding) -> bool {
        let mut variants = leak.variants.iter();
        leak.has_all_variants && variants.all(|variant| self.is_beyond(leak.frames_of(variant)))
    }

    fn is_beyond(&self, frames: &[Frame]) -> bool {
        for frame in frames {
            if self.names(frame) {
                return false;
            }
            if frame.owner() == Owner::Program {
                return module_of(frame).is_some_and(|module| !self.modules.contains(module));
            }
        }
        false
    }

    fn names(&self, frame: &Frame) -> bool {
        frame.names().iter().any(|name| self.pattern.matches(name))
    }
}

/// The name of a frame's module, without the folder and the version that an upgrade changes.
fn module_of(frame: &Frame) -> Option<&str> {
    let name = base_name(&frame.module).split(".so").next()?;
    if name.is_empty() { None } else { Some(name) }
}
