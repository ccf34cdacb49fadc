//! Shows a run while it goes: a line for each finished test, and on a terminal a bar below them.

use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::{TestResult, terminal};
use crate::sys::console::Console;
use crate::sys::verbose;
use crate::text;

const BAR_TEMPLATE: &str = "  [{bar:24}] {pos}/{len} {elapsed} {wide_msg}";
const REDRAW_INTERVAL: Duration = Duration::from_millis(250);

/// The display of one run. Dropping it removes the bar.
pub struct Progress<'a> {
    console: &'a Console,
    bar: ProgressBar,
    /// The names of the tests that have started and not finished, which the bar lists.
    running: Vec<String>,
}

impl<'a> Progress<'a> {
    pub fn new(console: &'a Console, test_count: usize) -> Self {
        let mut progress = Self::without_bar(console);
        // The lines of the verbose log would tear the bar.
        if io::stdout().is_terminal() && !is_in_ci() && !verbose::is_on() {
            progress.bar = visible_bar(test_count);
        }
        progress
    }

    /// For a run in which a test or a debugger has the terminal.
    pub fn without_bar(console: &'a Console) -> Self {
        Self {
            console,
            bar: ProgressBar::hidden(),
            running: Vec::new(),
        }
    }

    pub fn started(&mut self, name: &str) {
        self.running.push(name.into());
        self.show_running();
    }

    /// Prints the test's line. The test need not have been started, as a skipped one is not.
    pub fn finished(&mut self, test: &TestResult) {
        trace_verdict(test);
        self.running.retain(|name| *name != test.name);
        self.show_running();
        self.bar.inc(1);
        let line = terminal::test_line(test);
        self.bar.suspend(|| self.console.print(&line));
    }

    fn show_running(&self) {
        let names = text::one_line(&self.running.join(", "), 200);
        self.bar.set_message(names);
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn trace_verdict(test: &TestResult) {
    let name = &test.name;
    log::info!("{name}: proofs: {}", test.verdict.proofs());
    for problem in test.verdict.problems() {
        log::info!("{name}: cause {}: {}", problem.code, problem.cause);
    }
    for notice in &test.details.notices {
        log::info!("{name}: notice: {notice}");
    }
    log::info!("{name}: {}: {}", test.status.name(), test.reason);
}

/// Some CI systems give a job a terminal, but their logs would keep every redrawn bar.
fn is_in_ci() -> bool {
    std::env::var_os("CI").is_some_and(|value| !matches!(value.to_str(), Some("" | "false" | "0")))
}

fn visible_bar(test_count: usize) -> ProgressBar {
    let style = ProgressStyle::with_template(BAR_TEMPLATE)
        .unwrap_or_else(|_| ProgressStyle::default_bar())
        .progress_chars("=> ");
    let bar = ProgressBar::with_draw_target(Some(test_count as u64), ProgressDrawTarget::stdout());
    bar.set_style(style);
    bar.enable_steady_tick(REDRAW_INTERVAL);
    bar
}
