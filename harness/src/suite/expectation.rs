//! What a test says about its own exit status.

use std::fmt;
use std::str::FromStr;

use nix::sys::signal::Signal;

use crate::sys::{Exit, parse_signal};

/// A shell reports a signal that killed its child as this number plus the signal's.
const SHELL_SIGNAL_BASE: i32 = 128;

/// One of the ways in which a test may end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExpectedExit {
    Code(u8),
    Signal(Signal),
    NonZero,
    Any,
}

impl ExpectedExit {
    /// Whether a process ended as expected. A signal and a shell's status for it count alike.
    pub fn accepts(self, exit: &Exit) -> bool {
        match (self, exit) {
            (Self::Code(wanted), Exit::Code(code)) => i32::from(wanted) == *code,
            (Self::Signal(wanted), Exit::Signal(signal)) => wanted as i32 == *signal,
            (Self::Code(wanted), Exit::Signal(signal)) => {
                i32::from(wanted) == SHELL_SIGNAL_BASE + signal
            }
            (Self::Signal(wanted), Exit::Code(code)) => SHELL_SIGNAL_BASE + wanted as i32 == *code,
            (Self::NonZero, Exit::Code(code)) => *code != 0,
            (Self::Any, Exit::Code(_) | Exit::Signal(_)) => true,
            _ => false,
        }
    }
}

/// The text is neither a status nor a signal.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not an exit status")]
pub struct InvalidExit(String);

impl FromStr for ExpectedExit {
    type Err = InvalidExit;

    fn from_str(text: &str) -> Result<Self, InvalidExit> {
        let word = text.trim();
        if word == "nonzero" {
            Ok(Self::NonZero)
        } else if word == "any" {
            Ok(Self::Any)
        } else if let Ok(code) = word.parse() {
            Ok(Self::Code(code))
        } else if let Some(signal) = parse_signal(word) {
            Ok(Self::Signal(signal))
        } else {
            Err(InvalidExit(text.into()))
        }
    }
}

impl fmt::Display for ExpectedExit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => code.fmt(f),
            Self::Signal(signal) => signal.fmt(f),
            Self::NonZero => f.write_str("a status other than 0"),
            Self::Any => f.write_str("any status"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_status_or_signal_is_read_back(
            code in -300_i32..600,
            signal in prop::sample::select(Vec::from_iter(Signal::iterator())),
        ) {
            let expected = u8::try_from(code).ok().map(ExpectedExit::Code);
            prop_assert_eq!(code.to_string().parse().ok(), expected);

            let name = signal.as_str();
            for spelling in [name, &name["SIG".len()..], &name.to_lowercase()] {
                prop_assert_eq!(spelling.parse(), Ok(ExpectedExit::Signal(signal)));
            }
        }
    }
}
