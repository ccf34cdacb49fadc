//! Narrows a request to one test, and writes a request as the command line that makes it.
//!
//! Each struct is taken apart without `..`, so a new field does not compile until it has its flag.

use std::ffi::{OsStr, OsString};

use clap::ValueEnum;

use super::out_dir::{self, folder_name};
use super::{CommandSource, LiveOptions, OsText, RunRequest, Source, StandardInput, SuiteSource};
use crate::id::TestId;
use crate::suite::{DisabledTests, Selection};
use crate::text;
use crate::tool::TOOL_LIST;

impl RunRequest {
    /// The same request for one test. It gets a folder of its own, so that it clears nothing.
    pub fn for_one_test(&self, position: usize, id: &TestId) -> Self {
        let source = match &self.source {
            Source::Suite {
                suite,
                disabled_tests,
                ..
            } => Source::Suite {
                suite: suite.clone(),
                disabled_tests: *disabled_tests,
                selection: Selection::of_one(&id.name),
                shard: None,
                balance: None,
            },
            Source::Command(command) => Source::Command(command.clone()),
            Source::Logs(logs) => Source::Logs(logs.get(position).cloned().into_iter().collect()),
        };
        let out = self
            .out
            .as_path()
            .join(out_dir::AGAIN)
            .join(folder_name(position, &id.name));
        Self {
            program: self.program.clone(),
            folder: self.folder.clone(),
            source,
            sanitizers: self.sanitizers.clone(),
            rules: self.rules.clone(),
            rocm_version: self.rocm_version.clone(),
            baseline: self.baseline.clone(),
            samples: self.samples.clone(),
            findings_only: self.findings_only,
            out: OsText::new(out),
            live: self.live.clone(),
        }
    }

    /// One printable line for a shell whose working directory is the request's `folder`.
    pub fn shell_line(&self) -> String {
        let mut words = Vec::new();
        for (name, value) in &self.live.inherited_options {
            words.push(joined(name, value));
        }
        if let Some(tools) = &self.live.inherited_tools {
            words.push(joined(TOOL_LIST, tools));
        }
        if !words.is_empty() {
            words.insert(0, "env".into());
        }
        words.extend(self.arguments());
        let mut line = text::shell_line(words);
        if let StandardInput::File {
            path: Some(path), ..
        } = self.standard_input()
        {
            line += &format!(" < {}", text::shell_line([path]));
        }
        line
    }

    /// The program and its arguments.
    pub fn arguments(&self) -> Vec<OsString> {
        let Self {
            program,
            folder: _,
            source,
            sanitizers,
            rules,
            rocm_version,
            baseline,
            samples,
            findings_only,
            out,
            live,
        } = self;
        let mut line = CommandLine(vec![program.into()]);
        line.word(match source {
            Source::Suite { .. } => "run",
            Source::Command(_) => "exec",
            Source::Logs(_) => "triage",
        });
        line.values("--sanitizer", sanitizers.as_ref().map(ToString::to_string));
        line.values("--suppressions", rules);
        line.values(
            "--rocm-version",
            rocm_version.as_ref().map(ToString::to_string),
        );
        line.values("--baseline", baseline);
        line.values("--samples", samples);
        line.switch("--findings-only", *findings_only);
        line.live_options(live);
        line.value("--out", out);
        line.source(source);
        line.0
    }
}

struct CommandLine(Vec<OsString>);

impl CommandLine {
    fn word(&mut self, word: impl AsRef<OsStr>) {
        self.0.push(word.as_ref().into());
    }

    fn switch(&mut self, flag: &str, is_on: bool) {
        if is_on {
            self.word(flag);
        }
    }

    fn value(&mut self, flag: &str, value: impl AsRef<OsStr>) {
        if looks_like_flag(value.as_ref()) {
            self.word(joined(flag, value));
        } else {
            self.word(flag);
            self.word(value);
        }
    }

    /// Repeats `flag` for each value of a list, or writes it once if an option has a value.
    fn values(&mut self, flag: &str, values: impl IntoIterator<Item = impl AsRef<OsStr>>) {
        for value in values {
            self.value(flag, value);
        }
    }

    fn operands(&mut self, operands: &[OsText]) {
        let needs_separator = operands
            .iter()
            .any(|operand| looks_like_flag(operand.as_os_str()));
        self.switch("--", needs_separator);
        for operand in operands {
            self.word(operand);
        }
    }

    fn live_options(&mut self, options: &LiveOptions) {
        let LiveOptions {
            no_leak_check,
            count_ubsan_rules,
            require_gpu,
            track_handles,
            fail_on_skip,
            coverage,
            timeout_multiplier,
            unwinder,
            cc,
            cxx,
            runtime_linkage,
            cache_dir,
            jobs,
            retries,
            inherited_options: _,
            inherited_tools: _,
        } = options;
        self.switch("--no-leak-check", *no_leak_check);
        self.switch("--count-ubsan-rules", *count_ubsan_rules);
        self.switch("--require-gpu", *require_gpu);
        self.switch("--track-handles", *track_handles);
        self.switch("--fail-on-skip", *fail_on_skip);
        self.switch("--coverage", *coverage);
        if *timeout_multiplier != 1.0 {
            self.value("--timeout-multiplier", timeout_multiplier.to_string());
        }
        self.values("--unwinder", unwinder.as_ref().and_then(name_of));
        self.values("--cc", cc);
        self.values("--cxx", cxx);
        self.values(
            "--runtime-linkage",
            runtime_linkage.as_ref().and_then(name_of),
        );
        self.values("--cache-dir", cache_dir);
        self.values("--jobs", jobs.map(|jobs| jobs.to_string()));
        if *retries > 0 {
            self.value("--retries", retries.to_string());
        }
    }

    fn source(&mut self, source: &Source) {
        match source {
            Source::Suite {
                suite,
                disabled_tests,
                selection,
                shard,
                balance,
            } => {
                self.selection(selection);
                self.values("--shard", shard.map(|shard| shard.to_string()));
                self.values("--balance", balance);
                self.switch("--run-disabled", *disabled_tests == DisabledTests::Run);
                self.suite(suite);
            }
            Source::Command(command) => self.command(command),
            Source::Logs(logs) => self.operands(logs),
        }
    }

    fn selection(&mut self, selection: &Selection) {
        let Selection {
            filter,
            exclude,
            label,
            exclude_label,
        } = selection;
        self.values("--filter", filter.iter().map(|pattern| pattern.as_str()));
        self.values("--exclude", exclude.iter().map(|pattern| pattern.as_str()));
        self.values("--label", label);
        self.values("--exclude-label", exclude_label);
    }

    fn suite(&mut self, suite: &SuiteSource) {
        match suite {
            SuiteSource::File(path) => self.operands(std::slice::from_ref(path)),
            SuiteSource::CTest { build_dir, config } => {
                self.value("--ctest", build_dir);
                self.values("--ctest-config", config);
            }
        }
    }

    fn command(&mut self, command: &CommandSource) {
        let CommandSource {
            argv,
            timeout,
            preload_runtime,
            allow_unchecked,
            tools,
            instrumented,
            input: _,
        } = command;
        self.values("--timeout", timeout.map(text::duration));
        self.switch("--preload-runtime", *preload_runtime);
        self.values("--allow-unchecked", allow_unchecked);
        self.values("--tool", tools);
        self.values("--instrumented", instrumented);
        self.word("--");
        for word in argv {
            self.word(word);
        }
    }
}

/// A lone `-` is no flag: it stands for standard input.
fn looks_like_flag(word: &OsStr) -> bool {
    word.len() > 1 && word.as_encoded_bytes().starts_with(b"-")
}

/// `NAME=VALUE`.
fn joined(name: &str, value: impl AsRef<OsStr>) -> OsString {
    [OsStr::new(name), value.as_ref()].join(OsStr::new("="))
}

fn name_of(value: &impl ValueEnum) -> Option<String> {
    Some(value.to_possible_value()?.get_name().to_owned())
}
