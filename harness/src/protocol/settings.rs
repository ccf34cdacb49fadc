//! The settings file that probe/settings.c reads.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::binary::runtime_kind;
use crate::finding::PROBE_FILE_NAME;
use crate::sanitizer::{LeakCheck, Options, Sanitizer};
use crate::toolchain::programs;

pub const SETTINGS_VARIABLE: &str = "HARNESS_PROBE";
pub const SETTINGS_FILE: &str = "probe-settings";
pub const EVENTS_FILE: &str = "probe-events";

pub struct ProbeSettings<'a> {
    /// The log folder as the options name it.
    pub folder: &'a str,
    pub real_folder: &'a Path,
    pub library: &'a Path,
    /// For workloads that have none.
    pub runtime: Option<&'a Path>,
    /// The test's own program, which is a workload even in a system folder.
    pub subject: Option<&'a Path>,
    pub preload_interpreters: bool,
    pub leak_check: LeakCheck,
    pub coverage: bool,
    /// Tests that share it may rely on each other's canaries.
    pub proof_prefix: &'a Path,
    pub options: &'a Options,
    pub symbolizer: Option<&'a str>,
    pub stop_signal: Option<nix::sys::signal::Signal>,
}

impl ProbeSettings<'_> {
    /// The command's `LD_PRELOAD`: the probe, then the libraries in `own`.
    pub fn preload_list(&self, own: &OsStr, runtime_first: bool) -> OsString {
        // The mark of probe/environment.c: what precedes it is for this one process.
        let mut list = self
            .runtime
            .filter(|_| runtime_first)
            .map(|runtime| [runtime.as_os_str(), ": :".as_ref()].join(OsStr::new("")))
            .unwrap_or_default();
        list.push(
            [&[self.library.as_os_str()], &*split_preload(own).1]
                .concat()
                .join(OsStr::new(":")),
        );
        list
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut file = Vec::new();
        let mut set = |key: &str, value: &OsStr| {
            file.extend([key.as_bytes(), b"=", value.as_bytes(), b"\0"].concat())
        };
        let list = |words: &mut dyn Iterator<Item = &str>| {
            OsString::from(words.flat_map(|word| [word, ":"]).collect::<String>())
        };
        let flag = |value: bool| OsStr::new(if value { "1" } else { "0" });

        set("folder", self.folder.as_ref());
        set("real_folder", self.real_folder.as_ref());
        set("library", self.library.as_ref());
        set(
            "runtime",
            self.runtime.map(Path::as_os_str).unwrap_or_default(),
        );
        set(
            "subject",
            self.subject.map(Path::as_os_str).unwrap_or_default(),
        );
        set("proof_prefix", self.proof_prefix.as_ref());
        set("symbolizer", self.symbolizer.unwrap_or_default().as_ref());
        set(
            "stop_signal",
            self.stop_signal
                .map_or(0, |signal| signal as i32)
                .to_string()
                .as_ref(),
        );
        set("harness_pid", std::process::id().to_string().as_ref());
        set("preload_interpreters", flag(self.preload_interpreters));
        set("coverage", flag(self.coverage));
        set("check_leaks", flag(self.leak_check != LeakCheck::Off));
        set("prove_leak_check", flag(self.leak_check == LeakCheck::Owed));
        set(
            "system_folders",
            &list(&mut programs::SYSTEM_FOLDERS.iter().copied()),
        );
        set(
            "interpreters",
            &list(&mut programs::INTERPRETERS.iter().copied()),
        );
        set("utilities", &list(&mut programs::utilities()));
        for (group, values) in [
            ("whole", &self.options.whole),
            ("forced", &self.options.forced),
        ] {
            for (variable, value) in values {
                set(
                    &format!("{group}.{}", variable.options_variable()),
                    value.as_ref(),
                );
            }
        }
        file
    }
}

/// Parts a test's `LD_PRELOAD` into the runtime that it asks for and the other libraries.
///
/// The probe gives that runtime only to processes that have none, so that two never meet.
pub fn split_preload(list: &OsStr) -> (Option<&OsStr>, Vec<&OsStr>) {
    let entries = list
        .as_bytes()
        .split(|byte| b": ".contains(byte))
        .filter(|entry| !entry.is_empty())
        .map(OsStr::from_bytes);
    let is_runtime = |entry: &&OsStr| {
        let name = entry.to_string_lossy();
        runtime_kind(&name)
            .is_some_and(|kind| kind != Sanitizer::Ubsan || name.contains("libclang_rt"))
    };
    let is_outer_probe = |entry: &&OsStr| entry.as_bytes().ends_with(PROBE_FILE_NAME.as_bytes());
    let (runtimes, others): (Vec<_>, Vec<_>) = entries
        .filter(|entry| !is_outer_probe(entry))
        .partition(is_runtime);
    (runtimes.first().copied(), others)
}
