//! Finds the broader rule that makes another needless. Every run asks, so not every pair is compared.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use indexmap::IndexMap;

use super::Rule;
use super::lint::hides_everything;

/// Bounds the automaton, and how many keys can end at one place.
const MAX_KEY_BYTES: usize = 64;

pub struct Shadowing<'a, 'b> {
    rules: &'b [&'a Rule],
    /// The positions of the rules that can shadow, by a piece of text that all their matches hold.
    by_key: IndexMap<&'a [u8], Vec<usize>>,
    keys: AhoCorasick,
}

impl<'a, 'b> Shadowing<'a, 'b> {
    pub fn new(rules: &'b [&'a Rule]) -> Self {
        let mut by_key: IndexMap<_, Vec<_>> = IndexMap::new();
        for (at, rule) in rules
            .iter()
            .enumerate()
            .filter(|(_, rule)| can_shadow(rule))
        {
            by_key.entry(key(rule)).or_default().push(at);
        }
        // The kind that is quickest to build.
        let keys = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(by_key.keys());
        Self {
            rules,
            by_key,
            keys: keys.expect("the keys are few and short"),
        }
    }

    /// The first that shadows `narrow`, among the first `rivals` rules.
    pub fn first_over(&self, narrow: &Rule, rivals: usize) -> Option<&'a Rule> {
        if rivals == 0 {
            return None;
        }
        let found = self.keys.find_overlapping_iter(narrow.pattern.as_str());
        let keys: BTreeSet<usize> = found.map(|found| found.pattern().as_usize()).collect();
        let first_with = |key: usize| {
            self.by_key[key]
                .iter()
                .take_while(|&&at| at < rivals)
                .find(|&&at| covers(self.rules[at], narrow))
        };
        keys.into_iter()
            .filter_map(first_with)
            .min()
            .map(|&at| self.rules[at])
    }
}

/// The end of the longest piece between stars, since names tend to share their beginnings.
fn key(rule: &Rule) -> &[u8] {
    let pieces = rule.pattern.as_str().trim_start_matches('^').split('*');
    let longest = pieces
        .max_by_key(|piece| piece.len())
        .unwrap_or_default()
        .as_bytes();
    &longest[longest.len().saturating_sub(MAX_KEY_BYTES)..]
}

/// A rule that does not always apply shadows none, and one that hides everything has a complaint of its own.
fn can_shadow(rule: &Rule) -> bool {
    !rule.pattern.as_str().contains('$')
        && rule.annotations.until.is_none()
        && rule.annotations.rocm.is_none()
        && hides_everything(rule).is_none()
}

/// Whether `broad` matches all that `narrow` does.
fn covers(broad: &Rule, narrow: &Rule) -> bool {
    let (wide, text) = (broad.pattern.as_str(), narrow.pattern.as_str());
    broad.rule_type == narrow.rule_type
        && wide != text
        && (!wide.starts_with('^') || text.starts_with('^'))
        && broad.pattern.matches(
            text.trim_start_matches('^')
                .split('$')
                .next()
                .unwrap_or_default(),
        )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::suppressions::file;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_search_finds_what_comparing_every_pair_would(
            lines in prop::collection::vec(r"(leak|vptr):\^{0,2}([QZé*^]|Q{70}){1,4}\$?", 1..12),
            rivals in 0..12_usize,
        ) {
            let rules = file::parse("f", &lines.join("\n")).unwrap();
            let rules: Vec<_> = rules.iter().collect();
            let shadowing = Shadowing::new(&rules);
            for narrow in &rules {
                let expected = rules.iter().take(rivals).find(|broad| can_shadow(broad) && covers(broad, narrow));
                prop_assert_eq!(shadowing.first_over(narrow, rivals).map(|rule| rule.line), expected.map(|rule| rule.line));
            }
        }
    }
}
