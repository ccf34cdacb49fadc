//! Kernel settings that get in a sanitizer's or an attacher's way.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use nix::sys::ptrace;
use nix::unistd::Pid;

use super::check::Check;
use super::compilers;
use super::workbench::Workbench;
use crate::toolchain::{Compiler, Family};

fn setting(name: &str) -> Option<u32> {
    std::fs::read_to_string(format!("/proc/sys/{name}"))
        .ok()?
        .trim()
        .parse()
        .ok()
}

pub fn ptrace(bench: &Workbench) -> Check {
    const SUBJECT: &str = "ptrace";
    let scope = setting("kernel/yama/ptrace_scope");
    let yama = scope.map_or_else(
        || "no Yama".into(),
        |scope| format!("kernel.yama.ptrace_scope is {scope}"),
    );
    match try_to_attach(bench) {
        Ok(Ok(())) => Check::fine(SUBJECT, format!("one process attached to another ({yama})")),
        Ok(Err(refusal)) => {
            let cure = match scope {
                Some(3) => "reboot with a lower scope: nothing else undoes 3",
                Some(1 | 2) => {
                    "sysctl kernel.yama.ptrace_scope=0, or run with CAP_SYS_PTRACE (docker: --cap-add SYS_PTRACE)"
                }
                _ => {
                    "leave any debugger or strace, and let the container use ptrace (docker: --cap-add SYS_PTRACE)"
                }
            };
            Check::problem(
                SUBJECT,
                format!("`attach:` tests cannot attach: {refusal} ({yama})"),
                cure,
            )
        }
        Err(error) => Check::note(
            SUBJECT,
            format!("not tried, for lack of a target: {error} ({yama})"),
        ),
    }
}

/// Between siblings, as in an `attach:` test: Yama would let a parent trace its child.
/// The inner result is the attacher's.
fn try_to_attach(bench: &Workbench) -> io::Result<io::Result<()>> {
    let mut target = Command::new("cat")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let pid = Pid::from_raw(target.id().cast_signed());
    let mut attacher = Command::new(&bench.harness);
    attacher.arg("--version").stdout(Stdio::null());
    // SAFETY: between fork and exec the closure makes one system call, and neither allocates nor locks.
    unsafe { attacher.pre_exec(move || Ok(ptrace::seize(pid, ptrace::Options::empty())?)) };
    // The attacher's exit detaches it, and `wait` closes the pipe that keeps the target alive.
    let attached = attacher.status().map(drop);
    target.wait()?;
    Ok(attached)
}

pub fn aslr(compiler: &Compiler) -> Check {
    if setting("kernel/randomize_va_space") == Some(0) {
        return Check::fine("ASLR", "turned off");
    }
    judge_aslr(
        setting("vm/mmap_rnd_bits"),
        compiler
            .family()
            .ok()
            .zip(compilers::major_version(compiler)),
    )
}

fn judge_aslr(bits: Option<u32>, compiler: Option<(Family, u32)>) -> Check {
    const SUBJECT: &str = "ASLR";
    const SAFE_BITS: u32 = 28;
    const CURE: &str =
        "sysctl vm.mmap_rnd_bits=28, run harness under `setarch -R`, or use a newer compiler";
    // LLVM 17 fixed ASan and LSan, and 18.1 TSan. gcc's limits are estimates: it imports the runtimes later.
    let at_risk = match compiler {
        Some((Family::Clang, 18..) | (Family::Gcc, 15..)) => None,
        Some((Family::Clang, 17) | (Family::Gcc, 14)) => Some("tsan"),
        _ => Some("asan, lsan and tsan"),
    };
    match (bits, at_risk) {
        (Some(bits @ ..=SAFE_BITS), _) => {
            Check::fine(SUBJECT, format!("vm.mmap_rnd_bits is {bits}"))
        }
        (_, None) => Check::fine(
            SUBJECT,
            "this compiler's runtimes cope with any vm.mmap_rnd_bits",
        ),
        (Some(bits), Some(names)) => {
            let seen = format!(
                "vm.mmap_rnd_bits is {bits}: this compiler's {names} may crash at random on start-up"
            );
            Check::problem(SUBJECT, seen, CURE)
        }
        (None, Some(names)) => Check::note(
            SUBJECT,
            format!("only root can read vm.mmap_rnd_bits. If {names} crash on start-up: {CURE}"),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::super::check::State;
    use super::*;

    #[test]
    fn wide_randomization_is_a_problem_only_for_old_runtimes() {
        let clang = |bits, major| judge_aslr(bits, Some((Family::Clang, major)));
        assert_eq!(clang(Some(28), 14).state, State::Fine);
        assert_eq!(clang(Some(32), 18).state, State::Fine);
        assert_eq!(clang(None, 14).state, State::Note);
        assert!(
            matches!(clang(Some(32), 16).state, State::Problem { cure } if cure.contains("setarch -R"))
        );
        assert!(clang(Some(32), 17).seen.contains("compiler's tsan may"));
    }
}
