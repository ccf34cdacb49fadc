//! Implements `harness coverage`, which lists the functions that ran and those that never did.

use std::path::PathBuf;

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::coverage::{self, HotFunction, Profile, Samples};
use crate::error::{Error, Result};
use crate::report::exit::ExitCode;
use crate::sys::console::{Console, print_error};
use crate::text;

const BOLD: Style = Style::new().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const MAX_ROWS: usize = 40;
const MAX_NAME_CHARACTERS: usize = 160;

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

pub fn coverage(args: &CoverageArgs, console: &Console) -> Result<ExitCode> {
    if args.inputs.is_empty() && args.samples.is_none() {
        return Err(Error::Usage(
            "no coverage data: name a run's folder, a profile, or --samples FILE".into(),
        ));
    }
    let samples = args.samples.as_ref().map(Samples::load).transpose()?;
    let loaded = coverage::load_profiles(&args.inputs)?;
    let profile = &loaded.merged;
    for warning in &loaded.warnings {
        warn(warning);
    }
    let mut hot = None;
    if let Some(samples) = &samples {
        for warning in &samples.warnings {
            warn(warning);
        }
        if profile.is_empty() {
            warn("with no coverage data, every sampled function counts as never run");
        }
        hot = Some(samples.hot_unexercised(profile));
    }
    if args.json {
        console.print(&as_json(profile, &hot.unwrap_or_default()));
    } else {
        console.print(&as_text(profile, hot.as_deref()));
    }
    Ok(ExitCode::Success)
}

fn warn(warning: &str) {
    let line = text::one_line(warning, 600);
    print_error(&format!("{WARNING}warning{WARNING:#}: {line}"));
}

/// One entry of `functions` in the JSON output.
#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    executed: bool,
}

fn as_json(profile: &Profile, hot: &[HotFunction]) -> String {
    let functions: Vec<Function<'_>> = profile
        .functions()
        .map(|(name, executed)| Function { name, executed })
        .collect();
    let json = serde_json::json!({ "functions": functions, "hot_unexercised": hot });
    format!("{json:#}\n")
}

/// `hot` is `None` if no samples were given.
fn as_text(profile: &Profile, hot: Option<&[HotFunction]>) -> String {
    let mut sections = Vec::new();
    let ran = sorted_for_people(profile.ran());
    if !ran.is_empty() {
        sections.push(list("Ran", &ran));
    }
    let never_ran = sorted_for_people(profile.never_ran());
    if !never_ran.is_empty() {
        sections.push(list("Never ran", &never_ran));
    }
    if let Some(hot) = hot {
        sections.push(hot_list(hot));
    }
    sections.push(summary(profile));
    sections.join("\n")
}

fn sorted_for_people<'a>(profile_names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut names: Vec<String> = profile_names.map(for_people).collect();
    names.sort();
    names
}

fn for_people(profile_name: &str) -> String {
    text::one_line(&coverage::shown_name(profile_name), MAX_NAME_CHARACTERS)
}

fn hot_list(hot: &[HotFunction]) -> String {
    let Some(hottest) = hot.first() else {
        return "No function with samples went unexercised.\n".into();
    };
    let width = hottest.samples.to_string().len();
    let mut rows = Vec::new();
    for function in hot {
        let name = for_people(&function.name);
        rows.push(format!("{:>width$}  {name}", function.samples));
    }
    let title = "Hot in production and never ran under a sanitizer, by samples";
    list(title, &rows)
}

/// Shows the first rows under a title, and counts the others.
fn list(title: &str, rows: &[String]) -> String {
    let mut lines = format!("{BOLD}{title} ({}){BOLD:#}\n", rows.len());
    for row in rows.iter().take(MAX_ROWS) {
        lines += &format!("  {row}\n");
    }
    if rows.len() > MAX_ROWS {
        let more = rows.len() - MAX_ROWS;
        lines += &format!("  … and {more} more, which --json lists\n");
    }
    lines
}

fn summary(profile: &Profile) -> String {
    if profile.is_empty() {
        return "no coverage data\n".into();
    }
    let total = profile.function_count();
    let ran = profile.ran().count();
    // The share is rounded down, so that 100% means all. If anything ran, it is never 0%.
    let percent = match ran * 100 / total {
        0 if ran > 0 => "under 1".into(),
        whole => whole.to_string(),
    };
    let functions = text::count(total, "function");
    format!("{BOLD}{ran} of {functions} ran{BOLD:#} ({percent}%)\n")
}
