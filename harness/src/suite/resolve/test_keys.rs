//! Applies the keys that a test, the `defaults` and an override have in common.

use super::Resolver;
use super::variables::Place;
use crate::suite::format::{TestEntry, Text};
use crate::suite::suite_error::SuiteError;
use crate::suite::{ExpectedExit, ExpectedKind, GpuNeed, PreloadRuntime, Template, Test};

/// What one variable in `env` takes besides its name and its value.
const ENV_ENTRY_BYTES: usize = size_of::<(String, Template)>();

impl Resolver<'_> {
    /// Lays `entry` over `test`: `env` is merged, lists grow, and single values replace.
    pub fn apply(&mut self, entry: &TestEntry, test: &mut Test) {
        self.apply_surroundings(entry, test);
        self.apply_time_limits(entry, test);
        self.apply_expectations(entry, test);
        self.apply_checking(entry, test);
        self.apply_scheduling(entry, test);
        self.apply_gpus(entry, &mut test.gpus);
    }

    /// Applies the keys that say what the command is started with.
    fn apply_surroundings(&mut self, entry: &TestEntry, test: &mut Test) {
        for (name, setting) in &entry.env {
            let location = setting.referenced;
            if !self.can_afford(location, ENV_ENTRY_BYTES + name.len()) {
                return;
            }
            if name.is_empty() || name.contains(['=', '\0']) {
                self.report(location, SuiteError::EnvironmentName(name.clone()));
            }
            let value = match &setting.value {
                Some(text) => self.template(&setting.with_value(text.clone()), Place::Test),
                None => None,
            };
            test.env.insert(name.clone(), value);
        }
        if let Some(cwd) = &entry.cwd {
            test.cwd = self.template(cwd, Place::Test);
        }
        let tools = self.templates(entry.tools.as_ref(), Place::Test);
        test.tools.extend(tools);
    }

    fn apply_time_limits(&mut self, entry: &TestEntry, test: &mut Test) {
        test.timeout = self.duration_or(entry.timeout.as_ref(), test.timeout);
        test.shutdown_grace = self.duration_or(entry.shutdown_grace.as_ref(), test.shutdown_grace);
        test.kill_grace = self.duration_or(entry.kill_grace.as_ref(), test.kill_grace);
        if let Some(timeout) = &entry.timeout
            && test.timeout.is_zero()
        {
            self.report(timeout.referenced, SuiteError::ZeroTimeout);
        }
    }

    /// Applies the keys that say what the command must do.
    fn apply_expectations(&mut self, entry: &TestEntry, test: &mut Test) {
        // This list replaces, or else the default of 0 would always be accepted too.
        if let Some(words) = &entry.expect_exit {
            test.expect_exit = self.each_item(Some(words), Self::expected_exit);
        }
        // So does this one, so that a test can say `[]` to expect no finding.
        if let Some(words) = &entry.expect_finding {
            test.expect_finding = self.each_item(Some(words), Self::expected_kind);
        }
        let expected = self.patterns(entry.expect_output.as_ref());
        test.expect_output.extend(expected);
        let rejected = self.patterns(entry.reject_output.as_ref());
        test.reject_output.extend(rejected);
        test.must_run.extend(self.strings(entry.must_run.as_ref()));
    }

    fn expected_exit(&mut self, text: &Text) -> Option<ExpectedExit> {
        let parsed = text.value.parse().map_err(SuiteError::Exit);
        self.accept(text.referenced, parsed)
    }

    fn expected_kind(&mut self, text: &Text) -> Option<ExpectedKind> {
        let parsed = text.value.parse().map_err(SuiteError::Kind);
        self.accept(text.referenced, parsed)
    }

    /// Applies the keys that say how the sanitizer looks at the test.
    fn apply_checking(&mut self, entry: &TestEntry, test: &mut Test) {
        if let Some(text) = &entry.preload_runtime
            && let Some(choice) = self.preload_runtime(text)
        {
            test.preload_runtime = choice;
        }
        for program in self.strings(entry.allow_unchecked.as_ref()) {
            match program.as_str() {
                "false" => {}
                "true" => test.allow_unchecked.push("*".into()),
                _ => test.allow_unchecked.push(program),
            }
        }
        let libraries = self.templates(entry.instrumented.as_ref(), Place::Test);
        test.instrumented.extend(libraries);
        let rule_paths = self.rule_paths(entry.suppressions.as_ref());
        test.suppressions.extend(rule_paths);
        test.leak_check = entry.leak_check.unwrap_or(test.leak_check);
        test.track_handles = entry.track_handles.unwrap_or(test.track_handles);
        test.unwinder = entry.unwinder.unwrap_or(test.unwinder);
        test.helper = entry.helper.unwrap_or(test.helper);
    }

    fn preload_runtime(&mut self, text: &Text) -> Option<PreloadRuntime> {
        match text.value.to_lowercase().as_str() {
            "true" | "yes" | "on" => Some(PreloadRuntime::Asked),
            "false" | "no" | "off" => Some(PreloadRuntime::Never),
            "auto" => Some(PreloadRuntime::IntoWorkloads),
            _ => self.template(text, Place::Test).map(PreloadRuntime::This),
        }
    }

    /// Applies the keys that say whether and when the test runs.
    fn apply_scheduling(&mut self, entry: &TestEntry, test: &mut Test) {
        test.labels.extend(self.strings(entry.labels.as_ref()));
        let requirements = self.requirements(entry.requires.as_ref());
        test.requires.extend(requirements);
        let dependencies = self.strings(entry.depends_on.as_ref());
        test.depends_on.extend(dependencies);
        test.locks.extend(self.strings(entry.locks.as_ref()));
        test.serial = entry.serial.unwrap_or(test.serial);
        test.retries = entry.retries.or(test.retries);
    }

    fn apply_gpus(&mut self, entry: &TestEntry, gpus: &mut GpuNeed) {
        for target in self.items(entry.gfx.as_ref()) {
            if !target.value.starts_with("gfx") {
                let error = SuiteError::GfxTarget(target.value.clone());
                self.report(target.referenced, error);
            }
            gpus.targets.push(target.into_value());
        }
        gpus.device_asan = entry.device_asan.unwrap_or(gpus.device_asan);
        if let Some(count) = entry.gpus {
            gpus.count = count;
        } else if entry.gfx.is_some() || entry.device_asan == Some(true) {
            gpus.count = gpus.count.max(1);
        }
    }
}
