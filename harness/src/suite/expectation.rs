//! What a test says about its own exit status.

use std::fmt;
use std::str::FromStr;

use nix::sys::signal::Signal;

use crate::sys::{Exit, parse_signal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExpectedExit {
    Code(u8),
    Signal(Signal),
    NonZero,
    Any,
}

impl ExpectedExit {
    pub fn accepts(self, exit: &Exit) -> bool {
        match (self, exit) {
            (Self::Code(wanted), Exit::Code(code)) => i32::from(wanted) == *code,
            (Self::Signal(wanted), Exit::Signal(signal)) => wanted as i32 == *signal,
            // A shell reports its child's signal this way.
            (Self::Code(wanted), Exit::Signal(signal)) => i32::from(wanted) == 128 + signal,
            (Self::Signal(wanted), Exit::Code(code)) => 128 + wanted as i32 == *code,
            (Self::NonZero, Exit::Code(code)) => *code != 0,
            (Self::Any, Exit::Code(_) | Exit::Signal(_)) => true,
            _ => false,
        }
    }
}

impl FromStr for ExpectedExit {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text.trim() {
            "nonzero" => Ok(Self::NonZero),
            "any" => Ok(Self::Any),
            text => text
                .parse()
                .map(Self::Code)
                .or_else(|_| parse_signal(text).map(Self::Signal).ok_or(())),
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
        fn a_status_or_signal_is_read_back(code in -300_i32..600, signal in prop::sample::select(Vec::from_iter(Signal::iterator()))) {
            prop_assert_eq!(code.to_string().parse().ok(), u8::try_from(code).ok().map(ExpectedExit::Code));
            for name in [signal.as_str(), &signal.as_str()[3..], &signal.as_str().to_lowercase()] {
                prop_assert_eq!(name.parse(), Ok(ExpectedExit::Signal(signal)));
            }
        }
    }
}
