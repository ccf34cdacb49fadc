//! The flags that say which tests `run` and `list` are about.

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::record::{OsText, Source, SuiteSource};
use crate::suite::shard::ShardChoice;
use crate::suite::{DisabledTests, NamePattern, Selection};

#[derive(clap::Args)]
pub struct SuiteArgs {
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
    /// Run the tests that the CTest tree has marked DISABLED too
    #[arg(long)]
    run_disabled: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectionArgs {
    /// Only tests whose name matches (repeatable)
    #[arg(long, value_name = "REGEX")]
    filter: Vec<NamePattern>,
    /// No tests whose name matches (repeatable)
    #[arg(long, value_name = "REGEX")]
    exclude: Vec<NamePattern>,
    /// Only tests with this label (repeatable: any of them)
    #[arg(long, value_name = "LABEL")]
    label: Vec<String>,
    /// No tests with this label (repeatable)
    #[arg(long, value_name = "LABEL")]
    exclude_label: Vec<String>,
    /// Only the I-th of N even parts, from 1; `merge` joins their reports
    #[arg(long, value_name = "I/N")]
    shard: Option<ShardChoice>,
    /// Make the shards even by the times in this earlier report
    #[arg(long, value_name = "REPORT.json", requires = "shard")]
    balance: Option<PathBuf>,
}

pub fn source_of(suite: SuiteArgs, selection: SelectionArgs) -> Result<Source> {
    let suite_source = match (suite.suite, suite.ctest) {
        (Some(path), _) => SuiteSource::File(OsText::new(path)),
        (None, Some(build_dir)) => SuiteSource::CTest {
            build_dir: OsText::new(build_dir),
            config: suite.ctest_config,
        },
        (None, None) => {
            return Err(Error::Usage(
                "name a suite file, or a build folder with --ctest".into(),
            ));
        }
    };
    let disabled_tests = if suite.run_disabled {
        DisabledTests::Run
    } else {
        DisabledTests::Skip
    };
    Ok(Source::Suite {
        suite: suite_source,
        disabled_tests,
        selection: Selection {
            filter: selection.filter,
            exclude: selection.exclude,
            label: selection.label,
            exclude_label: selection.exclude_label,
        },
        shard: selection.shard,
        balance: selection.balance.map(OsText::new),
    })
}
