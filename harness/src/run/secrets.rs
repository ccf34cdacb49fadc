//! Keeps the inherited environment out of what a run stores, since output folders get published.
//!
//! harness takes text from the environment in two ways: by a suite's `${env.NAME}`, and in the
//! `*SAN_OPTIONS`. What a test prints or writes by itself is its own.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use crate::record::{OsText, RunInfo, TestRecord};
use crate::sanitizer::SYMBOLIZER_OPTION;
use crate::sanitizer::option_list::{self, Item};
use crate::suite::{Late, Requirement, Suite, Template};

/// A shorter value may well be a word of ours, or a part of one, so it is hidden only where it
/// stands apart in a command.
const MIN_BYTES_IN_PROSE: usize = 8;
/// No secret is shorter than this, while many a count is.
const MIN_BYTES_IN_COMMAND: usize = 4;
/// The options that take text and that the report needs: it names those files anyway.
const PUBLIC_TEXT_OPTIONS: [&str; 5] = [
    "suppressions",
    "include",
    "include_if_exists",
    SYMBOLIZER_OPTION,
    "color",
];

/// The texts that are not to be stored, each with what stands for it. The longest comes first.
#[derive(Default)]
pub struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub fn of(suite: &Suite, inherited_options: &BTreeMap<String, OsText>) -> Self {
        let mut secrets = Self::default();
        for name in variables_of(suite) {
            if let Some(value) = std::env::var_os(name) {
                secrets.add_variable(name, &value.to_string_lossy());
            }
        }
        for list in inherited_options.values() {
            secrets.add_options(&list.as_os_str().to_string_lossy());
        }
        secrets.0.sort_by_key(|(secret, _)| Reverse(secret.len()));
        secrets
    }

    fn add_variable(&mut self, name: &str, value: &str) {
        if value.len() < MIN_BYTES_IN_COMMAND {
            return;
        }
        let stand_in = format!("${{env.{name}}}");
        if value.contains('\'') {
            // This is how the value stands in a script for the shell.
            self.0
                .push((value.replace('\'', r"'\''"), stand_in.clone()));
        }
        self.0.push((value.into(), stand_in));
    }

    fn add_options(&mut self, list: &str) {
        for item in option_list::split(list) {
            match item {
                _ if is_public(&item) => {}
                Item::Setting { name, value } => self
                    .0
                    .push((option_list::write(name, value), format!("{name}=…"))),
                Item::Stray(word) => self.0.push((word.into(), "…".into())),
            }
        }
    }

    pub fn hide_in_command(&self, argv: &[OsString]) -> Vec<OsString> {
        let mut words = Vec::new();
        for word in argv {
            let text = word.to_string_lossy();
            let hidden = self.replace(&text, MIN_BYTES_IN_COMMAND);
            // A word without a secret keeps the bytes that are not UTF-8.
            words.push(if hidden == text {
                word.clone()
            } else {
                hidden.into()
            });
        }
        words
    }

    pub fn hide_in_record(&self, record: &mut TestRecord) {
        let TestRecord {
            details, judgement, ..
        } = record;
        let attempts = details.broken_attempts.iter_mut();
        self.hide_in(attempts.map(|attempt| &mut attempt.reason));
        self.hide_in(details.options.values_mut());
        self.hide_in(&mut details.notices);
        self.hide_in(&mut judgement.notices);
        self.hide_in(judgement.verdict.words_mut());
    }

    pub fn hide_in_run(&self, run: &mut RunInfo) {
        self.hide_in(run.options.values_mut());
        self.hide_in(&mut run.notices);
    }

    fn hide_in<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        if self.0.is_empty() {
            return;
        }
        for text in texts {
            *text = self.replace(text, MIN_BYTES_IN_PROSE);
        }
    }

    /// Goes through the text once, so that no stand-in is taken for a secret.
    fn replace(&self, text: &str, min_bytes: usize) -> String {
        let mut hidden = String::new();
        let mut rest = text;
        while let Some(character) = rest.chars().next() {
            let found = self.0.iter().find(|(secret, _)| {
                let Some(after) = rest.strip_prefix(secret.as_str()) else {
                    return false;
                };
                let stands_apart = !hidden.ends_with(char::is_alphanumeric)
                    && !after.starts_with(char::is_alphanumeric);
                secret.len() >= MIN_BYTES_IN_PROSE || (secret.len() >= min_bytes && stands_apart)
            });
            if let Some((secret, stand_in)) = found {
                hidden += stand_in;
                rest = &rest[secret.len()..];
            } else {
                hidden.push(character);
                rest = &rest[character.len_utf8()..];
            }
        }
        hidden
    }
}

/// A list of options without those whose value could be a secret.
pub fn public_options(list: &OsText) -> OsText {
    let text = list.as_os_str().to_string_lossy();
    let items = option_list::split(&text);
    if items.iter().all(is_public) {
        return list.clone();
    }
    let mut kept = Vec::new();
    for item in items.into_iter().filter(is_public) {
        if let Item::Setting { name, value } = item {
            kept.push((name, value));
        }
    }
    OsText::new(option_list::join(kept))
}

fn is_public(item: &Item<'_>) -> bool {
    match *item {
        Item::Setting { name, value } => {
            value.is_empty()
                || value.parse::<i32>().is_ok()
                || option_list::truth(value).is_some()
                || PUBLIC_TEXT_OPTIONS.contains(&name)
        }
        // This is an option's name that lacks its value.
        Item::Stray(word) => word.chars().all(|c| c.is_ascii_lowercase() || c == '_'),
    }
}

/// The names of the environment variables whose values the tests and their builds take.
pub fn variables_of(suite: &Suite) -> BTreeSet<&str> {
    let mut templates: Vec<&Template> = Vec::new();
    let mut requirements: Vec<&Requirement> = Vec::new();
    for test in &suite.tests {
        templates.extend(test.templates());
        requirements.extend(&test.requires);
    }
    for build in suite.builds_behind(templates.clone().into_iter()) {
        templates.extend(build.templates());
        requirements.extend(&build.requires);
    }
    for requirement in requirements {
        match requirement {
            Requirement::Program(template) | Requirement::File(template) => {
                templates.push(template);
            }
            Requirement::Command(command) => templates.extend(command.templates()),
            Requirement::Variable(_) | Requirement::Sanitizer(_) | Requirement::Compiler(_) => {}
        }
    }
    let mut names = BTreeSet::new();
    for late in templates.into_iter().flat_map(Template::late_variables) {
        if let Late::Env { name, .. } = late {
            names.insert(name.as_str());
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("s3cr3t-token", "-Hs3cr3t-tokenx", "-H${env.V}x")]
    #[case("leak", "./leaky --mode=leak", "./leaky --mode=${env.V}")]
    #[case("it's a secret", r"a='it'\''s a secret'", "a='${env.V}'")]
    #[case("env.", "env. é", "${env.V} é")]
    #[case("4", "-j 4", "-j 4")]
    fn a_command_names_the_variable(#[case] value: &str, #[case] word: &str, #[case] shown: &str) {
        let mut secrets = Secrets::default();
        secrets.add_variable("V", value);
        assert_eq!(secrets.hide_in_command(&[word.into()]), [shown]);
    }

    #[test]
    fn a_short_value_does_not_garble_our_own_words() {
        let mut secrets = Secrets::default();
        secrets.add_variable("MODE", "leak");
        let mut texts = ["no leak check ran".to_owned()];
        secrets.hide_in(&mut texts);
        assert_eq!(texts, ["no leak check ran"]);
    }

    #[rstest]
    #[case("a=1 b=true suppressions=x", "a=1 b=true suppressions=x")]
    #[case("a=1:log_path=/home/me:T0KEN:b=no", "a=1:b=no")]
    fn only_options_that_hold_no_free_text_are_stored(#[case] list: &str, #[case] stored: &str) {
        assert_eq!(public_options(&OsText::new(list)), OsText::new(stored));
    }
}
