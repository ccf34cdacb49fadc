//! `schema`.

use crate::report::Report;
use crate::report::exit::Exit;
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

pub fn schema(args: &SchemaArgs, console: &Console) -> Exit {
    let (suite, report) = (
        suite::schema().to_value(),
        schemars::schema_for!(Report).to_value(),
    );
    let printed = match args.format {
        Some(Format::Suite) => suite,
        Some(Format::Report) => report,
        None => serde_json::json!({ "suite": suite, "report": report }),
    };
    console.print(&format!("{printed:#}\n"));
    Exit::Success
}
