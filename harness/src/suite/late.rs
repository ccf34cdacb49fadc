//! The variables whose values are not known until a test runs, and how a run supplies them.

use std::error::Error;
use std::ffi::OsString;
use std::sync::Arc;

use crate::sys::verbose;

/// A variable whose value is not known until the test runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Late {
    /// `${build.NAME}`, the product of that build.
    Build(String),
    /// `${env.NAME}` or `${env.NAME:-default}`.
    Env {
        name: String,
        default: Option<String>,
    },
    TestDir,
    Output,
    Pid,
    Sanitizer,
    SanitizerFlags,
    Runtime,
    Cc,
    Cxx,
    Rocm,
}

impl Late {
    /// The variables that have a fixed name.
    pub const NAMED: [(&str, Self); 9] = [
        ("test_dir", Self::TestDir),
        ("output", Self::Output),
        ("pid", Self::Pid),
        ("sanitizer", Self::Sanitizer),
        ("sanitizer_flags", Self::SanitizerFlags),
        ("runtime", Self::Runtime),
        ("cc", Self::Cc),
        ("cxx", Self::Cxx),
        ("rocm", Self::Rocm),
    ];

    /// The variable that has this fixed name, if there is one.
    pub fn named(name: &str) -> Option<Self> {
        let (_, late) = Self::NAMED.into_iter().find(|(known, _)| *known == name)?;
        Some(late)
    }

    /// The value of `${env.NAME}`, or `None` for every other variable.
    pub fn environment_value<E: From<ValueError>>(&self) -> Option<Result<Vec<OsString>, E>> {
        let Self::Env { name, default } = self else {
            return None;
        };
        Some(match (std::env::var_os(name), default) {
            (Some(value), _) => {
                verbose::hide(name, &value);
                Ok(vec![value])
            }
            (None, Some(default)) => Ok(vec![default.into()]),
            (None, None) => Err(ValueError::Unset(name.clone()).into()),
        })
    }
}

/// Gives a late variable's words, or says why there are none.
pub type Values<'a, E = ValueError> = &'a dyn Fn(&Late) -> Result<Vec<OsString>, E>;

/// Why a late variable has no value.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ValueError {
    #[error("the environment variable {0} is not set")]
    Unset(String),
    /// The variable belongs elsewhere, as `${pid}` does outside an attacher's command.
    #[error("a variable has no value here")]
    NoValueHere,
    /// The text is needed while the suite is read, before there is a run.
    #[error("only `${{env.…}}` and the suite's variables are known here")]
    NotKnownYet,
    /// Whatever was to produce the value has failed, such as a build.
    #[error(transparent)]
    Failed(Arc<dyn Error + Send + Sync>),
}

impl ValueError {
    /// Wraps the error of a layer above this one.
    pub fn failed(error: impl Error + Send + Sync + 'static) -> Self {
        Self::Failed(Arc::new(error))
    }

    /// The wrapped error, if it is a `T`.
    pub fn downcast_ref<T: Error + 'static>(&self) -> Option<&T> {
        match self {
            Self::Failed(error) => error.downcast_ref(),
            Self::Unset(_) | Self::NoValueHere | Self::NotKnownYet => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{fmt, io};

    use super::*;

    #[test]
    fn a_wrapped_error_keeps_its_words_and_its_type() {
        let error = ValueError::failed(io::Error::other("the build failed"));
        assert_eq!(error.to_string(), "the build failed");
        assert!(error.downcast_ref::<io::Error>().is_some());
        assert!(error.downcast_ref::<fmt::Error>().is_none());
    }
}
