//! The log that `--verbose` writes to standard error.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use log::{Level, LevelFilter};

use super::console::print_error;
use crate::text;

const MAX_LINE_CHARACTERS: usize = 8000;
/// A shorter value, such as `1`, is no secret, and hiding it would garble every line.
const MIN_SECRET_BYTES: usize = 4;

/// The inherited values that a suite has used, each with the words that stand in for it.
static SECRETS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// Starts the log. `verbosity` is how often the flag was given.
pub fn start(verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1 => LevelFilter::Info,
        _ => LevelFilter::Debug,
    };
    let started = Instant::now();
    env_logger::Builder::new()
        .filter_module(env!("CARGO_CRATE_NAME"), level)
        .target(env_logger::Target::Pipe(Box::new(StandardError)))
        .format(move |out, record| {
            let seconds = started.elapsed().as_secs_f64();
            let message = harmless(&record.args().to_string());
            write!(out, "harness {seconds:7.3}s {message}")
        })
        .init();
}

pub fn is_on() -> bool {
    log::log_enabled!(Level::Info)
}

/// Keeps the value of an inherited variable out of the log, since logs of CI get published.
pub fn hide(name: &str, value: &OsStr) {
    if !is_on() || value.len() < MIN_SECRET_BYTES {
        return;
    }
    let value = value.to_string_lossy();
    let mut secrets = SECRETS.lock().unwrap_or_else(PoisonError::into_inner);
    // A test's shell script holds the value between single quotes.
    for spelling in [value.replace('\'', r"'\''"), value.into_owned()] {
        secrets.insert(spelling, format!("${{env.{name}}}"));
    }
}

/// Words as a shell line. Secrets go first, because quoting may change their spelling.
pub fn words<S: AsRef<OsStr>>(words: impl IntoIterator<Item = S>) -> String {
    let words = words.into_iter();
    text::shell_line(words.map(|word| without_secrets(&word.as_ref().to_string_lossy())))
}

fn without_secrets(text: &str) -> String {
    let secrets = SECRETS.lock().unwrap_or_else(PoisonError::into_inner);
    // One secret may hold another, so the longest goes first.
    let mut longest_first = Vec::from_iter(secrets.iter());
    longest_first.sort_by_key(|(secret, _)| std::cmp::Reverse(secret.len()));
    let mut text = text.to_owned();
    for (secret, stand_in) in longest_first {
        text = text.replace(secret, stand_in);
    }
    text
}

/// One line that neither a terminal nor a runner of GitHub's would obey.
fn harmless(message: &str) -> String {
    text::one_line(&without_secrets(message), MAX_LINE_CHARACTERS).replace("##[", r"##\[")
}

/// Takes one whole line with each write. A stalled reader cannot keep a signal from ending the run.
struct StandardError;

impl Write for StandardError {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        print_error(&String::from_utf8_lossy(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
