//! Gives a test its GPUs, inside whatever visibility the job was given, and what it needs of ROCm.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use super::planner::Draft;
use crate::gpu::{Gpu, device_asan, hip_log, visibility};
use crate::process::Invocation;
use crate::sanitizer::Sanitizer;
use crate::toolchain::amdclang;

impl Draft<'_> {
    pub fn set_devices(&self, command: &mut Invocation) {
        if self.planner.gpus.has_hardware {
            self.set_visibility(command);
        }
        name_rocms_symbolizer(command);
        describe_resource_groups(&self.test.gpus.groups, command);
        if self.test.gpus.device_asan && self.planner.settings.sanitizers.contains(Sanitizer::Asan)
        {
            self.set_up_device_asan(command);
            self.ask_for_hip_log(command);
        }
    }

    /// A test that asks for none may still use one, as upstream's do, so it sees all the job's.
    pub fn gpus_at_hand(&self) -> &[Gpu] {
        if self.launch.gpus.is_empty() {
            &self.planner.gpus.gpus
        } else {
            self.launch.gpus
        }
    }

    fn set_visibility(&self, command: &mut Invocation) {
        let allotted = self.gpus_at_hand();
        let visible = match self.own_variable(command, visibility::ROCR) {
            Some(own_list) => visibility::select(allotted, &own_list.to_string_lossy()),
            None => allotted.to_vec(),
        };
        command.set(visibility::ROCR, visibility::list(&visible));
        // The job's other lists are resolved already, and would be applied a second time.
        for name in visibility::ON_TOP.into_iter().chain(["GPU_DEVICE_ORDINAL"]) {
            if !self.test.env.contains_key(name) {
                command.unset(name);
            }
        }
    }

    /// Instrumented device code needs XNACK, and ROCm's ASan libraries ahead of the usual ones.
    fn set_up_device_asan(&self, command: &mut Invocation) {
        for (name, value) in device_asan::VARIABLES {
            if !self.test.env.contains_key(name) {
                command.set(name, value);
            }
        }
        let asan_folders = self
            .planner
            .device_asan_folders
            .get_or_init(device_asan::library_folders);
        let mut folders: Vec<OsString> = asan_folders.iter().map(OsString::from).collect();
        folders.push(command.variable("LD_LIBRARY_PATH").unwrap_or_default());
        folders.retain(|folder| !folder.is_empty());
        command.set("LD_LIBRARY_PATH", folders.join(OsStr::new(":")));
    }

    /// HIP has one log, so a test that sets it up for a purpose of its own keeps it.
    fn ask_for_hip_log(&self, command: &mut Invocation) {
        let is_own = |name| self.test.env.contains_key(name);
        let mut settings = hip_log::SETTINGS.into_iter();
        if is_own(hip_log::FILE_VARIABLE) || settings.any(|(name, _)| is_own(name)) {
            return;
        }
        for (name, value) in hip_log::SETTINGS {
            command.set(name, value);
        }
        let stem = self.launch.folder.join(hip_log::FILE_STEM);
        command.set(hip_log::FILE_VARIABLE, stem);
    }
}

/// amdclang's runtimes look only on `PATH`, where ROCm's symbolizer is not. Each runtime has a
/// variable for it, which gcc's ignore and which the option `external_symbolizer_path` overrides.
fn name_rocms_symbolizer(command: &mut Invocation) {
    let Some(symbolizer) = amdclang::symbolizer() else {
        return;
    };
    for sanitizer in Sanitizer::ALL {
        let name = format!("{}_SYMBOLIZER_PATH", sanitizer.name().to_uppercase());
        if command.variable(&name).is_none() {
            command.set(&name, symbolizer);
        }
    }
}

/// Sets the variables that CTest gives a test with RESOURCE_GROUPS. An id counts within the test's
/// own GPUs.
fn describe_resource_groups(groups: &[Vec<String>], command: &mut Invocation) {
    if groups.is_empty() {
        return;
    }
    command.set("CTEST_RESOURCE_GROUP_COUNT", groups.len().to_string());
    let mut next_id = 0;
    for (number, group) in groups.iter().enumerate() {
        let mut slots_by_type: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for resource_type in group {
            slots_by_type
                .entry(resource_type)
                .or_default()
                .push(format!("id:{next_id},slots:1"));
            next_id += 1;
        }
        let variable = format!("CTEST_RESOURCE_GROUP_{number}");
        let types: Vec<&str> = slots_by_type.keys().copied().collect();
        command.set(&variable, types.join(","));
        for (resource_type, slots) in &slots_by_type {
            command.set(
                &format!("{variable}_{}", resource_type.to_uppercase()),
                slots.join(";"),
            );
        }
    }
}
