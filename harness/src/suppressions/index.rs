//! Finds the few rules that may match a name, so that a name is not tried against every rule.
//!
//! Each pattern has a key, a piece of text that all its matches hold. One pass over a name finds
//! all the keys in it.

use std::collections::HashMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use indexmap::IndexMap;

use super::Pattern;

/// This bounds the automaton, and how many keys can end at one place.
const MAX_KEY_BYTES: usize = 128;

/// A list of patterns, arranged for searching.
#[derive(Clone, Debug)]
pub struct PatternIndex {
    keys: AhoCorasick,
    /// The positions of the patterns that have each key, in the order in which `keys` numbers them.
    by_key: Vec<Vec<usize>>,
    /// The positions of the patterns, such as `*`, that have no literal text.
    without_key: Vec<usize>,
}

impl PatternIndex {
    pub fn new(patterns: &[&Pattern]) -> Self {
        let mut uses: HashMap<&[u8], usize> = HashMap::new();
        for key in patterns.iter().flat_map(|pattern| possible_keys(pattern)) {
            *uses.entry(key).or_default() += 1;
        }
        let mut by_key: IndexMap<&[u8], Vec<usize>> = IndexMap::new();
        let mut without_key = Vec::new();
        for (position, pattern) in patterns.iter().enumerate() {
            // A piece that many patterns share, such as a namespace, would not tell them apart.
            let rarest =
                possible_keys(pattern).min_by_key(|key| (uses[key], MAX_KEY_BYTES - key.len()));
            match rarest {
                Some(key) => by_key.entry(key).or_default().push(position),
                None => without_key.push(position),
            }
        }
        // This kind of automaton is the quickest to build.
        let keys = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(by_key.keys())
            .expect("the keys are short, and the size of a rule file is limited");
        Self {
            keys,
            by_key: by_key.into_values().collect(),
            without_key,
        }
    }

    /// The positions, in their order, of all the patterns that match `name` and of some others.
    pub fn candidates(&self, name: &str) -> Vec<usize> {
        let occurrences = self.keys.find_overlapping_iter(name);
        let mut keys: Vec<usize> = occurrences.map(|key| key.pattern().as_usize()).collect();
        keys.sort_unstable();
        keys.dedup();
        let mut positions = self.without_key.clone();
        for key in keys {
            positions.extend(&self.by_key[key]);
        }
        positions.sort_unstable();
        positions
    }
}

/// Of a long piece this takes the end, since names tend to share their beginnings.
fn possible_keys(pattern: &Pattern) -> impl Iterator<Item = &[u8]> {
    let pieces = pattern.pieces().into_iter();
    pieces.map(|piece| &piece.as_bytes()[piece.len().saturating_sub(MAX_KEY_BYTES)..])
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_pattern_is_missed_by_a_name_that_it_matches_or_by_its_own_text(
            texts in vec(r"\^?([abé*$^]|a{130}){0,4}", 1..12),
            name in "([abé$^]|a{130}){0,6}",
        ) {
            let patterns: Vec<Pattern> = texts.iter().map(Pattern::new).collect();
            let index = PatternIndex::new(&Vec::from_iter(&patterns));
            let candidates = index.candidates(&name);
            prop_assert!(candidates.is_sorted());
            for (position, pattern) in patterns.iter().enumerate() {
                prop_assert!(candidates.contains(&position) || !pattern.matches(&name));
                prop_assert!(index.candidates(pattern.as_str()).contains(&position));
            }
        }
    }
}
