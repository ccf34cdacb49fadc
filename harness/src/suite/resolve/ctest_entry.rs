//! `ctest:`, which includes a build tree's tests and overrides their keys.

use super::Resolver;
use super::values::Place;
use crate::suite::ctest::{self, Import};
use crate::suite::format::{CTestEntry, SuiteFile, TestEntry, Text};
use crate::suite::spanned::Spanned;
use crate::suite::{NamePattern, NotRun, ProgramKind, Test};
use crate::text;

impl Resolver<'_> {
    pub fn ctest(&self, file: &SuiteFile, entry: &Spanned<CTestEntry>) -> Option<Import> {
        let CTestEntry {
            build_dir,
            config,
            overrides,
        } = &entry.value;
        let folder = self.existing_path(build_dir)?;
        let config = match config {
            Some(config) => Some(self.early_text(config)?.to_string_lossy().into_owned()),
            None => None,
        };
        let mut import = match ctest::import(&folder, config.as_deref(), &|test| {
            self.apply_defaults(file, test)
        }) {
            Ok(import) => import,
            Err(error) => {
                return self.complain(
                    build_dir.referenced,
                    "this tree cannot be used",
                    error.to_string(),
                );
            }
        };
        for entry in overrides {
            self.check_override(&entry.value, &import.tests);
            let Some(pattern) = self.name_pattern(entry) else {
                continue;
            };
            let mut matching = import
                .tests
                .iter_mut()
                .filter(|test| pattern.matches(&test.name))
                .peekable();
            // Not a mistake: one suite may serve trees that were configured differently.
            if matching.peek().is_none() {
                import
                    .notices
                    .push(format!("the override for `{pattern}` matches no test"));
                self.apply(&entry.value, &mut Test::blank());
            }
            matching.for_each(|test| self.apply_override(&entry.value, test));
        }
        if let Some(cycle) = ctest::find_cycle(&import.tests) {
            self.complain::<()>(
                entry.referenced,
                cycle,
                "remove a `depends_on` from the overrides",
            );
        }
        Some(import)
    }

    fn name_pattern(&self, entry: &Spanned<TestEntry>) -> Option<NamePattern> {
        let help = "`match` is a regular expression for the names of the tests to change";
        let Some(pattern) = &entry.value.pattern else {
            return self.complain(entry.referenced, "this override has no `match`", help);
        };
        pattern
            .value
            .parse()
            .ok()
            .or_else(|| self.complain(pattern.referenced, "invalid regular expression", help))
    }

    fn check_override(&self, entry: &TestEntry, tests: &[Test]) {
        if let Some(name) = &entry.name {
            self.complain::<()>(
                name.referenced,
                "an override cannot rename a test",
                "choose tests with `match`",
            );
        }
        if let Some(tool) = &entry.tool {
            self.complain::<()>(
                tool.referenced,
                "an override cannot have `tool`",
                "add a test under `tests`",
            );
        }
        let names: Vec<&str> = tests.iter().map(|test| test.name.as_str()).collect();
        let is_unknown = |name: &&Text| !names.contains(&name.value.as_str());
        for name in self
            .items(entry.depends_on.as_ref())
            .iter()
            .filter(is_unknown)
        {
            let message = format!("the tree has no test named `{}`", name.value);
            self.complain::<()>(name.referenced, message, text::suggest(&name.value, &names));
        }
    }

    fn apply_override(&self, entry: &TestEntry, test: &mut Test) {
        self.apply(entry, test);
        if let Some(command) = entry
            .command
            .as_ref()
            .and_then(|words| self.command(words, Place::Test))
        {
            test.command = command;
            test.not_run.take_if(|not_run| *not_run == NotRun::Unbuilt);
        }
        if let Some(attach) = &entry.attach {
            test.attach = self.attach(attach);
        }
        if entry
            .gpus
            .is_some_and(|count| count < test.gpus.groups.iter().flatten().count())
        {
            test.gpus.groups.clear();
        }
        let Some(terms) = &mut test.ctest else { return };
        if entry.expect_exit.is_some() {
            (terms.will_fail, terms.ignores_status) = (false, false);
        }
        if entry.command.is_some() || entry.attach.is_some() || entry.helper == Some(false) {
            terms.program = ProgramKind::Native;
        }
    }
}
