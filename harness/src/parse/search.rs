//! Finds a word in one line.
//!
//! The searches of `str` first prepare their word, which takes longer than a look through a short
//! line. These jump to one byte of the word with `memchr`, and compare there.

/// Splits a line around a word. The word must hold something other than blanks.
pub trait Search {
    /// Gives the same result as `str::split_once`.
    fn around_first(&self, word: &str) -> Option<(&str, &str)>;
    /// Gives the same result as `str::rsplit_once`.
    fn around_last(&self, word: &str) -> Option<(&str, &str)>;
}

impl Search for str {
    #[inline]
    fn around_first(&self, word: &str) -> Option<(&str, &str)> {
        splits(self, word).next()
    }

    #[inline]
    fn around_last(&self, word: &str) -> Option<(&str, &str)> {
        splits(self, word).next_back()
    }
}

/// The text before and after each occurrence of `word`.
#[inline]
fn splits<'a>(text: &'a str, word: &str) -> impl DoubleEndedIterator<Item = (&'a str, &'a str)> {
    // Blanks are too common to jump to, so the anchor is the word's first other byte.
    let blanks = word.len() - word.trim_start_matches(' ').len();
    let anchor = word.as_bytes().get(blanks).copied().unwrap_or_default();
    memchr::memchr_iter(anchor, text.as_bytes()).filter_map(move |anchor_index| {
        let word_start = anchor_index.checked_sub(blanks)?;
        let (before, rest) = text.split_at_checked(word_start)?;
        let after = rest.strip_prefix(word)?;
        Some((before, after))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn it_finds_what_str_finds(text in "[ab é]{0,12}", word in " {0,2}[abé][ab é]?") {
            prop_assert_eq!(text.around_first(&word), text.split_once(&word));
            prop_assert_eq!(text.around_last(&word), text.rsplit_once(&word));
        }
    }
}
