//! The options that a user brings in `*SAN_OPTIONS`, and in the files that those include.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Sanitizer;
use super::option_list::{self, Item};
use crate::error::{Error, Mistake, NotUtf8, Result};
use crate::sys::files::{self, Limit};
use crate::text;

const MAX_INCLUDE_DEPTH: usize = 8;
/// Without this limit, a file that includes itself twice would be read 2^depth times.
const MAX_INCLUDES: usize = 256;

/// One option, and the sanitizer in whose variable it was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UserOption {
    pub variable: Sanitizer,
    pub name: String,
    pub value: String,
}

/// All that a user has put into the four variables.
#[derive(Clone, Debug, Default)]
pub struct UserOptions {
    /// The options in their order, in which later ones win.
    pub options: Vec<UserOption>,
    /// Each `suppressions=` is one more rule file.
    pub rule_files: Vec<PathBuf>,
    /// What was dropped, and why.
    pub notices: Vec<String>,
    /// What is wrong in the included files. [`Self::check`] turns these into an error.
    pub mistakes: Vec<Mistake>,
}

impl UserOptions {
    /// The options that harness itself was started with.
    pub fn inherited() -> Self {
        Self::of_variables(|name| std::env::var_os(name))
    }

    /// The options in the four variables, whose values `value_of` gives.
    pub fn of_variables(value_of: impl Fn(&str) -> Option<OsString>) -> Self {
        let mut inherited = Self::default();
        for variable in Sanitizer::ALL {
            let list = value_of(variable.options_variable()).unwrap_or_default();
            inherited.add(variable, &list.to_string_lossy(), Path::new(""));
        }
        inherited
    }

    /// Adds the options in `list`, whose relative paths start at `folder`.
    pub fn add(&mut self, variable: Sanitizer, list: &str, folder: &Path) {
        let mut reader = ListReader {
            user: self,
            variable,
            folder,
            includes: 0,
        };
        reader.read(list, 0);
    }

    /// Fails if an included file has a mistake.
    pub fn check(&self) -> Result<()> {
        if self.mistakes.is_empty() {
            Ok(())
        } else {
            Err(Error::Mistakes(self.mistakes.clone()))
        }
    }

    /// Whether the user has set the option to false.
    pub fn is_off(&self, name: &str) -> bool {
        self.get(name).and_then(option_list::truth) == Some(false)
    }

    /// The last value in any variable, since most options are shared by all the runtimes.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values(name).next_back()
    }

    /// Every value that the option was given, in any variable.
    pub fn values<'a>(&'a self, name: &str) -> impl DoubleEndedIterator<Item = &'a str> {
        self.options
            .iter()
            .filter(move |option| option.name == name)
            .map(|option| option.value.as_str())
    }
}

/// Why the options of an included file are left out.
#[derive(Debug, thiserror::Error)]
enum IncludeError {
    #[error("is past the limit on includes")]
    PastLimit,
    #[error("cannot be read")]
    Unreadable,
    #[error("has a mistake: {0}")]
    Mistake(Box<Mistake>),
}

/// Reads one variable's list, and the files that it includes.
struct ListReader<'a> {
    user: &'a mut UserOptions,
    variable: Sanitizer,
    folder: &'a Path,
    /// How many files the variable has asked for so far.
    includes: usize,
}

impl ListReader<'_> {
    /// `depth` counts the includes that led to `list`.
    fn read(&mut self, list: &str, depth: usize) {
        for item in option_list::split(list) {
            match item {
                Item::Setting { name, value } => self.add_setting(name, value, depth),
                Item::Stray(word) => self.user.notices.push(format!(
                    "{}: dropped `{}`, which is not NAME=VALUE",
                    self.variable.options_variable(),
                    text::one_line(word, 60)
                )),
            }
        }
    }

    fn add_setting(&mut self, name: &str, value: &str, depth: usize) {
        match name {
            "suppressions" if value.is_empty() => {}
            "suppressions" => self.user.rule_files.push(self.folder.join(value)),
            "include_if_exists" if !self.folder.join(value).exists() => {}
            // The file is read here, not by the runtime, so that its options are vetted too.
            "include" | "include_if_exists" => match self.read_included(value, depth) {
                Ok(list) => self.read(&list, depth + 1),
                Err(error) => self.drop_include(name, value, error),
            },
            _ => self.user.options.push(UserOption {
                variable: self.variable,
                name: name.into(),
                value: value.into(),
            }),
        }
    }

    fn read_included(&mut self, path: &str, depth: usize) -> Result<String, IncludeError> {
        self.includes += 1;
        if depth >= MAX_INCLUDE_DEPTH || self.includes > MAX_INCLUDES {
            return Err(IncludeError::PastLimit);
        }
        let file = self.folder.join(path);
        let list = files::read_text(&file, Limit::WRITTEN_BY_HAND)
            .map_err(|_| IncludeError::Unreadable)?;
        // An option file has no comments, so every byte in it counts.
        for (number, line) in (1..).zip(list.lines()) {
            if text::is_garbled(line) {
                let mistake = Mistake::of(&files::shown(&file), number, line, &NotUtf8);
                return Err(IncludeError::Mistake(Box::new(mistake)));
            }
        }
        Ok(list)
    }

    /// A mistake gets a notice too, since a file that appears during a run is too late to stop it.
    fn drop_include(&mut self, name: &str, path: &str, error: IncludeError) {
        let variable = self.variable.options_variable();
        let notice = format!("{variable}: dropped `{name}={path}`, which {error}");
        if self.user.notices.last() != Some(&notice) {
            self.user.notices.push(notice);
        }
        if let IncludeError::Mistake(mistake) = error
            && !self.user.mistakes.contains(&mistake)
        {
            self.user.mistakes.push(*mistake);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn including(content: &[u8]) -> UserOptions {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("more.opts"), content).unwrap();
        let mut user = UserOptions::default();
        user.add(Sanitizer::Asan, "a=1:include=more.opts", folder.path());
        user
    }

    #[test]
    fn an_included_file_adds_its_options() {
        let user = including("\u{feff}a=2\r\nb=café\r\n".as_bytes());
        assert_eq!(user.get("a"), Some("2"));
        assert_eq!(user.get("b"), Some("café"));
        assert!(user.check().is_ok());
    }

    #[test]
    fn a_byte_that_is_not_utf8_in_an_included_file_is_a_mistake_on_its_line() {
        let user = including(b"a=2\nb=caf\xe9\n");
        let error = user.check().unwrap_err().to_string();
        assert!(error.contains("more.opts:2: this line holds a byte that is not UTF-8"));
        assert!(user.notices[0].contains("save the file as UTF-8"));
        assert_eq!(user.get("b"), None);
    }
}
