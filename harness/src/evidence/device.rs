//! What the files that a test loaded say about its code for the GPU, and what HIP's log says ran.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexSet;

use super::{Evidence, Image, Launched};
use crate::binary::device::{ArchiveSearch, CodeObject, Unreadable, is_runtimes_kernel};
use crate::binary::{self, Binaries};
use crate::gpu::hip_log;
use crate::parse::{self, Item, MAX_LINE_BYTES};
use crate::sanitizer::Sanitizer;
use crate::sys::{Interrupted, Interruptible};
use crate::text::base_name;

const HIP_LIBRARY: &str = "libamdhip64";
const MAX_DISPATCHED_NAMES: usize = 100_000;

#[derive(Debug, Default)]
pub struct DeviceEvidence {
    /// The targets of the test's GPUs.
    pub targets: BTreeSet<String>,
    /// The loaded files that have device code.
    pub carriers: IndexSet<String>,
    /// The HIP runtimes that were loaded.
    pub hip_libraries: IndexSet<String>,
    /// Those of them that were built without ASan.
    pub plain_hip_libraries: IndexSet<String>,

    // The rest is dear to read, and only `Evidence::examine_device_code` fills it in.
    /// What each carrier has for each target.
    pub code: Vec<DeviceCode>,
    /// The program's kernels that HIP dispatched. It is `None` if HIP was not keeping a log.
    pub dispatched: Option<IndexSet<String>>,
    pub is_xnack_off: bool,
}

/// The code objects of one file that one kind of GPU loads.
#[derive(Debug)]
pub struct DeviceCode {
    pub path: String,
    pub target: String,
    pub objects: Result<Arc<[CodeObject]>, Unreadable>,
}

/// What the variables of a `device_asan` test say.
pub struct DeviceSetup {
    pub archives: ArchiveSearch,
    /// True if HIP was told to write its log into the log folder.
    pub has_hip_log: bool,
    pub is_xnack_off: bool,
}

impl DeviceEvidence {
    pub fn of(launched: &Launched<'_>, images: &[Image]) -> Self {
        let mut device = Self {
            targets: launched.gpus.iter().map(|gpu| gpu.target.clone()).collect(),
            ..Self::default()
        };
        if device.targets.is_empty() {
            return device;
        }
        let mut paths = IndexSet::new();
        for image in images {
            paths.insert(&image.executable);
            paths.extend(&image.modules);
        }
        for path in paths {
            let Some(binary) = launched.binaries.get(path) else {
                continue;
            };
            if binary.device_code.is_some() {
                device.carriers.insert(path.clone());
            }
            if base_name(path).starts_with(HIP_LIBRARY) {
                device.hip_libraries.insert(path.clone());
                if !binary.compiled_for.contains(Sanitizer::Asan) {
                    device.plain_hip_libraries.insert(path.clone());
                }
            }
        }
        device
    }

    fn read_code(&mut self, binaries: &Binaries, archives: &ArchiveSearch) {
        for path in &self.carriers {
            for target in &self.targets {
                self.code.push(DeviceCode {
                    path: path.clone(),
                    target: target.clone(),
                    objects: binaries.device_code(Path::new(path), target, archives),
                });
            }
        }
    }

    /// A HIP that lacks the words of the log cannot have written them, so its silence says nothing.
    fn can_hip_log_dispatches(&self) -> bool {
        let words = [hip_log::FILE_VARIABLE, hip_log::DISPATCH_MARK];
        let mut libraries = self.hip_libraries.iter();
        libraries.any(|path| binary::has_constants(Path::new(path), &words))
    }
}

impl Evidence {
    /// Looks into the device code of a `device_asan` test, and reads HIP's logs.
    pub fn examine_device_code(&mut self, launched: &Launched<'_>, setup: &DeviceSetup) {
        self.device.is_xnack_off = setup.is_xnack_off;
        self.device.read_code(launched.binaries, &setup.archives);
        self.outcome.interrupted |= Interrupted::check().is_err();
        if setup.has_hip_log {
            let result = self.read_hip_logs(launched.folder);
            self.note_if_unreadable(launched.folder, result);
            if self.device.dispatched.is_none() && self.device.can_hip_log_dispatches() {
                self.device.dispatched = Some(IndexSet::new());
            }
        }
    }

    fn read_hip_logs(&mut self, folder: &Path) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if hip_log::is_log(&entry.file_name()) && entry.path().is_file() {
                let pid = hip_log::pid_of(&entry.file_name());
                self.read_dispatches(&entry.path())?;
                // HIP's reports of GPU faults go where its log goes, and not to the output.
                parse::parse(Interruptible::regular(&entry.path())?, |item| {
                    if let Item::Block(mut block) = item {
                        block.pid = pid;
                        self.sightings.add(*block);
                    }
                })?;
            }
        }
        Ok(())
    }

    fn read_dispatches(&mut self, path: &Path) -> io::Result<()> {
        let mut log = BufReader::new(Interruptible::regular(path)?);
        let mut line = Vec::new();
        loop {
            line.clear();
            let mut bounded = log.by_ref().take(MAX_LINE_BYTES as u64);
            if bounded.read_until(b'\n', &mut line)? == 0 {
                return Ok(());
            }
            let Some(name) = hip_log::dispatched(&String::from_utf8_lossy(&line)) else {
                continue;
            };
            let names = self.device.dispatched.get_or_insert_default();
            if !is_runtimes_kernel(&name) {
                names.insert(name);
            }
            if names.len() > MAX_DISPATCHED_NAMES {
                return Err(io::Error::other(format!(
                    "HIP's log names more than {MAX_DISPATCHED_NAMES} different kernels"
                )));
            }
        }
    }
}
