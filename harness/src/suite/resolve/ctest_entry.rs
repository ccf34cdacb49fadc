//! Reads `ctest:`, which includes a build tree's tests and overrides their keys.

use super::Resolver;
use super::variables::Place;
use crate::suite::ctest::{self, Disabling, Import};
use crate::suite::format::{SuiteFile, TestEntry};
use crate::suite::spanned::Spanned;
use crate::suite::suite_error::SuiteError;
use crate::suite::{DisabledTests, NamePattern, NotRun, ProgramKind, Test};
use crate::text;

impl Resolver<'_> {
    /// The tests of the suite's tree, if it has one.
    pub fn ctest(&mut self, file: &SuiteFile, marked: DisabledTests) -> Option<Import> {
        let entry = file.ctest.as_ref()?;
        let build_dir = &entry.value.build_dir;
        let folder = self.existing_path(build_dir)?;
        let config = match &entry.value.config {
            Some(config) => Some(self.early_text(config)?.to_string_lossy().into_owned()),
            None => None,
        };
        let mut disabling = Disabling {
            marked,
            overrides: Vec::new(),
        };
        for change in &entry.value.overrides {
            if let Some(is_disabled) = &change.value.disabled
                && let Some(pattern) = self.name_pattern(change)
            {
                disabling.overrides.push((pattern, is_disabled.value));
            }
        }
        let mut apply_defaults = |test: &mut Test| self.apply_defaults(file, test);
        let imported = ctest::import(&folder, config.as_deref(), &disabling, &mut apply_defaults);
        let mut import = self.accept(build_dir.referenced, imported.map_err(SuiteError::Tree))?;

        for change in &entry.value.overrides {
            self.check_override(&change.value, &import.tests);
            self.override_matching_tests(change, &mut import);
        }
        if let Some(cycle) = ctest::find_cycle(&import.tests) {
            self.report(entry.referenced, SuiteError::Cycle(cycle));
        }
        Some(import)
    }

    fn check_override(&mut self, entry: &TestEntry, tests: &[Test]) {
        if let Some(name) = &entry.name {
            self.report(name.referenced, SuiteError::OverrideWithName);
        }
        if let Some(tool) = &entry.tool {
            self.report(tool.referenced, SuiteError::OverrideWithTool);
        }
        let names: Vec<&str> = tests.iter().map(|test| test.name.as_str()).collect();
        for dependency in self.items(entry.depends_on.as_ref()) {
            if !names.contains(&dependency.value.as_str()) {
                let error = SuiteError::DependencyNotInTree {
                    name: dependency.value.clone(),
                    suggestion: text::suggest(&dependency.value, &names),
                };
                self.report(dependency.referenced, error);
            }
        }
    }

    fn override_matching_tests(&mut self, entry: &Spanned<TestEntry>, import: &mut Import) {
        let Some(pattern) = self.name_pattern(entry) else {
            return;
        };
        let mut has_matched = false;
        for test in &mut import.tests {
            if pattern.matches(&test.name) {
                self.override_test(&entry.value, test);
                has_matched = true;
            }
        }
        // This is no mistake, since one suite may serve trees that were configured differently.
        if !has_matched {
            let notice = format!("the override for `{pattern}` matches no test");
            import.notices.push(notice);
            // Its keys are checked all the same.
            self.apply(&entry.value, &mut Test::blank());
        }
    }

    fn name_pattern(&mut self, entry: &Spanned<TestEntry>) -> Option<NamePattern> {
        let Some(pattern) = &entry.value.pattern else {
            return self.refuse(entry.referenced, SuiteError::NoMatch);
        };
        let parsed = pattern.value.parse().map_err(|_| SuiteError::InvalidMatch);
        self.accept(pattern.referenced, parsed)
    }

    /// Applies an override's keys, and drops whatever of the tree's settings they contradict.
    fn override_test(&mut self, entry: &TestEntry, test: &mut Test) {
        self.apply(entry, test);
        if let Some(words) = &entry.command
            && let Some(command) = self.command(words, Place::Test)
        {
            test.command = command;
            if test.not_run == Some(NotRun::Unbuilt) {
                test.not_run = None;
            }
        }
        if let Some(attach) = &entry.attach {
            test.attach = self.attach(attach);
        }
        if let Some(count) = entry.gpus
            && count < test.gpus.groups.iter().flatten().count()
        {
            test.gpus.groups.clear();
        }
        let Some(terms) = &mut test.ctest else {
            return;
        };
        if entry.timeout.is_some() {
            terms.timeout_after_match = None;
        }
        if entry.expect_exit.is_some() {
            terms.will_fail = false;
            terms.ignores_status = false;
        }
        // Such a test no longer passes as a helper just because its program is a script.
        if entry.command.is_some() || entry.attach.is_some() || entry.helper == Some(false) {
            terms.program = ProgramKind::Native;
        }
    }
}
