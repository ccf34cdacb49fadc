//! Where the tests of `run` and `list` come from.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::suite::{self, Suite, ctest};

#[derive(Clone, clap::Args)]
pub struct SourceArgs {
    /// The suite file
    #[arg(value_name = "SUITE.yaml", required_unless_present = "ctest")]
    suite: Option<PathBuf>,
    /// Take the tests of this CMake build folder, in place of a suite file
    #[arg(long, value_name = "BUILD_DIR", conflicts_with = "suite")]
    ctest: Option<PathBuf>,
    /// The configuration to test in a multi-config tree, like `ctest -C`
    #[arg(
        long,
        value_name = "CONFIG",
        requires = "ctest",
        conflicts_with = "suite"
    )]
    ctest_config: Option<String>,
}

impl SourceArgs {
    pub fn load(&self) -> Result<Suite> {
        match (&self.suite, &self.ctest) {
            (Some(path), _) => suite::load(path),
            (None, Some(build_dir)) => ctest::load(build_dir, self.ctest_config.as_deref()),
            (None, None) => Err(Error::Usage(
                "name a suite file, or a build folder with --ctest".into(),
            )),
        }
    }

    /// The words that name the same tests again.
    pub fn again(&self) -> Vec<OsString> {
        let tree = self
            .ctest
            .iter()
            .flat_map(|build_dir| ["--ctest".into(), build_dir.into()]);
        let config = self
            .ctest_config
            .iter()
            .flat_map(|config| ["--ctest-config".into(), config.into()]);
        self.suite
            .iter()
            .map(OsString::from)
            .chain(tree)
            .chain(config)
            .collect()
    }
}
