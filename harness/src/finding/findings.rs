//! The findings of a test or of a run, one per fingerprint.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{Finding, Fingerprint, Origin};

/// The most distinct findings that a test keeps. Each further place of one counts as another.
pub const MAX_PER_TEST: usize = 10_000;
/// The most distinct findings that a run keeps, counted in the same way.
pub const MAX_PER_RUN: usize = 25_000;

/// One finding per fingerprint, in the order of first sight.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    held: IndexMap<Fingerprint, Held>,
    /// Suppressed findings are counted apart, so that they cannot crowd out the others.
    distinct_suppressed: usize,
    distinct_others: usize,
}

#[derive(Clone, Debug)]
struct Held {
    finding: Finding,
    /// The index of each origin among the finding's variants.
    variants: HashMap<Origin, usize>,
}

impl Findings {
    pub fn add(&mut self, finding: Finding) {
        let _ = self.add_within(finding, usize::MAX);
    }

    /// Returns false, and drops the finding, if it adds a place and `limit` has been reached.
    ///
    /// Where a rule excuses only some occurrences, the finding consists of the others.
    #[must_use]
    pub fn add_within(&mut self, finding: Finding, limit: usize) -> bool {
        let mut held = self.held.get_mut(&finding.fingerprint);
        match held
            .as_ref()
            .map(|held| (held.finding.is_suppressed(), finding.is_suppressed()))
        {
            Some((false, true)) => return true,
            Some((true, false)) => held = None,
            _ => {}
        }

        let origins: Vec<Origin> = finding
            .variants
            .iter()
            .map(|variant| finding.origin_of(variant))
            .collect();
        let mut new_places = 0;
        for (variant, origin) in finding.variants.iter().zip(&origins) {
            let known = held
                .as_ref()
                .and_then(|held| held.finding.variants.get(*held.variants.get(origin)?));
            new_places += variant.places_beyond(known);
        }
        let distinct = if finding.is_suppressed() {
            &mut self.distinct_suppressed
        } else {
            &mut self.distinct_others
        };
        if new_places > 0 && *distinct >= limit {
            return false;
        }
        *distinct += new_places;

        match held {
            Some(held) => held.absorb(finding, origins),
            None => {
                let variants = origins.into_iter().zip(0..).collect();
                self.held
                    .insert(finding.fingerprint.clone(), Held { finding, variants });
            }
        }
        true
    }

    /// Takes out the findings that `is_wanted` accepts. They still count towards the limit.
    pub fn take_if(&mut self, is_wanted: impl Fn(&Finding) -> bool) -> Vec<Finding> {
        let taken = self.held.extract_if(.., |_, held| is_wanted(&held.finding));
        taken.map(|(_, held)| held.finding).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Finding> {
        self.held.values().map(|held| &held.finding)
    }

    pub fn into_vec(self) -> Vec<Finding> {
        self.held.into_values().map(|held| held.finding).collect()
    }
}

impl Held {
    fn absorb(&mut self, other: Finding, origins: Vec<Origin>) {
        for (variant, origin) in self.finding.absorb(other).into_iter().zip(origins) {
            match self.variants.get(&origin) {
                Some(&index) => self.finding.variants[index].absorb(variant),
                None => {
                    self.variants.insert(origin, self.finding.variants.len());
                    self.finding.variants.push(variant);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::{Block, DIRECT_LEAK, Frame, Reporter, Stack};

    fn leak_in(file: &str, line: u32) -> Finding {
        let frame = Frame {
            function: "tool_init".into(),
            file: file.into(),
            line,
            ..Frame::default()
        };
        let mut block = Block::new(Reporter::Lsan, DIRECT_LEAK, "");
        block.stacks.push(Stack {
            title: String::new(),
            frames: vec![frame],
        });
        Finding::new(block, None)
    }

    #[test]
    fn each_bug_of_a_fingerprint_keeps_its_own_stack() {
        let mut findings = Findings::default();
        for (file, line) in [("a.c", 1), ("b.c", 2), ("a.c", 3), ("b.c", 2)] {
            findings.add(leak_in(file, line));
        }
        let mut finding = findings.into_vec().remove(0);
        let places: Vec<usize> = finding
            .variants
            .iter()
            .map(|variant| variant.locations.len())
            .collect();
        assert_eq!((finding.occurrences, places), (4, vec![2, 1]));

        finding.lead_with(1);
        assert_eq!(finding.frames()[0].file, "b.c");
        assert_eq!(finding.frames_of(&finding.variants[1])[0].file, "a.c");
    }

    #[test]
    fn past_the_limit_only_repeats_are_taken() {
        let mut findings = Findings::default();
        assert!(findings.add_within(leak_in("a.c", 1), 1));
        assert!(findings.add_within(leak_in("a.c", 1), 1));
        assert!(!findings.add_within(leak_in("a.c", 2), 1));
        assert!(!findings.add_within(leak_in("b.c", 1), 1));
    }
}
