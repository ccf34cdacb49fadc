//! The flags and the ending that all the commands which produce a report share.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::coverage::Samples;
use crate::error::Result;
use crate::record::OutDir;
use crate::report::exit::{self, Exit};
use crate::report::{self, Baseline, Report, RunInfo, github, terminal};
use crate::sanitizer::Sanitizers;
use crate::suppressions::{Catalog, Circumstances};
use crate::sys::Interrupt;
use crate::sys::console::{Console, print_error};
use crate::toolchain::{Version, rocm};

#[derive(clap::Args)]
pub struct OutArgs {
    /// Where the reports and logs go
    #[arg(long, value_name = "DIR", default_value = "harness-out")]
    pub out: PathBuf,
    /// An earlier report.json: its findings are known, and do not fail
    #[arg(long, value_name = "REPORT.json")]
    baseline: Option<PathBuf>,
    /// Exit 0 even if tests are broken or unchecked, as long as one was checked
    #[arg(long)]
    pub findings_only: bool,
}

impl OutArgs {
    /// From here on there is something to report, also after a signal.
    pub fn claim(&self) -> Result<OutDir> {
        Interrupt::get().wind_down_from_now();
        OutDir::claim(&self.out)
    }

    /// To be read before the output folder is cleared: it may lie there.
    pub fn baseline(&self) -> Result<Option<Baseline>> {
        self.baseline.as_deref().map(Baseline::load).transpose()
    }
}

#[derive(Default, clap::Args)]
pub struct RocmArgs {
    /// What `rocm=` annotations are held against [default: the installed ROCm's]
    #[arg(long, value_name = "VERSION", value_parser = |text: &str| text.parse::<Version>().map_err(|()| "expected such as 7.0.2"))]
    rocm_version: Option<Version>,
}

impl RocmArgs {
    pub fn catalog(&self) -> Catalog {
        Catalog::new(Circumstances::now(
            self.rocm_version.clone().or_else(rocm::version),
        ))
    }
}

#[derive(clap::Args)]
pub struct CommonArgs {
    /// asan, lsan, ubsan or tsan, or several such as asan,ubsan [default: the suite's, else what the binary links]
    #[arg(long, value_name = "LIST")]
    pub sanitizer: Option<Sanitizers>,
    /// A rule file, or a folder of them, besides the suite's (repeatable)
    #[arg(long, value_name = "PATH")]
    pub suppressions: Vec<PathBuf>,
    /// An LLVM sample profile of production: findings in hot code come first
    #[arg(long, value_name = "FILE")]
    samples: Option<PathBuf>,
    #[command(flatten)]
    pub rocm: RocmArgs,
    #[command(flatten)]
    pub output: OutArgs,
}

impl CommonArgs {
    pub fn samples(&self) -> Result<Option<Samples>> {
        self.samples.as_deref().map(Samples::load).transpose()
    }

    /// The start of a command line that judges a test as this one does.
    pub fn again(&self, command: &str) -> Vec<OsString> {
        let mut words = vec![
            std::env::args_os()
                .next()
                .unwrap_or_else(|| "harness".into()),
            command.into(),
        ];
        words.extend(
            self.sanitizer
                .iter()
                .flat_map(|list| ["--sanitizer".into(), list.to_string().into()]),
        );
        words.extend(
            self.suppressions
                .iter()
                .flat_map(|path| ["--suppressions".into(), path.into()]),
        );
        words.extend(
            self.rocm
                .rocm_version
                .iter()
                .flat_map(|version| ["--rocm-version".into(), version.to_string().into()]),
        );
        words
    }
}

pub fn run_info(name: &str, sanitizers: &Sanitizers, catalog: &Catalog) -> RunInfo {
    let now = jiff::Timestamp::now();
    RunInfo {
        name: name.into(),
        harness_version: env!("CARGO_PKG_VERSION").into(),
        host: nix::unistd::gethostname()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        started: format!("{now:.0}"),
        sanitizers: sanitizers.clone(),
        notices: catalog.warnings(),
        ..RunInfo::default()
    }
}

/// Writes the reports, prints the conclusion, and gives the exit code.
pub fn conclude(report: &Report, out: &OutDir, args: &OutArgs, console: &Console) -> Result<Exit> {
    let here = std::env::current_dir()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    report::write_all(report, out, &here)?;
    let named = Path::new(&args.out).components().collect::<PathBuf>();
    let conclusion = terminal::conclusion(report, &named.to_string_lossy(), &here);
    if let Some(step) = github::Step::from_environment(&here) {
        console.print(&(github::without_commands(&conclusion) + &step.annotations(report, &here)));
        // The verdict matters more than its summary.
        if let Err(error) = step.append_summary(report) {
            print_error(&format!("warning: {error}"));
        }
    } else {
        console.print(&conclusion);
    }
    let (exit, word) = exit::of_report(report, args.findings_only);
    word.iter()
        .for_each(|word| console.print(&format!("{word}\n")));
    Ok(exit)
}
