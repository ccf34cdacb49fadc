//! How a process ended, and the names of signals.

use std::fmt;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

// A process's exit status or fatal signal. Doc comments here become part of the report's schema.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// It never started, or never ended.
    #[default]
    Unknown,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::Signal(number) => match Signal::try_from(number) {
                Ok(signal) => write!(f, "was killed by {signal}"),
                Err(_) => write!(f, "was killed by signal {number}"),
            },
            Self::Unknown => f.write_str("did not end"),
        }
    }
}

/// Reads a signal's name, which may be written as `INT`, `SIGINT` or `sigint`.
pub fn parse_signal(name: &str) -> Option<Signal> {
    let upper_case = name.trim().to_uppercase();
    let bare_name = upper_case.trim_start_matches("SIG");
    format!("SIG{bare_name}").parse().ok()
}
