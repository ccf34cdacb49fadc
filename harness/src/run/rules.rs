//! Each test's rules and options. They are read before anything runs, so that a mistake stops the run.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use indexmap::IndexMap;

use crate::error::{FileContext, Result};
use crate::launch::Scratch;
use crate::record::OutDir;
use crate::sanitizer::{Sanitizer, UserOptions};
use crate::suite::{Late, Suite, Test, Values};
use crate::suppressions::{self, Catalog, RuleSet};

pub struct TestRules {
    pub inherited: UserOptions,
    /// The first is that of a test which adds none.
    sets: Vec<RuleSet>,
    set_of_test: Vec<usize>,
}

/// For each rule set, the generated file of each sanitizer.
pub struct GeneratedFiles(Vec<BTreeMap<Sanitizer, String>>);

impl TestRules {
    pub fn load(suite: &Suite, given: &[PathBuf], catalog: &mut Catalog) -> Result<Self> {
        let inherited = UserOptions::inherited();
        // A runtime would look in the test's working directory; the user more likely meant their own.
        let located = inherited.rule_files.iter().map(|path| {
            Some(suite.folder.join(path))
                .filter(|_| !path.exists())
                .unwrap_or_else(|| path.clone())
        });
        let common: Vec<PathBuf> = suite
            .suppressions
            .iter()
            .chain(given)
            .cloned()
            .chain(located)
            .collect();
        let mut sets = IndexMap::from([(Vec::new(), catalog.load(&common)?)]);
        let mut set_of_test = Vec::new();
        for test in &suite.tests {
            let so_far = |late: &Late| {
                late.environment_value()
                    .unwrap_or_else(|| Ok(vec!["${…}".into()]))
            };
            let mut options = UserOptions::default();
            add_options_of(test, suite, &so_far, &mut options);
            let own = [test.suppressions.clone(), options.rule_files].concat();
            if !sets.contains_key(&own) {
                sets.insert(own.clone(), catalog.load(&[&common[..], &own].concat())?);
            }
            set_of_test.push(sets.get_index_of(&own).unwrap_or_default());
        }
        Ok(Self {
            inherited,
            sets: sets.into_values().collect(),
            set_of_test,
        })
    }

    pub fn count_ubsan_rules(&mut self, wanted: bool) {
        self.sets
            .iter_mut()
            .for_each(|set| set.counts_ubsan_rules = wanted);
    }

    pub fn of_test(&self, position: usize) -> &RuleSet {
        &self.sets[self.set_of_test[position]]
    }

    pub fn generate(&self, out: &OutDir, scratch: &Scratch) -> Result<GeneratedFiles> {
        let folder = scratch
            .for_options(out.path())
            .cannot("link to", out.path())?;
        let mut written: HashMap<(Sanitizer, String), String> = HashMap::new();
        let mut write =
            |number: usize, rules: &RuleSet, sanitizer: Sanitizer| -> Result<(Sanitizer, String)> {
                let key = (sanitizer, suppressions::generate(rules, sanitizer));
                if !written.contains_key(&key) {
                    let name = if number == 0 {
                        format!("{sanitizer}.supp")
                    } else {
                        format!("{sanitizer}-{number}.supp")
                    };
                    let path = out
                        .new_rule_file(&name, &key.1)
                        .cannot("write the rules into", out.path())?;
                    written.insert(key.clone(), format!("{folder}/{path}"));
                }
                Ok((sanitizer, written[&key].clone()))
            };
        let files = self.sets.iter().enumerate().map(|(number, rules)| {
            Sanitizer::ALL
                .into_iter()
                .map(|sanitizer| write(number, rules, sanitizer))
                .collect()
        });
        files.collect::<Result<_>>().map(GeneratedFiles)
    }
}

impl GeneratedFiles {
    pub fn common(&self) -> &BTreeMap<Sanitizer, String> {
        &self.0[0]
    }

    pub fn of_test(&self, rules: &TestRules, position: usize) -> &BTreeMap<Sanitizer, String> {
        &self.0[rules.set_of_test[position]]
    }
}

/// A value that cannot be worked out is left out here, and breaks the test when its environment is made.
pub fn add_options_of(test: &Test, suite: &Suite, values: Values<'_>, options: &mut UserOptions) {
    let cwd = test
        .cwd
        .as_ref()
        .and_then(|cwd| cwd.text(values).ok())
        .map_or_else(|| suite.folder.clone(), |cwd| suite.folder.join(cwd));
    for variable in Sanitizer::ALL {
        match test.env.get(variable.options_variable()) {
            Some(Some(list)) => options.add(
                variable,
                &list.text(values).unwrap_or_default().to_string_lossy(),
                &cwd,
            ),
            Some(None) => options.options.retain(|option| option.variable != variable),
            None => {}
        }
    }
}
