//! The syntax of `*SAN_OPTIONS`, and the options that a user brings.

use std::path::{Path, PathBuf};

use super::Sanitizer;
use crate::sys::files::{self, Limit};
use crate::text;

const SEPARATORS: [char; 6] = [':', ',', ' ', '\t', '\n', '\r'];
const MAX_INCLUDE_DEPTH: usize = 8;
/// A file that includes itself twice would be read 2^depth times.
const MAX_INCLUDES: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UserOption {
    pub variable: Sanitizer,
    pub name: String,
    pub value: String,
}

#[derive(Clone, Debug, Default)]
pub struct UserOptions {
    /// Later ones win.
    pub options: Vec<UserOption>,
    /// Each `suppressions=` is one more rule file.
    pub rule_files: Vec<PathBuf>,
    pub notices: Vec<String>,
}

impl UserOptions {
    /// What harness itself was started with.
    pub fn inherited() -> Self {
        let mut inherited = Self::default();
        for variable in Sanitizer::ALL {
            let list = std::env::var_os(variable.options_variable()).unwrap_or_default();
            inherited.add(variable, &list.to_string_lossy(), Path::new(""));
        }
        inherited
    }

    /// Relative paths in `list` start at `folder`.
    pub fn add(&mut self, variable: Sanitizer, list: &str, folder: &Path) {
        self.add_nested(variable, list, folder, 0, &mut 0);
    }

    fn add_nested(
        &mut self,
        variable: Sanitizer,
        list: &str,
        folder: &Path,
        depth: usize,
        includes: &mut usize,
    ) {
        let source = variable.options_variable();
        for option in split(list) {
            match option {
                Err(word) => self.notices.push(format!(
                    "{source}: dropped `{}`, which is not NAME=VALUE",
                    text::one_line(word, 60)
                )),
                Ok(("suppressions", "")) => {}
                Ok(("suppressions", path)) => self.rule_files.push(folder.join(path)),
                // Read here, so that what the file holds is vetted like the rest.
                Ok((name @ ("include" | "include_if_exists"), path)) => {
                    let file = folder.join(path);
                    if name == "include_if_exists" && !file.exists() {
                        continue;
                    }
                    *includes += 1;
                    let text = if depth < MAX_INCLUDE_DEPTH && *includes <= MAX_INCLUDES {
                        files::read_text(&file, Limit::WRITTEN_BY_HAND)
                            .map_err(|_| "cannot be read")
                    } else {
                        Err("is past the limit on includes")
                    };
                    match text {
                        Ok(text) => self.add_nested(variable, &text, folder, depth + 1, includes),
                        Err(why) => {
                            let notice = format!("{source}: dropped `{name}={path}`, which {why}");
                            if self.notices.last() != Some(&notice) {
                                self.notices.push(notice);
                            }
                        }
                    }
                }
                Ok((name, value)) => self.options.push(UserOption {
                    variable,
                    name: name.into(),
                    value: value.into(),
                }),
            }
        }
    }

    pub fn is_off(&self, name: &str) -> bool {
        self.get(name).and_then(truth) == Some(false)
    }

    /// The last value in any variable: most options are shared by all the runtimes.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values(name).next_back()
    }

    pub fn values<'a>(&'a self, name: &str) -> impl DoubleEndedIterator<Item = &'a str> {
        self.options
            .iter()
            .filter(move |option| option.name == name)
            .map(|option| option.value.as_str())
    }
}

/// Names and values, or the words that a runtime would die of.
fn split(mut list: &str) -> Vec<Result<(&str, &str), &str>> {
    let mut options = Vec::new();
    loop {
        list = list.trim_start_matches(SEPARATORS);
        if list.is_empty() {
            return options;
        }
        let (word, after_word) = list.split_at(list.find(SEPARATORS).unwrap_or(list.len()));
        let option = word
            .split_once('=')
            .and_then(|(name, bare)| match bare.chars().next() {
                Some(quote @ ('"' | '\'')) => list[name.len() + 2..]
                    .split_once(quote)
                    .map(|(value, rest)| (name, value, rest)),
                _ => Some((name, bare, after_word)),
            });
        options.push(option.map(|(name, value, _)| (name, value)).ok_or(word));
        list = option.map_or(after_word, |(.., rest)| rest);
    }
}

pub fn write(name: &str, value: &str) -> String {
    join([(name, value)])
}

/// The syntax has no escapes: a value that needs quotes can hold only one kind of them.
pub fn join<'a>(options: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut list = String::new();
    for (name, value) in options {
        let is_bare =
            !value.is_empty() && !value.contains(SEPARATORS) && !value.starts_with(['"', '\'']);
        let quote = match is_bare {
            true => "",
            false if value.contains('\'') => "\"",
            false => "'",
        };
        list.extend([
            if list.is_empty() { "" } else { ":" },
            name,
            "=",
            quote,
            value,
            quote,
        ]);
    }
    list
}

/// The runtimes' booleans.
pub fn truth(value: &str) -> Option<bool> {
    match value {
        "0" | "no" | "false" => Some(false),
        "1" | "yes" | "true" => Some(true),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lists_split_as_the_runtimes_split_them() {
        let found = split("a=1:b='x: \"y' c=,stray\td=\"open");
        assert_eq!(
            found,
            [
                Ok(("a", "1")),
                Ok(("b", "x: \"y")),
                Ok(("c", "")),
                Err("stray"),
                Err("d=\"open")
            ]
        );
    }

    #[test]
    fn written_values_read_back() {
        for value in ["plain", "", "a b:c", "it's here", "\"quoted\", too"] {
            assert_eq!(split(&write("name", value)), [Ok(("name", value))]);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn written_lists_are_read_back(options in prop::collection::vec(("[a-z_]{1,4}", "[a=:, \té']{0,5}|[a=:, \n\"]{0,5}", "[:, \t\n]{1,2}"), 0..5)) {
            let list: String = options.iter().map(|(name, value, gap)| write(name, value) + gap).collect();
            let expected: Vec<_> = options.iter().map(|(name, value, _)| Ok((name.as_str(), value.as_str()))).collect();
            prop_assert_eq!(split(&list), expected);
        }

        #[test]
        fn nothing_in_a_list_is_lost_silently(list in "[aé=:'\" ]{0,12}") {
            let read: String = split(&list).iter().map(|option| option.map_or_else(Into::into, |(name, value)| [name, value].concat())).collect();
            prop_assert_eq!(read.matches(['a', 'é']).collect::<String>(), list.matches(['a', 'é']).collect::<String>());
        }
    }
}
