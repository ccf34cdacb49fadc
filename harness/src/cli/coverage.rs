//! `coverage`.

use std::path::PathBuf;

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::coverage::{self, HotFunction, Profile, Samples};
use crate::error::{Error, Result};
use crate::report::exit::Exit;
use crate::sys::console::{Console, print_error};
use crate::text;

const BOLD: Style = Style::new().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const MAX_ROWS: usize = 40;
const MAX_NAME_CHARS: usize = 160;

#[derive(clap::Args)]
pub struct CoverageArgs {
    /// Print every function as JSON, with names as the profiles spell them
    #[arg(long)]
    json: bool,
    /// A sample (AutoFDO) profile from production, as text: list its hot functions that never ran
    #[arg(long, value_name = "FILE")]
    samples: Option<PathBuf>,
    /// Output folders of runs with --coverage, or LLVM profiles: raw, indexed or text
    #[arg(value_name = "RUN_DIR | PROFILE")]
    inputs: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Json<'a> {
    functions: Vec<Function<'a>>,
    hot_unexercised: &'a [HotFunction],
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    executed: bool,
}

pub fn coverage(args: &CoverageArgs, console: &Console) -> Result<Exit> {
    if args.inputs.is_empty() && args.samples.is_none() {
        return Err(Error::Usage(
            "no coverage data: name a run's folder, a profile, or --samples FILE".into(),
        ));
    }
    let samples = args.samples.as_ref().map(Samples::load).transpose()?;
    let (profile, mut warnings) = coverage::load_profiles(&args.inputs)?;
    if let Some(samples) = &samples {
        warnings.extend_from_slice(&samples.warnings);
        if profile.is_empty() {
            warnings
                .push("with no coverage data, every sampled function counts as never run".into());
        }
    }
    for warning in &warnings {
        print_error(&format!(
            "{WARNING}warning{WARNING:#}: {}",
            text::one_line(warning, 600)
        ));
    }
    let hot = samples.map(|samples| samples.hot_unexercised(&profile));
    if args.json {
        let functions = profile
            .functions()
            .map(|(name, executed)| Function { name, executed })
            .collect();
        let json = Json {
            functions,
            hot_unexercised: hot.as_deref().unwrap_or_default(),
        };
        console.print(&format!("{:#}\n", serde_json::json!(json)));
    } else {
        let sections: Vec<_> = function_lists(&profile)
            .chain(hot.as_deref().map(hot_list))
            .collect();
        console.print(
            &sections
                .into_iter()
                .chain([summary(&profile)])
                .collect::<Vec<_>>()
                .join("\n"),
        );
    }
    Ok(Exit::Success)
}

fn function_lists(profile: &Profile) -> impl Iterator<Item = String> {
    [("Ran", true), ("Never ran", false)]
        .into_iter()
        .filter_map(|(title, wanted)| {
            let chosen = profile
                .functions()
                .filter(|&(_, executed)| executed == wanted);
            let mut names: Vec<_> = chosen.map(|(name, _)| shown(name)).collect();
            names.sort();
            (!names.is_empty()).then(|| list(title, names.into_iter()))
        })
}

fn hot_list(hot: &[HotFunction]) -> String {
    let Some(hottest) = hot.first() else {
        return "No function with samples went unexercised.\n".into();
    };
    let width = hottest.samples.to_string().len();
    let rows = hot
        .iter()
        .map(|function| format!("{:>width$}  {}", function.samples, shown(&function.name)));
    list(
        "Hot in production and never ran under a sanitizer, by samples",
        rows,
    )
}

fn list(title: &str, rows: impl ExactSizeIterator<Item = String>) -> String {
    let count = rows.len();
    let more =
        (count > MAX_ROWS).then(|| format!("… and {} more, which --json lists", count - MAX_ROWS));
    let rows: String = rows
        .take(MAX_ROWS)
        .chain(more)
        .map(|row| format!("  {row}\n"))
        .collect();
    format!("{BOLD}{title} ({count}){BOLD:#}\n{rows}")
}

fn summary(profile: &Profile) -> String {
    if profile.is_empty() {
        return "no coverage data\n".into();
    }
    let (all, ran) = (
        profile.functions().count(),
        profile
            .functions()
            .filter(|&(_, executed)| executed)
            .count(),
    );
    // Rounded down, so that 100% means all; and what ran at all is never 0%.
    let percent = match ran * 100 / all {
        0 if ran > 0 => "under 1".into(),
        percent => percent.to_string(),
    };
    format!(
        "{BOLD}{ran} of {} ran{BOLD:#} ({percent}%)\n",
        text::count(all, "function")
    )
}

fn shown(name: &str) -> String {
    text::one_line(&coverage::shown_name(name), MAX_NAME_CHARS)
}
