//! The settings file, which probe/base/settings.c reads, and the `LD_PRELOAD` that loads the probe.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};

use super::names::{Name, OptionGroup, RELAUNCH_MARK, SettingKey};
use crate::binary::runtime_kind;
use crate::finding::{PROBE_FILE_NAME, SHIM_FILE_NAME};
use crate::sanitizer::{LeakCheck, Sanitizer};
use crate::toolchain::programs;

/// What the probe is to do in every process of one test.
///
/// Paths are `OsString`s, because serde refuses a `PathBuf` that is not UTF-8.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The log folder as the options name it, which may be through a link.
    pub folder: OsString,
    /// The log folder as the kernel names it.
    pub real_folder: OsString,
    /// The probe itself.
    pub library: OsString,
    /// The library that tracks GPU handles, if the test asks for that.
    pub shim: Option<OsString>,
    /// The runtime to preload into workloads that have none.
    pub runtime: Option<OsString>,
    /// The test's own program, which is a workload even in a system folder.
    pub subject: Option<OsString>,
    /// Whether installed shells and interpreters get `runtime` too.
    pub preload_interpreters: bool,
    pub leak_check: LeakCheck,
    /// Whether the runtime is given the leak rules, and so needs its symbolizer in a check.
    pub runtime_has_leak_rules: bool,
    /// Whether the probe writes LLVM profiles where their runtime does not.
    pub coverage: bool,
    /// Whether the target of an `attach:` test looks for requests to list its heap.
    pub lists_heap: bool,
    /// Whether the test runs under a debugger, which would stop at the errors that the probe plants.
    pub is_debugged: bool,
    /// How the files begin that say a canary was seen. Tests that share it may rely on each
    /// other's canaries.
    pub proof_prefix: OsString,
    /// The whole value of each sanitizer's options variable.
    pub whole: BTreeMap<Sanitizer, String>,
    /// The end of `whole`, which the probe appends again if a wrapper changes the variable.
    pub forced: BTreeMap<Sanitizer, String>,
    /// The signal that stops the target of an `attach:` test.
    pub stop_signal: Option<i32>,
    /// The Unix stream socket at which harness answers checkpoints. Without one, the probe passes
    /// them by and records nothing.
    pub checkpoint_socket: Option<OsString>,
}

impl Settings {
    /// The command's `LD_PRELOAD`: the probe, the shim, and then the libraries in the test's `own` list.
    ///
    /// With `runtime_first`, the runtime comes before them, for the command's process alone.
    pub fn preload_list(&self, own: &OsStr, runtime_first: bool) -> OsString {
        let mut list = OsString::new();
        if runtime_first && let Some(runtime) = &self.runtime {
            list.push(runtime);
            list.push(RELAUNCH_MARK);
        }
        list.push(&self.library);
        if let Some(shim) = &self.shim {
            list.push(":");
            list.push(shim);
        }
        let (_, libraries) = split_preload(own);
        for library in libraries {
            list.push(":");
            list.push(library);
        }
        list
    }

    /// The content of the settings file: `KEY=VALUE` entries, each ended by a NUL.
    ///
    /// It also holds the pid of this process, whose descendants may trace an attach test's target.
    pub fn encode(&self) -> Vec<u8> {
        let mut file = Vec::new();
        for &key in SettingKey::ALL {
            append_entry(&mut file, key.word(), &self.value_of(key));
        }
        for &group in OptionGroup::ALL {
            for (sanitizer, options) in self.options_in(group) {
                let key = format!("{}.{}", group.word(), sanitizer.options_variable());
                append_entry(&mut file, &key, options.as_ref());
            }
        }
        file
    }

    /// A path that is absent is written as an empty value, and a signal that is absent as 0.
    fn value_of(&self, key: SettingKey) -> OsString {
        match key {
            SettingKey::Folder => self.folder.clone(),
            SettingKey::RealFolder => self.real_folder.clone(),
            SettingKey::Library => self.library.clone(),
            SettingKey::Shim => self.shim.clone().unwrap_or_default(),
            SettingKey::Runtime => self.runtime.clone().unwrap_or_default(),
            SettingKey::Subject => self.subject.clone().unwrap_or_default(),
            SettingKey::ProofPrefix => self.proof_prefix.clone(),
            SettingKey::CheckpointSocket => self.checkpoint_socket.clone().unwrap_or_default(),
            SettingKey::StopSignal => self.stop_signal.unwrap_or(0).to_string().into(),
            SettingKey::HarnessPid => std::process::id().to_string().into(),
            SettingKey::PreloadInterpreters => flag(self.preload_interpreters),
            SettingKey::Coverage => flag(self.coverage),
            SettingKey::ListsHeap => flag(self.lists_heap),
            SettingKey::IsDebugged => flag(self.is_debugged),
            SettingKey::CheckLeaks => flag(self.leak_check != LeakCheck::Off),
            SettingKey::ProveLeakCheck => flag(self.leak_check == LeakCheck::Owed),
            SettingKey::RuntimeHasLeakRules => flag(self.runtime_has_leak_rules),
            SettingKey::SystemFolders => word_list(programs::SYSTEM_FOLDERS),
            SettingKey::Interpreters => word_list(programs::INTERPRETERS),
            SettingKey::Utilities => word_list(programs::utilities()),
        }
    }

    fn options_in(&self, group: OptionGroup) -> &BTreeMap<Sanitizer, String> {
        match group {
            OptionGroup::Whole => &self.whole,
            OptionGroup::Forced => &self.forced,
        }
    }
}

fn append_entry(file: &mut Vec<u8>, key: &str, value: &OsStr) {
    file.extend_from_slice(key.as_bytes());
    file.push(b'=');
    file.extend_from_slice(value.as_bytes());
    file.push(0);
}

fn flag(is_on: bool) -> OsString {
    OsString::from(if is_on { "1" } else { "0" })
}

/// Every word is followed by a colon, the last one too.
fn word_list(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> OsString {
    let mut list = OsString::new();
    for word in words {
        list.push(word);
        list.push(":");
    }
    list
}

/// Parts a test's `LD_PRELOAD` into the runtime that it asks for and the other libraries.
///
/// The probe gives that runtime only to processes that have none, so that two never meet. The
/// probe and the shim of an outer harness are left out.
pub fn split_preload(list: &OsStr) -> (Option<&OsStr>, Vec<&OsStr>) {
    let mut runtime = None;
    let mut libraries = Vec::new();
    for bytes in list.as_bytes().split(|byte| b": ".contains(byte)) {
        let is_named = |name: &str| bytes.ends_with(name.as_bytes());
        if bytes.is_empty() || is_named(PROBE_FILE_NAME) || is_named(SHIM_FILE_NAME) {
            continue;
        }
        let entry = OsStr::from_bytes(bytes);
        if !is_exclusive_runtime(entry) {
            libraries.push(entry);
        } else if runtime.is_none() {
            runtime = Some(entry);
        }
    }
    (runtime, libraries)
}

/// gcc's libubsan is made to run beside another runtime, so it counts as an ordinary library.
fn is_exclusive_runtime(library: &OsStr) -> bool {
    let name = library.to_string_lossy();
    match runtime_kind(&name) {
        Some(Sanitizer::Ubsan) => name.contains("libclang_rt"),
        Some(_) => true,
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings() -> Settings {
        Settings {
            folder: "/link".into(),
            real_folder: OsStr::from_bytes(b"/logs/\xff").into(),
            library: "/probe.so".into(),
            shim: None,
            runtime: Some("/liblsan.so.0".into()),
            subject: None,
            preload_interpreters: false,
            leak_check: LeakCheck::Incidental,
            coverage: true,
            lists_heap: false,
            is_debugged: false,
            proof_prefix: "/proof-".into(),
            whole: BTreeMap::from([(Sanitizer::Asan, "a=1:b=2".into())]),
            forced: BTreeMap::from([(Sanitizer::Asan, "b=2".into())]),
            runtime_has_leak_rules: false,
            stop_signal: Some(15),
            checkpoint_socket: Some("/socket".into()),
        }
    }

    #[test]
    fn the_file_holds_entries_that_each_end_in_a_nul() {
        let file = settings().encode();
        let entries: Vec<&[u8]> = file.split_inclusive(|&byte| byte == 0).collect();
        let expected: [&[u8]; 8] = [
            b"real_folder=/logs/\xff\0",
            b"subject=\0",
            b"checkpoint_socket=/socket\0",
            b"stop_signal=15\0",
            b"check_leaks=1\0",
            b"prove_leak_check=0\0",
            b"whole.ASAN_OPTIONS=a=1:b=2\0",
            b"forced.ASAN_OPTIONS=b=2\0",
        ];
        for entry in expected {
            assert!(entries.contains(&entry), "{}", entry.escape_ascii());
        }
    }

    #[test]
    fn settings_survive_json_even_if_a_path_is_not_utf8() {
        let json = serde_json::to_string(&settings()).unwrap();
        assert_eq!(serde_json::from_str::<Settings>(&json).unwrap(), settings());
    }

    #[test]
    fn the_probe_is_preloaded_before_the_libraries_of_the_test() {
        let own = OsStr::new("a.so libasan.so.8:b.so");
        assert_eq!(settings().preload_list(own, false), "/probe.so:a.so:b.so");
        assert_eq!(
            settings().preload_list(own, true),
            "/liblsan.so.0: :/probe.so:a.so:b.so"
        );
    }

    #[test]
    fn a_preload_list_gives_its_first_runtime_and_loses_an_outer_probe() {
        let list = format!("/x/{PROBE_FILE_NAME}::libubsan.so.1 libasan.so.8:liblsan.so.0:a.so");
        let (runtime, libraries) = split_preload(list.as_ref());
        assert_eq!(runtime.unwrap(), "libasan.so.8");
        assert_eq!(libraries, ["libubsan.so.1", "a.so"]);
    }
}
