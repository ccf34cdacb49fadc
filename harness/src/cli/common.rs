//! The flags that all the commands which produce a report share, and how those commands end.

use std::path::{Path, PathBuf};

use crate::error::{FileContext, Result};
use crate::record::{LiveOptions, OsText, OutDir, RunRequest, Source};
use crate::report::exit::{self, ExitCode, Strictness};
use crate::report::{self, Report, github, terminal};
use crate::sanitizer::Sanitizers;
use crate::sys::Interrupt;
use crate::sys::console::{Console, print_error};
use crate::toolchain::Version;

#[derive(clap::Args)]
pub struct OutArgs {
    /// Where the reports and logs go
    #[arg(long, value_name = "DIR", default_value = "harness-out")]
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
    output: OutArgs,
}

impl CommonArgs {
    pub fn into_request(self, source: Source, live: LiveOptions) -> Result<RunRequest> {
        let folder = std::env::current_dir().cannot("find", "the working directory")?;
        let program = std::env::args_os()
            .next()
            .unwrap_or_else(|| "harness".into());
        Ok(RunRequest {
            program: OsText::new(program),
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
        Ok(Self {
            folder: OutDir::claim(out)?,
            named: out.components().collect(),
            strictness,
        })
    }

    /// Writes the reports, prints the conclusion, and gives the exit code.
    pub fn conclude(self, report: &Report, console: &Console) -> Result<ExitCode> {
        let here = std::env::current_dir()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        report::write_all(report, &self.folder, &here)?;
        let conclusion = terminal::conclusion(report, &self.named.to_string_lossy(), &here);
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
        let (code, explanation) = exit::of_report(report, self.strictness);
        if let Some(sentence) = explanation {
            console.print(&format!("{sentence}\n"));
        }
        Ok(code)
    }
}
