//! Where the tests of `run` and `list` come from.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::error::Result;
use crate::suite::{self, Suite};

#[derive(Clone, clap::Args)]
pub struct SourceArgs {
    /// The suite file
    #[arg(value_name = "SUITE.yaml")]
    suite: PathBuf,
}

impl SourceArgs {
    pub fn load(&self) -> Result<Suite> {
        suite::load(&self.suite)
    }

    /// The words that name the same tests again.
    pub fn again(&self) -> Vec<OsString> {
        vec![self.suite.clone().into()]
    }
}
