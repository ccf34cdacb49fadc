//! The flags that all the commands which produce a report share, and how those commands end.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::next_step::{self, Origin};
use crate::error::{FileContext, Result};
use crate::record::{LiveOptions, OsText, OutDir, RunRequest, Source, out_dir};
use crate::report::exit::{self, ExitCode, Strictness};
use crate::report::{self, Report, github, terminal};
use crate::sanitizer::Sanitizers;
use crate::sys::Interrupt;
use crate::sys::console::{Console, print_error};
use crate::text;
use crate::toolchain::Version;

pub const DEFAULT_OUT: &str = "harness-out";

#[derive(clap::Args)]
pub struct OutArgs {
    /// Where the reports and logs go
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT)]
    pub out: PathBuf,
    /// An earlier report.json: its findings are known, and do not fail
    #[arg(long, value_name = "REPORT.json")]
    pub baseline: Option<PathBuf>,
    /// Exit 0 even if tests are broken or unchecked, as long as one was checked
    #[arg(long)]
    pub findings_only: bool,
}

#[derive(clap::Args)]
pub struct CommonArgs {
    /// asan, lsan, ubsan or tsan, or several such as asan,ubsan [default: the suite's, else what
    /// the binary links]
    #[arg(long, value_name = "LIST")]
    sanitizer: Option<Sanitizers>,
    /// A rule file, or a folder of them, besides the suite's (repeatable)
    #[arg(long, value_name = "PATH")]
    suppressions: Vec<PathBuf>,
    /// An LLVM sample profile of production: findings in hot code come first
    #[arg(long, value_name = "FILE")]
    samples: Option<PathBuf>,
    /// What `rocm=` annotations are held against [default: the installed ROCm's]
    #[arg(long, value_name = "VERSION")]
    rocm_version: Option<Version>,
    #[command(flatten)]
    pub output: OutArgs,
}

impl CommonArgs {
    pub fn into_request(self, source: Source, live: LiveOptions) -> Result<RunRequest> {
        let folder = std::env::current_dir().cannot("find", "the working directory")?;
        Ok(RunRequest {
            program: OsText::new(own_name()),
            folder: OsText::new(folder),
            source,
            sanitizers: self.sanitizer,
            rules: self.suppressions.into_iter().map(OsText::new).collect(),
            rocm_version: self.rocm_version,
            baseline: self.output.baseline.map(OsText::new),
            samples: self.samples.map(OsText::new),
            findings_only: self.output.findings_only,
            out: OsText::new(self.output.out),
            live,
        })
    }
}

/// The output folder of a command, from when it is cleared until the reports are in it.
pub struct Output {
    pub folder: OutDir,
    /// The folder as the user named it.
    named: PathBuf,
    strictness: Strictness,
}

impl Output {
    /// From here on there is something to report, so a signal only winds the work down.
    pub fn claim(out: &Path, strictness: Strictness) -> Result<Self> {
        Interrupt::get().wind_down_from_now();
        Ok(Self::of(OutDir::claim(out)?, out.into(), strictness))
    }

    /// As `claim`, for a folder that is locked already.
    pub fn of(folder: OutDir, named: PathBuf, strictness: Strictness) -> Self {
        Interrupt::get().wind_down_from_now();
        Self {
            folder,
            named: named.components().collect(),
            strictness,
        }
    }

    /// Gives the folder the name that it has in the user's working directory, which harness has left.
    pub fn named(self, named: PathBuf) -> Self {
        Self::of(self.folder, named, self.strictness)
    }

    /// Writes the reports, prints the conclusion, and gives the exit code.
    pub fn conclude(self, report: &Report, console: &Console) -> Result<ExitCode> {
        report::write_all(report, &self.folder, &working_directory())?;
        let origin = Origin {
            out: &self.named,
            has_journal: out_dir::has_journal(self.folder.path()),
        };
        Ok(announce(report, origin, self.strictness, console))
    }
}

/// Prints the conclusion of a report that is written, and gives the exit code.
pub fn announce(
    report: &Report,
    origin: Origin<'_>,
    strictness: Strictness,
    console: &Console,
) -> ExitCode {
    let here = working_directory();
    let conclusion = terminal::conclusion(report, &origin.out.to_string_lossy(), &here);
    match github::Step::from_environment(&here) {
        Some(step) => {
            console.print(&github::without_commands(&conclusion));
            console.print(&step.annotations(report, &here));
            // The verdict matters more than its summary.
            if let Err(error) = step.append_summary(report) {
                print_error(&format!("warning: {error}"));
            }
        }
        None => console.print(&conclusion),
    }
    let (code, explanation) = exit::of_report(report, strictness);
    if let Some(sentence) = explanation {
        console.print(&format!("{sentence}\n"));
    }
    if code != ExitCode::Success
        && let Some(words) = next_step::after(report, origin)
    {
        print_next_step(words, console);
    }
    code
}

/// Prints a call of harness with these arguments, ready to be pasted.
pub fn print_next_step(mut words: Vec<OsString>, console: &Console) {
    words.insert(0, own_name());
    let line = format!("Next: {}\n", text::shell_line(words));
    // GitHub's runner obeys `##[command]` anywhere in a line.
    if line.contains("##[") && github::Step::from_environment("").is_some() {
        console.print(&github::without_commands(&line));
    } else {
        console.print(&line);
    }
}

/// The name by which harness was started.
fn own_name() -> OsString {
    let first = std::env::args_os().next();
    first.unwrap_or_else(|| "harness".into())
}

pub fn working_directory() -> String {
    let folder = std::env::current_dir().unwrap_or_default();
    folder.to_string_lossy().into_owned()
}
