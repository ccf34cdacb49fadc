//! The syntax of `*SAN_OPTIONS`, read and written as the runtimes have it.

const SEPARATORS: [char; 6] = [':', ',', ' ', '\t', '\n', '\r'];
const QUOTES: [char; 2] = ['"', '\''];

/// One item in a list of options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item<'a> {
    Setting {
        name: &'a str,
        value: &'a str,
    },
    /// A word that a runtime would die of, because it has no `=` or its quote is never closed.
    Stray(&'a str),
}

/// Splits a list into its items.
pub fn split(list: &str) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    let mut rest = list.trim_start_matches(SEPARATORS);
    while !rest.is_empty() {
        let (item, after) = split_first(rest);
        items.push(item);
        rest = after.trim_start_matches(SEPARATORS);
    }
    items
}

/// The item that `list` starts with, and what follows it.
fn split_first(list: &str) -> (Item<'_>, &str) {
    let (word, after_word) = list.split_at(list.find(SEPARATORS).unwrap_or(list.len()));
    let Some((name, value)) = word.split_once('=') else {
        return (Item::Stray(word), after_word);
    };
    let Some(quote) = value.chars().next().filter(|first| QUOTES.contains(first)) else {
        return (Item::Setting { name, value }, after_word);
    };
    // A quoted value runs on past the separators, to its closing quote.
    let after_quote = &list[name.len() + "='".len()..];
    match after_quote.split_once(quote) {
        Some((value, rest)) => (Item::Setting { name, value }, rest),
        None => (Item::Stray(word), after_word),
    }
}

/// Writes one option.
pub fn write(name: &str, value: &str) -> String {
    join([(name, value)])
}

/// Writes names and their values as a list.
pub fn join<'a>(options: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut list = String::new();
    for (name, value) in options {
        if !list.is_empty() {
            list.push(':');
        }
        let quote = quote_for(value);
        list.extend([name, "=", quote, value, quote]);
    }
    list
}

/// The syntax has no escapes, so a value that needs quotes can hold only one kind of them.
fn quote_for(value: &str) -> &'static str {
    if !value.is_empty() && !value.contains(SEPARATORS) && !value.starts_with(QUOTES) {
        ""
    } else if value.contains('\'') {
        "\""
    } else {
        "'"
    }
}

/// What a value means to a runtime that expects a boolean.
pub fn truth(value: &str) -> Option<bool> {
    match value {
        "0" | "no" | "false" => Some(false),
        "1" | "yes" | "true" => Some(true),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn setting<'a>(name: &'a str, value: &'a str) -> Item<'a> {
        Item::Setting { name, value }
    }

    fn letters_of(text: &str) -> String {
        text.matches(char::is_alphabetic).collect()
    }

    #[test]
    fn lists_split_as_the_runtimes_split_them() {
        let expected = [
            setting("a", "1"),
            setting("b", "x: \"y"),
            setting("c", ""),
            Item::Stray("stray"),
            Item::Stray("d=\"open"),
        ];
        assert_eq!(split("a=1:b='x: \"y' c=,stray\td=\"open"), expected);
    }

    #[test]
    fn written_values_read_back() {
        for value in ["plain", "", "a b:c", "it's here", "\"quoted\", too"] {
            assert_eq!(split(&write("name", value)), [setting("name", value)]);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn written_lists_are_read_back(
            options in vec(
                ("[a-z_]{1,4}", "[a=:, \té']{0,5}|[a=:, \n\"]{0,5}", "[:, \t\n]{1,2}"),
                0..5,
            ),
        ) {
            let mut list = String::new();
            let mut expected = Vec::new();
            for (name, value, separator) in &options {
                list += &write(name, value);
                list += separator;
                expected.push(setting(name, value));
            }
            prop_assert_eq!(split(&list), expected);
        }

        #[test]
        fn nothing_in_a_list_is_lost_silently(list in "[aé=:'\" ]{0,12}") {
            let mut read = String::new();
            for item in split(&list) {
                match item {
                    Item::Setting { name, value } => read.extend([name, value]),
                    Item::Stray(word) => read.push_str(word),
                }
            }
            prop_assert_eq!(letters_of(&read), letters_of(&list));
        }
    }
}
