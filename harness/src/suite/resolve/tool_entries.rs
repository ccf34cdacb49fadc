//! Reads a test's `tool:` and `attach:`.

use std::time::Duration;

use nix::sys::signal::Signal;

use super::Resolver;
use super::variables::Place;
use crate::suite::format::{AttachEntry, Text, ToolEntry};
use crate::suite::spanned::Spanned;
use crate::suite::suite_error::SuiteError;
use crate::suite::{Attach, CommandLine, Host, Test};
use crate::sys::parse_signal;
use crate::text;

/// The thread through which the SDK takes attach requests.
const SDK_ATTACH_THREAD: &str = "rocp-bg-attach";
const DEFAULT_HOLD: Duration = Duration::from_secs(1);
/// Growth shows in two rises after the warm-up.
const MIN_CYCLES_FOR_GROWTH: u32 = 3;
/// None of these signals lets a process end in good order.
const UNFIT_TO_STOP: [Signal; 4] = [
    Signal::SIGKILL,
    Signal::SIGSTOP,
    Signal::SIGCHLD,
    Signal::SIGCONT,
];

impl Resolver<'_> {
    /// Makes `test` one whose command is a tool library, which our host drives.
    pub fn hosted(&mut self, entry: &ToolEntry, mut test: Test) -> Option<Test> {
        let library = self.template(&entry.library, Place::Test)?;
        test.command = CommandLine::Words(vec![library]);
        test.host = Some(Host {
            attach_cycles: entry.attach_cycles,
        });
        test.max_growth = self.max_growth(entry.max_growth.as_ref(), &test);
        Some(test)
    }

    /// Reads the limit of a `test` whose cycles are known already.
    pub fn max_growth(&mut self, limit: Option<&Text>, test: &Test) -> Option<u64> {
        let limit = limit?;
        let Some(bytes) = text::byte_count(&limit.value) else {
            return self.refuse(limit.referenced, SuiteError::ByteCount(limit.value.clone()));
        };
        let cycles = test.attach_cycles();
        if cycles < MIN_CYCLES_FOR_GROWTH {
            let key = if test.host.is_some() {
                "attach_cycles"
            } else {
                "cycles"
            };
            let least = MIN_CYCLES_FOR_GROWTH;
            return self.refuse(
                limit.referenced,
                SuiteError::TooFewCycles { cycles, least, key },
            );
        }
        Some(bytes)
    }

    pub fn attach(&mut self, entry: &Spanned<AttachEntry>) -> Option<Attach> {
        let keys = &entry.value;
        let stop_signal = match &keys.stop_signal {
            Some(name) => self.stop_signal(name),
            None => Some(Signal::SIGINT),
        };
        if keys.cycles == Some(0) {
            return self.refuse(entry.referenced, SuiteError::ZeroCycles);
        }
        let ready_thread = match (&keys.ready_thread, &keys.ready_output) {
            (None, None) => Some(SDK_ATTACH_THREAD.into()),
            (thread, _) => thread.clone(),
        };
        let ready_output = keys.ready_output.as_ref();
        Some(Attach {
            command: self.command(&keys.command, Place::Attacher)?,
            ready_thread,
            ready_output: ready_output.and_then(|text| self.pattern(text)),
            expect_output: self.patterns(keys.expect_output.as_ref()),
            expect_tool: keys.expect_tool.unwrap_or(true),
            cycles: keys.cycles.unwrap_or(1),
            hold: self.duration_or(keys.hold.as_ref(), DEFAULT_HOLD),
            stop_signal: stop_signal?,
        })
    }

    /// Reads a signal's name or number.
    fn stop_signal(&mut self, text: &Text) -> Option<Signal> {
        let signal = match text.value.parse::<i32>() {
            Ok(number) => Signal::try_from(number).ok(),
            Err(_) => parse_signal(&text.value),
        };
        match signal {
            Some(signal) if !UNFIT_TO_STOP.contains(&signal) => Some(signal),
            _ => self.refuse(text.referenced, SuiteError::StopSignal(text.value.clone())),
        }
    }
}
