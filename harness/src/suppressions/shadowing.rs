//! Finds the broader rule that makes another needless.
//!
//! Every run asks, so not every pair is compared. Only a rule that may match another's pattern can
//! shadow it, and an index finds those.

use super::Rule;
use super::blinding::Blinding;
use super::index::PatternIndex;

/// The rules that could shadow others, arranged for searching.
pub struct Shadowing<'a, 'b> {
    rules: &'b [&'a Rule],
    /// The indices of the rules that can shadow, in the order in which `index` has their patterns.
    able: Vec<usize>,
    index: PatternIndex,
}

impl<'a, 'b> Shadowing<'a, 'b> {
    pub fn new(rules: &'b [&'a Rule]) -> Self {
        let able: Vec<usize> = (0..rules.len())
            .filter(|&at| can_shadow(rules[at]))
            .collect();
        let patterns: Vec<_> = able.iter().map(|&at| &rules[at].pattern).collect();
        Self {
            rules,
            able,
            index: PatternIndex::new(&patterns),
        }
    }

    /// The first rule that shadows `narrow`, among the first `rivals` rules.
    pub fn first_over(&self, narrow: &Rule, rivals: usize) -> Option<&'a Rule> {
        if rivals == 0 {
            return None;
        }
        let candidates = self.index.candidates(narrow.pattern.as_str());
        let indices = candidates.into_iter().map(|position| self.able[position]);
        indices
            .take_while(|&index| index < rivals)
            .map(|index| self.rules[index])
            .find(|broad| covers(broad, narrow))
    }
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
