//! `triage`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Instant;

use super::common::{self, CommonArgs};
use crate::error::Result;
use crate::report::exit::Exit;
use crate::report::{self, Assembly, TestDetails, terminal};
use crate::sys::console::Console;
use crate::sys::{Interrupt, Interrupted};
use crate::text;
use crate::triage;
use crate::verdict::{Problem, Verdict};

#[derive(clap::Args)]
pub struct TriageArgs {
    #[command(flatten)]
    common: CommonArgs,
    /// Logs, gzipped or not, or folders of them; `-` is standard input
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
}

pub fn triage(args: &TriageArgs, console: &Console) -> Result<Exit> {
    let mut catalog = args.common.rocm.catalog();
    let rules = catalog.load(&args.common.suppressions)?;
    let baseline = args.common.output.baseline()?;
    let samples = args.common.samples()?;
    let logs = triage::find_logs(&args.logs, &args.common.output.out)?;
    let out = args.common.output.claim()?;

    let (mut info, start) = (
        common::run_info(
            "triage",
            &args.common.sanitizer.clone().unwrap_or_default(),
            &catalog,
        ),
        Instant::now(),
    );
    info.from_saved_logs = true;
    info.notices.insert(
        0,
        "a saved log carries no proof that a check ran: here a pass means only that no report in it is unexcused"
            .into(),
    );
    let mut assembly = Assembly::new(baseline.as_ref());
    for (position, log) in logs.iter().enumerate() {
        let log_start = Instant::now();
        let verdict = match Interrupted::check() {
            Ok(()) => triage::judge(log, &rules),
            Err(cause) => Verdict::of_problem(Problem::skipped(format!("{cause} before it"))),
        };
        let again = args
            .common
            .again("triage")
            .into_iter()
            .chain([log.path.as_ref().map_or("-".into(), OsString::from)]);
        let details = TestDetails {
            reproduce: text::shell_line(again),
            seconds: text::seconds(log_start.elapsed()),
            ..TestDetails::default()
        };
        console.print(&terminal::test_line(
            assembly.add(position, &log.name, details, verdict),
        ));
    }
    info.seconds = text::seconds(start.elapsed());
    info.interrupted_by = Interrupt::get().signal();
    let mut report = assembly.finish(info, &catalog);
    samples
        .iter()
        .for_each(|samples| report::order_by_heat(&mut report, samples));
    common::conclude(&report, &out, &args.common.output, console)
}
