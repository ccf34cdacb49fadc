//! `str`'s searches for a word, without their preparation, which takes longer than a look through one line.

pub trait Search {
    /// As `split_once`.
    fn around_first(&self, word: &str) -> Option<(&str, &str)>;
    /// As `rsplit_once`.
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

#[inline]
fn splits<'a>(text: &'a str, word: &str) -> impl DoubleEndedIterator<Item = (&'a str, &'a str)> {
    let blanks = word.len() - word.trim_start_matches(' ').len();
    let anchor = word.as_bytes().get(blanks).copied().unwrap_or_default();
    memchr::memchr_iter(anchor, text.as_bytes()).filter_map(move |at| {
        let (before, rest) = text.split_at_checked(at.checked_sub(blanks)?)?;
        Some((before, rest.strip_prefix(word)?))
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
