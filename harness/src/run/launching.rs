//! Carries out one launch plan, and collects what it leaves behind.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::unistd::{self, Whence};

use super::checkpoints::Checkpoints;
use crate::binary::Binaries;
use crate::evidence::{Evidence, Launched};
use crate::launch::{LaunchPlan, PlanError};
use crate::process::Slot;
use crate::protocol::{EVENTS_FILE, SETTINGS_FILE};
use crate::record::StandardInput;

/// A launch that has ended.
pub struct Finished {
    pub plan: LaunchPlan,
    pub evidence: Evidence,
    pub notices: Vec<String>,
}

pub fn carry_out(
    plan: LaunchPlan,
    input: &StandardInput,
    slot: &mut Slot<'_>,
    binaries: &Binaries,
) -> Result<Finished, PlanError> {
    let folder = plan.folder();
    prepare_folder(&plan).map_err(PlanError::cannot_prepare(folder))?;
    rewind(input).map_err(PlanError::cannot_prepare(Path::new("standard input")))?;
    let mut checkpoints = Checkpoints::new(folder);
    let outcome = slot.run(&plan.job, &mut |update| checkpoints.answer(update));
    // Nobody needs the settings now. If the test removed the folder, the evidence says so.
    let _ = fs::remove_file(folder.join(SETTINGS_FILE));

    let command = &plan.job.command;
    let tools: Vec<PathBuf> = plan.expected_tools.iter().map(PathBuf::from).collect();
    let library_path = command.variable("LD_LIBRARY_PATH");
    let launched = Launched {
        folder,
        program: Path::new(&command.program),
        subject: plan.subject(),
        tools: &tools,
        is_under_rocprofv3: plan.is_under_rocprofv3,
        library_path: library_path.as_deref(),
    };
    let mut evidence = Evidence::collect(&launched, outcome, binaries);
    let notices = checkpoints.add_to(&mut evidence);
    Ok(Finished {
        plan,
        evidence,
        notices,
    })
}

/// Writes the files that the probe expects.
fn prepare_folder(plan: &LaunchPlan) -> io::Result<()> {
    let folder = plan.folder();
    fs::create_dir_all(folder)?;
    fs::write(folder.join(SETTINGS_FILE), plan.probe.encode())?;
    let events = File::create(folder.join(EVENTS_FILE))?;
    if unistd::geteuid().is_root() {
        // A process that gives up root must still be able to say that it is there.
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
