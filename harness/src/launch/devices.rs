//! Gives a test its GPUs, inside whatever visibility the job was given.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use super::planner::Draft;
use crate::gpu::{Gpu, device_asan, visibility};
use crate::process::Invocation;
use crate::sanitizer::Sanitizer;

impl Draft<'_> {
    pub fn set_devices(&self, command: &mut Invocation) {
        if self.planner.gpus.has_hardware {
            self.set_visibility(command);
        }
        describe_resource_groups(&self.test.gpus.groups, command);
        if self.test.gpus.device_asan && self.planner.settings.sanitizers.contains(Sanitizer::Asan)
        {
            self.set_up_device_asan(command);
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
        if !self.test.env.contains_key("HSA_XNACK") {
            command.set("HSA_XNACK", "1");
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
