//! Records which functions ran.

use std::collections::BTreeMap;

use super::instrumentation;
use super::query::Query;
use crate::error::Mistake;

/// The instrumented functions of some programs, and whether each ran.
///
/// Names are kept as the profile spells them. Records that differ only in their hash count as one
/// function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    executed: BTreeMap<String, bool>,
}

impl Profile {
    /// Reads the instrumentation text format. `file` names the text in a mistake.
    pub fn parse(file: &str, text: &str) -> Result<Self, Mistake> {
        let mut profile = Self::default();
        for record in instrumentation::records(file, text)? {
            profile.add(record.name, record.executed);
        }
        Ok(profile)
    }

    /// Adds the functions of `other`. A function has run if it ran in either profile.
    pub fn merge(&mut self, other: &Self) {
        for (name, executed) in other.functions() {
            self.add(name, executed);
        }
    }

    fn add(&mut self, name: &str, executed: bool) {
        *self.executed.entry(name.into()).or_default() |= executed;
    }

    pub fn is_empty(&self) -> bool {
        self.executed.is_empty()
    }

    pub fn function_count(&self) -> usize {
        self.executed.len()
    }

    /// Each function's name with whether it ran, in the order of the names.
    pub fn functions(&self) -> impl Iterator<Item = (&str, bool)> {
        self.executed
            .iter()
            .map(|(name, &executed)| (name.as_str(), executed))
    }

    /// The names of the functions that ran, in order.
    pub fn ran(&self) -> impl Iterator<Item = &str> {
        self.functions()
            .filter(|&(_, executed)| executed)
            .map(|(name, _)| name)
    }

    /// The names of the functions that never ran, in order.
    pub fn never_ran(&self) -> impl Iterator<Item = &str> {
        self.functions()
            .filter(|&(_, executed)| !executed)
            .map(|(name, _)| name)
    }

    /// Says whether any function of that name ran, or `None` if the profile has no such function.
    ///
    /// The name may be mangled or not. It may leave out the parameters, the outer namespaces and
    /// the file scope.
    pub fn has_run(&self, name: &str) -> Option<bool> {
        let query = Query::new(name);
        let mut answer = None;
        for (function, executed) in self.functions() {
            if !query.matches(function) {
                continue;
            }
            if executed {
                return Some(true);
            }
            answer = Some(false);
        }
        answer
    }
}
