//! Checks the kernel settings that get in the way of a sanitizer or of an attacher.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io};

use nix::libc;
use nix::sys::ptrace;
use nix::unistd::Pid;

use super::check::Check;
use super::compilers;
use super::workbench::Workbench;
use crate::toolchain::{Compiler, Family};

const PTRACE: &str = "ptrace";
const ASLR: &str = "ASLR";
/// Every runtime copes with this many bits of randomization.
const SAFE_ASLR_BITS: u32 = 28;
const ASLR_CURE: &str =
    "sysctl vm.mmap_rnd_bits=28, run harness under `setarch -R`, or use a newer compiler";

/// Reads a number from `/proc/sys`, if this kernel has it and this user may see it.
fn setting(name: &str) -> Option<u32> {
    let content = fs::read_to_string(Path::new("/proc/sys").join(name)).ok()?;
    content.trim().parse().ok()
}

/// Checks that one process can attach to another.
pub fn ptrace(bench: &Workbench) -> Check {
    let scope = setting("kernel/yama/ptrace_scope");
    let yama = match scope {
        Some(scope) => format!("kernel.yama.ptrace_scope is {scope}"),
        None => "no Yama".into(),
    };
    match try_to_attach(&bench.harness) {
        Ok(()) => Check::fine(PTRACE, format!("one process attached to another ({yama})")),
        Err(error @ AttachError::NoTarget(_)) => Check::note(PTRACE, format!("{error} ({yama})")),
        Err(error @ AttachError::Refused(_)) => {
            Check::problem(PTRACE, format!("{error} ({yama})"), ptrace_cure(scope))
        }
    }
}

fn ptrace_cure(yama_scope: Option<u32>) -> &'static str {
    match yama_scope {
        Some(3) => "reboot with a lower scope: nothing else undoes 3",
        Some(2) => {
            "sysctl kernel.yama.ptrace_scope=1, or run with CAP_SYS_PTRACE \
             (docker: --cap-add SYS_PTRACE)"
        }
        _ => {
            "leave any debugger or strace, and let the container use ptrace \
             (docker: --cap-add SYS_PTRACE)"
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum AttachError {
    #[error("not tried, for lack of a target: {0}")]
    NoTarget(io::Error),
    #[error("`attach:` tests cannot attach: {0}")]
    Refused(io::Error),
}

/// Has one child attach to another. They are siblings, as in an `attach:` test, because Yama would
/// let a parent trace its child. As there, the target names harness as its tracer, which under
/// Yama's scope 1 admits all of harness's descendants.
fn try_to_attach(harness: &Path) -> Result<(), AttachError> {
    let tracer = libc::c_ulong::from(std::process::id());
    let name_tracer = move || {
        // SAFETY: The call takes only numbers. Without Yama it fails, and is not needed.
        unsafe { libc::prctl(libc::PR_SET_PTRACER, tracer, 0_u64, 0_u64, 0_u64) };
        Ok(())
    };
    let mut cat = Command::new("cat");
    // SAFETY: Between fork and exec, `name_tracer` makes one system call, and neither allocates
    // nor takes a lock.
    unsafe { cat.pre_exec(name_tracer) };
    let mut target = cat
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .map_err(AttachError::NoTarget)?;
    let target_pid = Pid::from_raw(target.id().cast_signed());
    let attach = move || ptrace::seize(target_pid, ptrace::Options::empty()).map_err(Into::into);

    // The attacher attaches before it starts its program, which only has to end soon.
    let mut attacher = Command::new(harness);
    attacher.arg("--version").stdout(Stdio::null());
    // SAFETY: Between fork and exec, `attach` makes one system call, and neither allocates nor
    // takes a lock.
    unsafe { attacher.pre_exec(attach) };
    let outcome = attacher.status();

    // The attacher's exit has detached it, and `wait` closes the pipe that keeps the target alive.
    target.wait().map_err(AttachError::NoTarget)?;
    outcome.map_err(AttachError::Refused)?;
    Ok(())
}

/// Checks that addresses are not randomized more widely than the compiler's runtimes can bear.
pub fn aslr(compiler: &Compiler) -> Check {
    if setting("kernel/randomize_va_space") == Some(0) {
        return Check::fine(ASLR, "turned off");
    }
    let at_risk = runtimes_at_risk(compiler.family().ok(), compilers::major_version(compiler));
    judge_aslr(setting("vm/mmap_rnd_bits"), at_risk)
}

/// Names the runtimes of a compiler that can crash under wide randomization, if any can.
fn runtimes_at_risk(family: Option<Family>, major: Option<u32>) -> Option<&'static str> {
    // LLVM 17 fixed ASan and LSan, and 18.1 fixed TSan. The versions of gcc are estimates, since
    // it imports the runtimes later.
    match (family, major) {
        (Some(Family::Clang), Some(18..)) | (Some(Family::Gcc), Some(15..)) => None,
        (Some(Family::Clang), Some(17)) | (Some(Family::Gcc), Some(14)) => Some("tsan"),
        _ => Some("asan, lsan and tsan"),
    }
}

/// `random_bits` is `None` if the setting could not be read.
fn judge_aslr(random_bits: Option<u32>, at_risk: Option<&str>) -> Check {
    if let Some(bits) = random_bits
        && bits <= SAFE_ASLR_BITS
    {
        return Check::fine(ASLR, format!("vm.mmap_rnd_bits is {bits}"));
    }
    let Some(runtimes) = at_risk else {
        let seen = "this compiler's runtimes cope with any vm.mmap_rnd_bits";
        return Check::fine(ASLR, seen);
    };
    let Some(bits) = random_bits else {
        let seen = format!(
            "only root can read vm.mmap_rnd_bits. If {runtimes} crash on start-up: {ASLR_CURE}"
        );
        return Check::note(ASLR, seen);
    };
    let seen = format!(
        "vm.mmap_rnd_bits is {bits}: this compiler's {runtimes} may crash at random on start-up"
    );
    Check::problem(ASLR, seen, ASLR_CURE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::check::State;

    fn judge_clang(major: u32, random_bits: Option<u32>) -> Check {
        judge_aslr(
            random_bits,
            runtimes_at_risk(Some(Family::Clang), Some(major)),
        )
    }

    #[test]
    fn wide_randomization_is_a_problem_only_for_old_runtimes() {
        assert_eq!(judge_clang(14, Some(28)).state, State::Fine);
        assert_eq!(judge_clang(18, Some(32)).state, State::Fine);
        assert_eq!(judge_clang(14, None).state, State::Note);

        let too_old = judge_clang(16, Some(32));
        assert!(matches!(too_old.state, State::Problem { cure } if cure.contains("setarch -R")));
        let partly_fixed = judge_clang(17, Some(32));
        assert!(partly_fixed.seen.contains("compiler's tsan may"));
    }
}
