//! The `tests` list, and the `defaults` under each of its entries.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde_saphyr::Location;

use super::Resolver;
use super::values::Place;
use crate::suite::format::{SuiteFile, TestEntry, Text};
use crate::suite::spanned::Spanned;
use crate::suite::{PreloadRuntime, Template, Test};
use crate::text;

impl Resolver<'_> {
    pub fn apply_defaults(&self, file: &SuiteFile, base: &mut Test) {
        base.leak_check = file.leak_check.unwrap_or(true);
        if let Some(defaults) = &file.defaults {
            let entry = &defaults.value;
            if entry.name.is_some()
                || entry.command.is_some()
                || entry.depends_on.is_some()
                || entry.tool.is_some()
                || entry.attach.is_some()
            {
                self.complain::<()>(
                    defaults.referenced,
                    "`name`, `command`, `tool`, `attach` and `depends_on` cannot have defaults",
                    "move them into a test",
                );
            }
            self.apply(entry, base);
        }
    }

    /// `tests` holds those of the suite's CTest tree, which stand above its own.
    pub fn add_tests(&self, file: &mut SuiteFile, tests: &mut Vec<Test>) {
        let (mut base, spent_before) = (Test::blank(), self.allowance.spent_on_text());
        self.apply_defaults(file, &mut base);
        let base_bytes = self.allowance.spent_on_text() - spent_before;
        let included: IndexSet<&str> = tests.iter().map(|test| test.name.as_str()).collect();
        let entries = file.tests.as_ref().map_or(&[][..], |tests| &tests.value);
        for pattern in entries
            .iter()
            .chain(&file.defaults)
            .filter_map(|entry| entry.value.pattern.as_ref())
        {
            self.complain::<()>(
                pattern.referenced,
                "`match` has no meaning here",
                "move it to `ctest:`, `overrides:`",
            );
        }
        if entries.is_empty() && file.ctest.is_none() {
            self.complain::<()>(
                file.tests
                    .as_ref()
                    .map_or(Location::UNKNOWN, |tests| tests.referenced),
                "this suite has no tests",
                "add `- name: …` with a `command:` below `tests:`",
            );
        }

        let mut first_lines = HashMap::new();
        for name in entries.iter().filter_map(|entry| entry.value.name.as_ref()) {
            if included.contains(name.value.as_str()) {
                let help = "rename it, or change the tree's test under `overrides`";
                self.complain::<()>(
                    name.referenced,
                    format!("the CTest tree has a test `{}` too", name.value),
                    help,
                );
            }
            if let Some(first) = first_lines.insert(name.value.as_str(), name.referenced.line()) {
                let help = format!("rename one of them; the other is on line {first}");
                self.complain::<()>(
                    name.referenced,
                    format!("duplicate test name `{}`", name.value),
                    help,
                );
            }
        }
        self.check_dependencies(entries, included);
        tests.reserve_exact(entries.len());
        // Each entry is freed as its test is made, so that a large suite is not held twice.
        let entries = file.tests.take().into_iter().flat_map(Spanned::into_value);
        let affordable =
            entries.take_while(|entry| self.spend(entry.referenced, base_bytes).is_some());
        tests.extend(affordable.filter_map(|entry| self.test(&entry, &base)));
    }

    fn test(&self, entry: &Spanned<TestEntry>, base: &Test) -> Option<Test> {
        let mut test = base.clone();
        self.apply(&entry.value, &mut test);
        let Some(name) = entry
            .value
            .name
            .as_ref()
            .filter(|name| !name.value.trim().is_empty())
        else {
            return self.complain(entry.referenced, "this test has no name", "add `name:`");
        };
        (test.command, test.host) = match (&entry.value.command, &entry.value.tool) {
            (Some(command), None) => (self.command(command, Place::Test)?, None),
            (None, Some(tool)) if entry.value.attach.is_none() => self
                .host(&tool.value)
                .map(|(library, host)| (library, Some(host)))?,
            (_, Some(tool)) => {
                let help = "`tool` runs a library without an application; to load one beside a `command`, write `tools: [LIBRARY]`";
                return self.complain(
                    tool.referenced,
                    "`tool` cannot be combined with `command` or `attach`",
                    help,
                );
            }
            (None, None) => {
                return self.complain(
                    name.referenced,
                    format!("the test `{}` has no command", name.value),
                    "add `command: [./program, argument]`, or `tool:`",
                );
            }
        };
        test.attach = entry
            .value
            .attach
            .as_ref()
            .and_then(|attach| self.attach(attach));
        Some(Test {
            name: name.value.clone(),
            ..test
        })
    }

    /// `env` is merged, lists grow, and single values replace.
    pub fn apply(&self, entry: &TestEntry, test: &mut Test) {
        for (name, value) in &entry.env {
            if self
                .spend(
                    value.referenced,
                    size_of::<(String, Template)>() + name.len(),
                )
                .is_none()
            {
                return;
            }
            if name.is_empty() || name.contains(['=', '\0']) {
                self.complain::<()>(
                    value.referenced,
                    format!("`{name}` is not a variable's name"),
                    "write `NAME: value`",
                );
            }
            let text = value
                .value
                .clone()
                .map(|text| Spanned::new(text, value.referenced, value.defined));
            test.env.insert(
                name.clone(),
                text.and_then(|text| self.template(&text, Place::Test)),
            );
        }
        if let Some(cwd) = &entry.cwd {
            test.cwd = self.template(cwd, Place::Test);
        }
        let durations = [
            (&entry.timeout, &mut test.timeout),
            (&entry.shutdown_grace, &mut test.shutdown_grace),
            (&entry.kill_grace, &mut test.kill_grace),
        ];
        for (text, duration) in durations {
            *duration = text
                .as_ref()
                .and_then(|text| self.duration(text))
                .unwrap_or(*duration);
        }
        if let Some(timeout) = entry.timeout.as_ref().filter(|_| test.timeout.is_zero()) {
            self.complain::<()>(
                timeout.referenced,
                "a timeout of 0 would stop the test at once",
                "write how long it may take, such as `60s`",
            );
        }
        if let Some(words) = &entry.expect_exit {
            let help = "write 0 to 255, a signal such as `SIGABRT`, `nonzero` or `any`";
            let invalid = |text: &Text| {
                self.complain(
                    text.referenced,
                    format!("`{}` is not an exit status", text.value),
                    help,
                )
            };
            test.expect_exit = self
                .items(Some(words))
                .iter()
                .filter_map(|text| text.value.parse().ok().or_else(|| invalid(text)))
                .collect();
        }
        if let Some(text) = &entry.preload_runtime {
            test.preload_runtime = match &*text.value.to_lowercase() {
                "true" | "yes" | "on" => PreloadRuntime::Asked,
                "false" | "no" | "off" => PreloadRuntime::Never,
                "auto" => PreloadRuntime::IntoWorkloads,
                _ => self
                    .template(text, Place::Test)
                    .map_or(PreloadRuntime::Never, PreloadRuntime::This),
            };
        }
        let programs = self
            .strings(entry.allow_unchecked.as_ref())
            .into_iter()
            .filter(|name| name != "false");
        test.allow_unchecked
            .extend(programs.map(|name| if name == "true" { "*".into() } else { name }));
        test.expect_output
            .extend(self.patterns(entry.expect_output.as_ref()));
        test.reject_output
            .extend(self.patterns(entry.reject_output.as_ref()));
        test.labels.extend(self.strings(entry.labels.as_ref()));
        test.requires
            .extend(self.requirements(entry.requires.as_ref()));
        test.suppressions
            .extend(self.rule_paths(entry.suppressions.as_ref()));
        test.depends_on
            .extend(self.strings(entry.depends_on.as_ref()));
        test.locks.extend(self.strings(entry.locks.as_ref()));
        test.leak_check = entry.leak_check.unwrap_or(test.leak_check);
        test.tools
            .extend(self.templates(entry.tools.as_ref(), Place::Test));
        test.unwinder = entry.unwinder.unwrap_or(test.unwinder);
        for target in self
            .items(entry.gfx.as_ref())
            .iter()
            .filter(|target| !target.value.starts_with("gfx"))
        {
            self.complain::<()>(
                target.referenced,
                format!("`{}` is not a gfx target", target.value),
                "write such as `gfx90a`, or `gfx94*`",
            );
        }
        test.gpus.targets.extend(self.strings(entry.gfx.as_ref()));
        test.gpus.device_asan = entry.device_asan.unwrap_or(test.gpus.device_asan);
        let implied = usize::from(entry.gfx.is_some() || entry.device_asan == Some(true));
        test.gpus.count = entry.gpus.unwrap_or(test.gpus.count.max(implied));
        test.must_run.extend(self.strings(entry.must_run.as_ref()));
        test.retries = entry.retries.or(test.retries);
        test.helper = entry.helper.unwrap_or(test.helper);
        test.serial = entry.serial.unwrap_or(test.serial);
    }

    /// Only looking upward rules out cycles.
    fn check_dependencies<'a>(
        &self,
        entries: &'a [Spanned<TestEntry>],
        mut above: IndexSet<&'a str>,
    ) {
        for entry in entries.iter().map(|entry| &entry.value) {
            for name in self
                .items(entry.depends_on.as_ref())
                .iter()
                .filter(|name| !above.contains(name.value.as_str()))
            {
                if self.has_given_up.get() {
                    return;
                }
                let message = format!("no test above this one is named `{}`", name.value);
                self.complain::<()>(
                    name.referenced,
                    message,
                    format!(
                        "move that test up, or check the name: {}",
                        text::suggest(&name.value, &Vec::from_iter(&above))
                    ),
                );
            }
            above.extend(entry.name.as_ref().map(|name| name.value.as_str()));
        }
    }
}
