//! `history`.

use std::fs;
use std::path::PathBuf;

use crate::error::{FileContext, Result};
use crate::history::{History, page, table};
use crate::report::exit::ExitCode;
use crate::sys::console::{Console, print_error};
use crate::sys::files::write_atomically;
use crate::text;

const PAGE: &str = "history.html";
const JSON: &str = "history.json";

#[derive(clap::Args)]
pub struct HistoryArgs {
    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
    /// The folder for history.html and history.json
    #[arg(long, value_name = "DIR", default_value = "harness-history")]
    out: PathBuf,
    /// Output folders of runs, or their report.json, in any order
    #[arg(value_name = "RUN_DIR", required = true)]
    runs: Vec<PathBuf>,
}

pub fn history(args: &HistoryArgs, console: &Console) -> Result<ExitCode> {
    let history = History::read(&args.runs)?;
    for notice in &history.notices {
        print_error(&format!("note: {}", text::printable(notice)));
    }
    let json = format!("{:#}\n", serde_json::json!(history));
    console.print(&if args.json {
        json.clone()
    } else {
        table::render(&history)
    });

    fs::create_dir_all(&args.out).cannot("create the output folder", &args.out)?;
    write_atomically(&args.out.join(JSON), |file| file.write_all(json.as_bytes()))?;
    let path = args.out.join(PAGE);
    write_atomically(&path, |file| page::write(&history, file))?;
    if !args.json {
        console.print(&format!(
            "Plots: {}\n",
            text::printable(&path.to_string_lossy())
        ));
    }
    Ok(ExitCode::Success)
}
