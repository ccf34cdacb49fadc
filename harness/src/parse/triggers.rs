//! Finds the places that make a line worth a closer look.
//!
//! Every line that matters outside a report holds a trigger, so the reader can skip to the next.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem::Finder;

/// The vectorized search stops at many false candidates once it has more than 16 words, and is half
/// as fast if a word has fewer than four bytes. That is why losses and pids are searched for apart.
#[rustfmt::skip]
const REPORT_WORDS: &[&str] = &[
    "Sanitizer",
    "irect leak of ",
    "Leak of ",
    "runtime error:",
    "Suppressions used:",
    "ERROR: Can't ",
    "Too many leaks!",
    "ASAN:",
    " by GPU node-",
    " by agent node-",
    "borting with error",
    "Hostcall: no handler",
    // These begin and end the cases of gtest.
    "RUN      ]", "OK ]", "FAILED  ]", "SKIPPED ]",
];

/// These show that a log lacks something. The search goes by a word's first bytes, so they start at
/// rare ones.
#[rustfmt::skip]
const LOSS_WORDS: &[&str] = &[
    "d.so: ", "g shared librar", "bject file", "d object", "TLS block", "l: __", "(required by ",
    "f the test output", "Job's log", "p has been truncated", "[truncated ",
    "=\"base64\"",
];

/// One of the words above, or the end of the pid that a runtime puts before most of its messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trigger {
    pub start: usize,
    pub is_word: bool,
}

/// How many triggers one line holds.
#[derive(Clone, Copy, Default)]
pub struct TriggerCount {
    pub all: usize,
    /// The start of each report has a word.
    pub words: usize,
}

impl TriggerCount {
    pub fn add(&mut self, trigger: Trigger) {
        self.all += 1;
        self.words += usize::from(trigger.is_word);
    }
}

/// The triggers in `text`, in their order.
pub fn find(text: &[u8]) -> Vec<Trigger> {
    static SEARCHES: LazyLock<[AhoCorasick; 2]> =
        LazyLock::new(|| [search_for(REPORT_WORDS), search_for(LOSS_WORDS)]);
    let mut triggers = Vec::new();
    for search in SEARCHES.iter() {
        for word in search.find_iter(text) {
            triggers.push(Trigger {
                start: word.start(),
                is_word: true,
            });
        }
    }
    add_ends_of_pids(text, &mut triggers);
    triggers.sort_by_key(|trigger| trigger.start);
    triggers
}

fn search_for(words: &[&str]) -> AhoCorasick {
    // Only a leftmost search is vectorized.
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .build(words)
        .expect("the trigger words are fixed")
}

/// Adds each digit that `==` follows.
fn add_ends_of_pids(text: &[u8], triggers: &mut Vec<Trigger>) {
    static SIGNS: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("=="));
    let mut searched = 0;
    while let Some(distance) = SIGNS.find(&text[searched..]) {
        let signs = searched + distance;
        if text[..signs].last().is_some_and(u8::is_ascii_digit) {
            triggers.push(Trigger {
                start: signs - 1,
                is_word: false,
            });
        }
        // A ruler is passed in one step.
        searched = signs
            + text[signs..]
                .iter()
                .take_while(|&&byte| byte == b'=')
                .count();
    }
}

/// False if the parser would find nothing in `text`.
pub fn may_hold_report(text: &[u8]) -> bool {
    // A colour code can stand in the middle of a trigger.
    !find(text).is_empty() || text.contains(&crate::text::ESCAPE)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_word_and_every_end_of_a_pid_is_found(text in "([=1a]|==|ASAN:){0,12}") {
            let mut expected = Vec::new();
            for start in 0..text.len() {
                let is_word = text[start..].starts_with("ASAN:");
                if is_word || text[start..].starts_with("1==") {
                    expected.push(Trigger { start, is_word });
                }
            }
            prop_assert_eq!(find(text.as_bytes()), expected);
        }
    }
}
