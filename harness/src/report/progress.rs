//! What a run shows while it goes: a line per finished test, under a bar if there is a terminal.

use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::{TestResult, terminal};
use crate::sys::console::Console;
use crate::sys::sync::lock;
use crate::text;

pub struct Progress<'a> {
    console: &'a Console,
    bar: ProgressBar,
    running: Mutex<Vec<String>>,
}

impl<'a> Progress<'a> {
    pub fn new(console: &'a Console, tests: usize) -> Self {
        let in_ci = std::env::var_os("CI")
            .is_some_and(|value| !value.is_empty() && value != "false" && value != "0");
        let mut bar = ProgressBar::hidden();
        if std::io::stdout().is_terminal() && !in_ci {
            let style =
                ProgressStyle::with_template("  [{bar:24}] {pos}/{len} {elapsed} {wide_msg}");
            bar = ProgressBar::with_draw_target(Some(tests as u64), ProgressDrawTarget::stdout());
            bar.set_style(
                style
                    .unwrap_or_else(|_| ProgressStyle::default_bar())
                    .progress_chars("=> "),
            );
            bar.enable_steady_tick(Duration::from_millis(250));
        }
        Self {
            console,
            bar,
            running: Mutex::default(),
        }
    }

    pub fn started(&self, name: &str) {
        self.change_running(|running| running.push(name.into()));
    }

    pub fn finished(&self, test: &TestResult) {
        self.change_running(|running| running.retain(|name| *name != test.name));
        self.bar.inc(1);
        self.bar
            .suspend(|| self.console.print(&terminal::test_line(test)));
    }

    fn change_running(&self, change: impl FnOnce(&mut Vec<String>)) {
        let mut running = lock(&self.running);
        change(&mut running);
        self.bar
            .set_message(text::one_line(&running.join(", "), 200));
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
