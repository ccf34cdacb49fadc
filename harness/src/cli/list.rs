//! `list`.

use serde::Serialize;

use super::common::RocmArgs;
use super::selection::SelectionArgs;
use super::source::SourceArgs;
use crate::error::Result;
use crate::report::exit::Exit;
use crate::run::TestRules;
use crate::sanitizer::Sanitizers;
use crate::sys::console::Console;
use crate::text;

#[derive(clap::Args)]
pub struct ListArgs {
    #[command(flatten)]
    source: SourceArgs,
    /// Print names, labels and timeouts as JSON
    #[arg(long)]
    json: bool,
    /// Accepted so that a `run` command line works here too; it does not change the list
    #[arg(long, value_name = "LIST", hide = true)]
    sanitizer: Option<Sanitizers>,
    #[command(flatten)]
    selection: SelectionArgs,
}

#[derive(Serialize)]
struct Listed<'a> {
    name: &'a str,
    labels: &'a [String],
    timeout_seconds: f64,
}

pub fn list(args: &ListArgs, console: &Console) -> Result<Exit> {
    let mut suite = args.source.load()?;
    args.selection.apply(&mut suite)?;
    // So that `list` finds every mistake that `run` would.
    TestRules::load(&suite, &[], &mut RocmArgs::default().catalog())?;
    if args.json {
        let tests = suite.tests.iter().map(|test| Listed {
            name: &test.name,
            labels: &test.labels,
            timeout_seconds: test.timeout.as_secs_f64(),
        });
        console.print(&format!(
            "{:#}\n",
            serde_json::json!({ "tests": tests.collect::<Vec<_>>() })
        ));
    } else {
        console.print(
            &suite
                .tests
                .iter()
                .map(|test| text::one_line(&test.name, usize::MAX) + "\n")
                .collect::<String>(),
        );
    }
    Ok(Exit::Success)
}
