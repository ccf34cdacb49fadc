//! `list`.

use std::path::Path;

use serde::Serialize;

use super::source::{SelectionArgs, SuiteArgs, source_of};
use crate::error::Result;
use crate::launch::TestRules;
use crate::report::exit::ExitCode;
use crate::run;
use crate::sanitizer::Sanitizers;
use crate::sanitizer::UserOptions;
use crate::suite::Test;
use crate::suppressions::Catalog;
use crate::sys::console::Console;
use crate::text;

#[derive(clap::Args)]
pub struct ListArgs {
    #[command(flatten)]
    suite: SuiteArgs,
    /// Print names, labels and timeouts as JSON
    #[arg(long)]
    json: bool,
    /// Accepted so that a `run` command line works here too; it does not change the list
    #[arg(long, value_name = "LIST", hide = true)]
    sanitizer: Option<Sanitizers>,
    #[command(flatten)]
    selection: SelectionArgs,
}

/// A test as `--json` shows it.
#[derive(Serialize)]
struct Listed<'a> {
    name: &'a str,
    labels: &'a [String],
    timeout_seconds: f64,
}

impl<'a> Listed<'a> {
    fn of(test: &'a Test) -> Self {
        Self {
            name: &test.name,
            labels: &test.labels,
            timeout_seconds: test.timeout.as_secs_f64(),
        }
    }
}

pub fn list(args: ListArgs, console: &Console) -> Result<ExitCode> {
    let source = source_of(args.suite, args.selection)?;
    let (suite, _) = run::select_tests(&source, Path::new("."))?;
    // The rules are loaded so that `list` finds every mistake that `run` would.
    TestRules::load(
        &suite,
        &[],
        UserOptions::inherited(),
        &mut Catalog::for_rocm(None),
    )?;

    let mut printed = String::new();
    if args.json {
        let tests: Vec<Listed<'_>> = suite.tests.iter().map(Listed::of).collect();
        printed = format!("{:#}\n", serde_json::json!({ "tests": tests }));
    } else {
        for test in &suite.tests {
            printed += &text::one_line(&test.name, usize::MAX);
            printed.push('\n');
        }
    }
    console.print(&printed);
    Ok(ExitCode::Success)
}
