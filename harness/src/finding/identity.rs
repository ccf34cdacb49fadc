//! When a report is an exact repeat of another one in the same test.

use std::hash::{Hash, Hasher};

use indexmap::Equivalent;

use super::origin::objects_named_in;
use super::{Block, Frame, Reporter};

/// Compares all that a rule, a fingerprint or a baseline looks at, so that one verdict holds for
/// every repeat.
#[derive(Clone, Copy)]
pub struct Identity<'a>(pub &'a Block);

impl<'a> Identity<'a> {
    fn frames(self) -> impl Iterator<Item = &'a Frame> {
        let stacked = self.0.stacks.iter().flat_map(|stack| &stack.frames);
        stacked.chain(&self.0.position)
    }

    /// A rule may name the global or the type that a report quotes.
    fn quoted_names(self) -> impl Iterator<Item = &'a str> {
        self.0
            .details
            .iter()
            .filter_map(|line| line.split('\'').nth(1))
    }
}

impl PartialEq for Identity<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.kind == other.0.kind
            && (self.0.reporter != Reporter::Handles || self.0.message == other.0.message)
            && self.frames().eq(other.frames())
            && self.quoted_names().eq(other.quoted_names())
            // Two reports may quote the same variables, and blame different ones of them.
            && (self.0.details == other.0.details
                || objects_named_in(&self.0.details) == objects_named_in(&other.0.details))
    }
}

impl Hash for Identity<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.kind.hash(state);
        for frame in self.frames() {
            (&frame.function, frame.line, frame.offset).hash(state);
        }
        for name in self.quoted_names() {
            name.hash(state);
        }
    }
}

/// An entry of a set that is looked up by the `Identity` of its block, so that no stack is held twice.
#[derive(Clone, Debug)]
pub struct ByIdentity<T>(pub T);

impl<T: AsRef<Block>> Hash for ByIdentity<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Identity(self.0.as_ref()).hash(state);
    }
}

impl<T: AsRef<Block>> PartialEq for ByIdentity<T> {
    fn eq(&self, other: &Self) -> bool {
        Identity(self.0.as_ref()).equivalent(other)
    }
}

impl<T: AsRef<Block>> Eq for ByIdentity<T> {}

impl<T: AsRef<Block>> Equivalent<ByIdentity<T>> for Identity<'_> {
    fn equivalent(&self, entry: &ByIdentity<T>) -> bool {
        *self == Identity(entry.0.as_ref())
    }
}
