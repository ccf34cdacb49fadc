//! Finds the broader rule that makes another needless.
//!
//! Every run asks, so not every pair is compared. Each rule has a key, a piece of text that all its
//! matches hold, and only a rule whose key occurs in another's pattern can shadow it.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use indexmap::IndexMap;

use super::Rule;
use super::blinding::Blinding;

/// This bounds the automaton, and how many keys can end at one place.
const MAX_KEY_BYTES: usize = 64;

/// The rules that could shadow others, arranged for searching.
pub struct Shadowing<'a, 'b> {
    rules: &'b [&'a Rule],
    /// The indices of the rules that can shadow, by their key.
    by_key: IndexMap<&'a [u8], Vec<usize>>,
    /// Finds the keys, which it numbers as `by_key` does.
    keys: AhoCorasick,
}

impl<'a, 'b> Shadowing<'a, 'b> {
    pub fn new(rules: &'b [&'a Rule]) -> Self {
        let mut by_key: IndexMap<_, Vec<_>> = IndexMap::new();
        for (index, rule) in rules.iter().enumerate() {
            if can_shadow(rule) {
                by_key.entry(key(rule)).or_default().push(index);
            }
        }
        // This kind of automaton is the quickest to build.
        let keys = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(by_key.keys())
            .expect("the keys are few and short");
        Self {
            rules,
            by_key,
            keys,
        }
    }

    /// The first rule that shadows `narrow`, among the first `rivals` rules.
    pub fn first_over(&self, narrow: &Rule, rivals: usize) -> Option<&'a Rule> {
        if rivals == 0 {
            return None;
        }
        let occurrences = self.keys.find_overlapping_iter(narrow.pattern.as_str());
        let keys: BTreeSet<usize> = occurrences.map(|key| key.pattern().as_usize()).collect();
        let first = keys
            .into_iter()
            .filter_map(|key| self.first_with_key(key, narrow, rivals))
            .min()?;
        Some(self.rules[first])
    }

    fn first_with_key(&self, key: usize, narrow: &Rule, rivals: usize) -> Option<usize> {
        self.by_key[key]
            .iter()
            .copied()
            .take_while(|&index| index < rivals)
            .find(|&index| covers(self.rules[index], narrow))
    }
}

/// The end of the longest piece between stars, since names tend to share their beginnings.
fn key(rule: &Rule) -> &[u8] {
    let pieces = rule.pattern.as_str().trim_start_matches('^').split('*');
    let longest = pieces.max_by_key(|piece| piece.len()).unwrap_or_default();
    &longest.as_bytes()[longest.len().saturating_sub(MAX_KEY_BYTES)..]
}

/// A rule that does not always apply shadows none, and one that hides everything has its own lint.
fn can_shadow(rule: &Rule) -> bool {
    !rule.pattern.as_str().contains('$')
        && rule.annotations.until.is_none()
        && rule.annotations.rocm.is_none()
        && Blinding::of(rule).is_none()
}

/// Whether `broad` is another rule that matches all that `narrow` does.
fn covers(broad: &Rule, narrow: &Rule) -> bool {
    let sees_fewer_frames = broad.annotations.match_owner && !narrow.annotations.match_owner;
    let is_same = broad.pattern == narrow.pattern
        && broad.annotations.match_owner == narrow.annotations.match_owner;
    if broad.rule_type != narrow.rule_type || sees_fewer_frames || is_same {
        return false;
    }
    let narrow_text = narrow.pattern.as_str();
    if broad.pattern.as_str().starts_with('^') && !narrow_text.starts_with('^') {
        return false;
    }
    let without_anchors = narrow_text.trim_start_matches('^').split('$').next();
    broad.pattern.matches(without_anchors.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::suppressions::file;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_search_finds_what_comparing_every_pair_would(
            lines in vec(r"(leak|vptr):\^{0,2}([QZé*^]|Q{70}){1,4}\$?( #: match=owner)?", 1..12),
            rivals in 0..12_usize,
        ) {
            let parsed = file::parse("f", &lines.join("\n")).unwrap();
            let rules = Vec::from_iter(&parsed);
            let shadowing = Shadowing::new(&rules);
            for narrow in &rules {
                let expected = rules
                    .iter()
                    .take(rivals)
                    .find(|broad| can_shadow(broad) && covers(broad, narrow));
                let found = shadowing.first_over(narrow, rivals);
                prop_assert_eq!(found.map(|rule| rule.line), expected.map(|rule| rule.line));
            }
        }
    }
}
