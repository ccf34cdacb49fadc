//! Each test's rules and options. They are read before anything runs, so that a mistake stops the run.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use indexmap::IndexMap;

use crate::error::Result;
use crate::sanitizer::{Sanitizer, UserOptions};
use crate::suite::{Late, Suite, Test, Values};
use crate::suppressions::{self, Catalog, RuleSet};

/// The rules of each test of a suite. Tests that name the same files share one set.
pub struct TestRules {
    /// The options that harness itself was started with.
    pub(super) inherited: UserOptions,
    /// The first is that of a test which adds none.
    sets: Vec<RuleSet>,
    /// For each test, the index of its set.
    set_of_test: Vec<usize>,
}

impl TestRules {
    /// `given` are the rule files from the command line.
    pub fn load(
        suite: &Suite,
        given: &[PathBuf],
        inherited: UserOptions,
        catalog: &mut Catalog,
    ) -> Result<Self> {
        inherited.check()?;
        let mut common = [&suite.suppressions, given].concat();
        for path in &inherited.rule_files {
            // A runtime would look in the test's working directory, but the user more likely meant
            // their own.
            common.push(if path.exists() {
                path.clone()
            } else {
                suite.folder.join(path)
            });
        }

        let mut sets = IndexMap::from([((Vec::new(), false), catalog.load(&common)?)]);
        let mut set_of_test = Vec::new();
        for test in &suite.tests {
            let key = (own_rule_files(test, suite)?, test.attach.is_some());
            let index = match sets.get_index_of(&key) {
                Some(index) => index,
                None => {
                    let (own, is_attach_test) = &key;
                    let mut set = catalog.load(&[common.as_slice(), own].concat())?;
                    // To match a rule, the runtime needs a symbolizer, which disturbs an attacher.
                    set.counts_ubsan_rules = *is_attach_test;
                    sets.insert_full(key, set).0
                }
            };
            set_of_test.push(index);
        }
        Ok(Self {
            inherited,
            sets: sets.into_values().collect(),
            set_of_test,
        })
    }

    /// Holds UBSan's rules back from its runtime, so that harness can apply and count them.
    pub fn count_ubsan_rules(&mut self) {
        for set in &mut self.sets {
            set.counts_ubsan_rules = true;
        }
    }

    pub fn of_test(&self, position: usize) -> &RuleSet {
        &self.sets[self.set_of_test[position]]
    }

    /// Makes the files that the runtimes read. `write` stores a name and a content, and returns the
    /// path by which options can name that file.
    pub fn write_files(&self, write: impl Fn(&str, &str) -> Result<String>) -> Result<RuleFiles> {
        let mut written: HashMap<(Sanitizer, String), String> = HashMap::new();
        let mut of_set = Vec::new();
        for (index, set) in self.sets.iter().enumerate() {
            let mut paths = BTreeMap::new();
            for sanitizer in Sanitizer::ALL {
                let key = (sanitizer, suppressions::generate(set, sanitizer));
                if !written.contains_key(&key) {
                    let suffix = if index == 0 {
                        String::new()
                    } else {
                        format!("-{index}")
                    };
                    let path = write(&format!("{sanitizer}{suffix}.supp"), &key.1)?;
                    written.insert(key.clone(), path);
                }
                paths.insert(sanitizer, written[&key].clone());
            }
            of_set.push(paths);
        }
        Ok(RuleFiles {
            of_set,
            set_of_test: self.set_of_test.clone(),
        })
    }
}

/// The generated rule file of each sanitizer, for each test.
pub struct RuleFiles {
    of_set: Vec<BTreeMap<Sanitizer, String>>,
    set_of_test: Vec<usize>,
}

impl RuleFiles {
    /// The files of a test that adds no rules.
    pub(super) fn common(&self) -> &BTreeMap<Sanitizer, String> {
        &self.of_set[0]
    }

    pub(super) fn of_test(&self, position: usize) -> &BTreeMap<Sanitizer, String> {
        &self.of_set[self.set_of_test[position]]
    }
}

/// The files that a test names, by its `suppressions` or in the options of its `env`.
fn own_rule_files(test: &Test, suite: &Suite) -> Result<Vec<PathBuf>> {
    // Nothing has been built yet, so any variable but one of the environment stays a placeholder.
    let values_so_far = |late: &Late| match late.environment_value() {
        Some(value) => value,
        None => Ok(vec!["${…}".into()]),
    };
    let mut options = UserOptions::default();
    add_options_of(test, suite, &values_so_far, &mut options);
    options.check()?;
    Ok([test.suppressions.clone(), options.rule_files].concat())
}

/// Adds the `*SAN_OPTIONS` of a test's `env`. A value that cannot be worked out is left out here,
/// and breaks the test when its environment is made.
pub(super) fn add_options_of(
    test: &Test,
    suite: &Suite,
    values: Values<'_>,
    options: &mut UserOptions,
) {
    let cwd = match test.cwd.as_ref().map(|cwd| cwd.text(values)) {
        Some(Ok(cwd)) => suite.folder.join(cwd),
        None | Some(Err(_)) => suite.folder.clone(),
    };
    for sanitizer in Sanitizer::ALL {
        match test.env.get(sanitizer.options_variable()) {
            Some(Some(template)) => {
                let list = template.text(values).unwrap_or_default();
                options.add(sanitizer, &list.to_string_lossy(), &cwd);
            }
            // The test removes the variable, and so the options that it would inherit.
            Some(None) => options
                .options
                .retain(|option| option.variable != sanitizer),
            None => {}
        }
    }
}
