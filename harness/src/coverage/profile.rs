//! Which functions ran.

use std::collections::BTreeMap;

use super::instrumentation;
use super::names::Query;
use crate::error::Mistake;

/// Functions by name, as the profile spells them. Records that differ only in their hash are one function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    executed: BTreeMap<String, bool>,
}

impl Profile {
    /// Reads the instrumentation text format. `file` is for messages.
    pub fn parse(file: &str, text: &str) -> Result<Self, Mistake> {
        let mut profile = Self::default();
        instrumentation::records(file, text)?
            .iter()
            .for_each(|record| profile.add(record.name, record.executed));
        Ok(profile)
    }

    fn add(&mut self, name: &str, executed: bool) {
        *self.executed.entry(name.into()).or_default() |= executed;
    }

    pub fn merge(&mut self, other: &Self) {
        other
            .functions()
            .for_each(|(name, executed)| self.add(name, executed));
    }

    pub fn is_empty(&self) -> bool {
        self.executed.is_empty()
    }

    /// In the order of their names, each with whether it ran.
    pub fn functions(&self) -> impl Iterator<Item = (&str, bool)> {
        self.executed
            .iter()
            .map(|(name, &executed)| (name.as_str(), executed))
    }

    /// Whether any function of that name ran; `None` if there is none. The name may be mangled or not, and may leave
    /// out parameters, outer namespaces and the file scope.
    pub fn has_run(&self, name: &str) -> Option<bool> {
        let query = Query::new(name);
        self.functions()
            .filter(|(name, _)| query.matches(name))
            .map(|(_, executed)| executed)
            .max()
    }
}
