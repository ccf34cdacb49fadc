//! `triage`.

use std::path::PathBuf;

use super::common::{CommonArgs, Output};
use crate::error::Result;
use crate::record::{LiveOptions, OsText, RunRequest, Source};
use crate::report::exit::{ExitCode, Strictness};
use crate::sys::console::Console;
use crate::triage::{self, Prepared};

#[derive(clap::Args)]
pub struct TriageArgs {
    #[command(flatten)]
    common: CommonArgs,
    /// Logs, gzipped or not, or folders of them; `-` is standard input
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
}

impl TriageArgs {
    pub fn into_request(self) -> Result<RunRequest> {
        let logs = self.logs.into_iter().map(OsText::new).collect();
        self.common
            .into_request(Source::Logs(logs), LiveOptions::default())
    }
}

pub fn triage(request: &RunRequest, console: &Console) -> Result<ExitCode> {
    let prepared = Prepared::new(request.clone())?;
    let output = Output::claim(request.out.as_path(), Strictness::of(request))?;
    let report = triage::triage(prepared, &output.folder, console)?;
    output.conclude(&report, console)
}
