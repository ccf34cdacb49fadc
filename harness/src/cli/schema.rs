//! Implements `harness schema`, which prints the JSON Schemas of a suite and of `report.json`.

use crate::report::Report;
use crate::report::exit::ExitCode;
use crate::suite;
use crate::sys::console::Console;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Suite,
    Report,
}

#[derive(clap::Args)]
pub struct SchemaArgs {
    /// Which one [default: both, in an object with these two keys]
    format: Option<Format>,
}

pub fn schema(args: &SchemaArgs, console: &Console) -> ExitCode {
    let suite_schema = suite::schema().to_value();
    let report_schema = schemars::schema_for!(Report).to_value();
    let json = match args.format {
        Some(Format::Suite) => suite_schema,
        Some(Format::Report) => report_schema,
        None => serde_json::json!({ "suite": suite_schema, "report": report_schema }),
    };
    console.print(&format!("{json:#}\n"));
    ExitCode::Success
}
