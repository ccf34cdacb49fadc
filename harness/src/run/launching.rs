//! Carries out one launch plan, and collects what it leaves behind.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use nix::unistd::{self, Whence};

use super::checkpoints::Checkpoints;
use super::{Context, foreground};
use crate::binary::device::ArchiveSearch;
use crate::evidence::device::DeviceSetup;
use crate::evidence::{Evidence, Launched, Loads};
use crate::gpu::{device_asan, hip_log};
use crate::launch::{LEAK_RULES_FILE, LaunchPlan, PlanError};
use crate::leaks::Installations;
use crate::process::debugger::Session;
use crate::process::{Outcome, Slot};
use crate::protocol::{EVENTS_FILE, REPORT_LOG_PREFIX, SETTINGS_FILE};
use crate::record::{OsText, StandardInput};
use crate::sanitizer::Sanitizer;

/// A launch that has ended.
pub struct Finished {
    pub plan: LaunchPlan,
    pub evidence: Evidence,
    pub notices: Vec<String>,
}

/// `position` is the test's index in the suite.
pub fn carry_out(
    plan: LaunchPlan,
    position: usize,
    slot: &mut Slot<'_>,
    context: &Context<'_>,
) -> Result<Finished, PlanError> {
    let folder = plan.folder();
    prepare_folder(&plan).map_err(PlanError::cannot_prepare(folder))?;
    let input = context.request.standard_input();
    if !plan.probe.is_debugged {
        rewind(input).map_err(PlanError::cannot_prepare(Path::new("standard input")))?;
    }
    let launched = launched(&plan, position, context);
    let mut checkpoints = Checkpoints::new(&launched);
    let mut launch = || slot.run(&plan.job, &mut |update| checkpoints.answer(update));
    let outcome = if plan.probe.is_debugged {
        debug(&plan, input)
    } else if context.foreground == Some(position) && !plan.is_second_look {
        foreground::showing(Path::new(&plan.job.output), launch)
    } else {
        launch()
    };
    // Nobody needs the settings now. If the test removed the folder, the evidence says so.
    let _ = fs::remove_file(folder.join(SETTINGS_FILE));

    let (mut evidence, notices) = checkpoints.finish(outcome);
    let planner = &context.planner;
    if planner.suite.tests[position].gpus.device_asan
        && planner.settings.sanitizers.contains(Sanitizer::Asan)
    {
        evidence.examine_device_code(&launched, &device_setup(&plan));
    }
    Ok(Finished {
        plan,
        evidence,
        notices,
    })
}

fn debug(plan: &LaunchPlan, input: &StandardInput) -> Outcome {
    let command = &plan.job.command;
    let session = Session {
        command,
        input: match input {
            StandardInput::File { path, .. } => path.as_ref().map(OsText::as_path),
            StandardInput::Nothing | StandardInput::Stream => None,
        },
        log_prefix: &plan.folder().join(REPORT_LOG_PREFIX),
    };
    session.run()
}

/// All that is needed to read what a launch of `plan` leaves behind.
pub fn launched<'a>(
    plan: &'a LaunchPlan,
    position: usize,
    context: &'a Context<'_>,
) -> Launched<'a> {
    let command = &plan.job.command;
    let cwd = Path::new(&command.cwd);
    let tests_root = command
        .variable("ROCM_PATH")
        .filter(|root| !root.is_empty());
    let roots = context
        .rocm_root
        .iter()
        .cloned()
        .chain(tests_root.map(|root| cwd.join(root)));
    Launched {
        folder: plan.folder(),
        program: Path::new(&command.program),
        subject: plan.subject(),
        tools: &plan.expected_tools,
        is_under_rocprofv3: plan.is_under_rocprofv3,
        library_path: command.variable("LD_LIBRARY_PATH"),
        cwd,
        gpus: &plan.gpus,
        has_slow_unwinder: plan.has_slow_unwinder,
        tracks_handles: context.planner.suite.tests[position].track_handles,
        proof_prefix: &plan.probe.proof_prefix,
        rules: context.planner.rules.of_test(position),
        installations: Installations {
            rocm_roots: roots.filter_map(|root| root.canonicalize().ok()).collect(),
        },
        binaries: &context.planner.binaries,
        names: &context.names,
        loads: Loads::default(),
    }
}

fn device_setup(plan: &LaunchPlan) -> DeviceSetup {
    let command = &plan.job.command;
    let paths = |name| {
        let list = command.variable(name).unwrap_or_default();
        let entries = std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty());
        entries
            .map(|path| Path::new(&command.cwd).join(path))
            .collect()
    };
    let our_log = plan.folder().join(hip_log::FILE_STEM);
    DeviceSetup {
        archives: ArchiveSearch {
            only: paths("ROCM_KPACK_PATH"),
            first: paths("ROCM_KPACK_PATH_PREFIX"),
        },
        has_hip_log: command.variable(hip_log::FILE_VARIABLE) == Some(our_log.into()),
        is_xnack_off: command.variable(device_asan::XNACK_VARIABLE) != Some("1".into()),
    }
}

/// Writes the files that the probe expects.
fn prepare_folder(plan: &LaunchPlan) -> io::Result<()> {
    let folder = plan.folder();
    fs::create_dir_all(folder)?;
    fs::write(folder.join(SETTINGS_FILE), plan.probe.encode())?;
    if let Some(rules) = &plan.runtimes_leak_rules {
        fs::write(folder.join(LEAK_RULES_FILE), rules)?;
    }
    let events = File::create(folder.join(EVENTS_FILE))?;
    if unistd::geteuid().is_root() {
        // A process that gives up root must still be able to say that it is there, and to make its
        // logs. The sticky bit keeps it from touching those of others.
        fs::set_permissions(folder, Permissions::from_mode(0o1777))?;
        events.set_permissions(Permissions::from_mode(0o666))?;
    }
    Ok(())
}

/// The command shares the offset of harness's standard input, so each launch reads the same bytes.
fn rewind(input: &StandardInput) -> io::Result<()> {
    if let StandardInput::File { offset, .. } = input {
        unistd::lseek(io::stdin(), offset.cast_signed(), Whence::SeekSet)?;
    }
    Ok(())
}
