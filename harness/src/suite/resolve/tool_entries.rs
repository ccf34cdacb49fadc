//! A test's `tool:` and `attach:`.

use std::time::Duration;

use nix::sys::signal::Signal;

use super::Resolver;
use super::values::Place;
use crate::suite::format::{AttachEntry, ToolEntry};
use crate::suite::spanned::Spanned;
use crate::suite::{Attach, CommandLine, Host};
use crate::sys::parse_signal;

/// The thread through which the SDK takes attach requests.
const SDK_ATTACH_THREAD: &str = "rocp-bg-attach";

impl Resolver<'_> {
    /// The command of such a test is its library.
    pub fn host(&self, entry: &ToolEntry) -> Option<(CommandLine, Host)> {
        let library = self.template(&entry.library, Place::Test)?;
        Some((
            CommandLine::Words(vec![library]),
            Host {
                attach_cycles: entry.attach_cycles,
            },
        ))
    }

    pub fn attach(&self, entry: &Spanned<AttachEntry>) -> Option<Attach> {
        let (at, entry) = (entry.referenced, &entry.value);
        let stop_signal = entry
            .stop_signal
            .as_ref()
            .map_or(Some(Signal::SIGINT), |name| {
                let signal = parse_signal(&name.value)
                    .or_else(|| Signal::try_from(name.value.parse::<i32>().ok()?).ok());
                let ends_in_order = |signal: &Signal| {
                    !matches!(
                        signal,
                        Signal::SIGKILL | Signal::SIGSTOP | Signal::SIGCHLD | Signal::SIGCONT
                    )
                };
                signal.filter(ends_in_order).or_else(|| {
                    self.complain(
                        name.referenced,
                        format!("`{}` cannot be a stop signal", name.value),
                        "write `INT` or `TERM`, say",
                    )
                })
            });
        if entry.cycles == Some(0) {
            return self.complain(
                at,
                "with `cycles: 0` nothing would attach",
                "write 1 or more",
            );
        }
        let default_thread = entry
            .ready_output
            .is_none()
            .then(|| SDK_ATTACH_THREAD.into());
        Some(Attach {
            command: self.command(&entry.command, Place::Attacher)?,
            ready_thread: entry.ready_thread.clone().or(default_thread),
            ready_output: entry
                .ready_output
                .as_ref()
                .and_then(|text| self.pattern(text)),
            expect_output: self.patterns(entry.expect_output.as_ref()),
            cycles: entry.cycles.unwrap_or(1),
            hold: entry
                .hold
                .as_ref()
                .map_or(Some(Duration::from_secs(1)), |text| self.duration(text))?,
            stop_signal: stop_signal?,
        })
    }
}
