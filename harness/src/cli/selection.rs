//! The flags that choose the tests of `run` and `list`.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::error::Result;
use crate::report;
use crate::suite::shard::{Shard, ShardChoice};
use crate::suite::{Selection, Suite};
use crate::verdict::Status;

#[derive(clap::Args)]
pub struct SelectionArgs {
    #[command(flatten)]
    selection: Selection,
    /// Only the I-th of N even parts, from 1; `merge` joins their reports
    #[arg(long, value_name = "I/N", help_heading = "Selection")]
    shard: Option<ShardChoice>,
    /// Make the shards even by the times in this earlier report
    #[arg(
        long,
        value_name = "REPORT.json",
        requires = "shard",
        help_heading = "Selection"
    )]
    balance: Option<PathBuf>,
}

impl SelectionArgs {
    pub fn apply(&self, suite: &mut Suite) -> Result<Option<Shard>> {
        suite.tests = self.selection.apply(std::mem::take(&mut suite.tests));
        let earlier = self
            .balance
            .as_deref()
            .map(report::load)
            .transpose()?
            .map(|report| report.tests)
            .unwrap_or_default();
        let seconds: HashMap<String, f64> = earlier
            .into_iter()
            .filter(|test| test.status != Status::Skipped)
            .map(|test| (test.name, test.details.seconds))
            .collect();
        // With nothing selected at all, an empty shard is no excuse.
        Ok(self
            .shard
            .filter(|_| !suite.tests.is_empty())
            .map(|shard| shard.apply(&mut suite.tests, &seconds)))
    }
}
