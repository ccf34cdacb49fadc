//! Gives a test its GPUs, inside whatever visibility the job was given.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use super::Context;
use super::attempt::Attempt;
use crate::gpu::{Gpu, device_asan, visibility};
use crate::process::Invocation;
use crate::report::TestDetails;
use crate::sanitizer::Sanitizer;
use crate::suite::Test;
use crate::sys::sync::lock;
use crate::verdict::Problem;

impl Attempt<'_> {
    pub fn set_devices(&self, command: &mut Invocation) {
        let (context, test) = (self.context, self.test());
        if context.gpus.has_hardware {
            // A test that asks for none may still use one, as upstream's do: it sees all of the job's.
            let allotted: Vec<Gpu> = lock(&context.allotments)
                .get(&self.position)
                .cloned()
                .unwrap_or_else(|| context.gpus.gpus.clone());
            let own = test
                .env
                .contains_key(visibility::ROCR)
                .then(|| command.variable(visibility::ROCR))
                .flatten();
            let visible = own.map_or_else(
                || allotted.clone(),
                |list| visibility::select(&allotted, &list.to_string_lossy()),
            );
            command.set(visibility::ROCR, visibility::list(&visible));
            // The job's are resolved already, and would be applied a second time.
            let inherited = visibility::ON_TOP
                .into_iter()
                .chain(["GPU_DEVICE_ORDINAL"])
                .filter(|name| !test.env.contains_key(*name));
            command
                .env
                .extend(inherited.map(|name| (name.into(), None)));
        }
        describe_resource_groups(&test.gpus.groups, command);
        if test.gpus.device_asan && context.settings.sanitizers.contains(Sanitizer::Asan) {
            if !test.env.contains_key("HSA_XNACK") {
                command.set("HSA_XNACK", "1");
            }
            let first = context
                .device_asan_folders
                .get_or_init(device_asan::library_folders)
                .iter()
                .map(OsString::from);
            let folders: Vec<OsString> = first
                .chain(command.variable("LD_LIBRARY_PATH"))
                .filter(|list| !list.is_empty())
                .collect();
            command.set("LD_LIBRARY_PATH", folders.join(OsStr::new(":")));
        }
    }
}

/// The variables that CTest gives a test with RESOURCE_GROUPS. An id counts within the test's own GPUs.
fn describe_resource_groups(groups: &[Vec<String>], command: &mut Invocation) {
    if !groups.is_empty() {
        command.set("CTEST_RESOURCE_GROUP_COUNT", groups.len().to_string());
    }
    let mut ids = 0..;
    for (number, group) in groups.iter().enumerate() {
        let mut by_type: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        group.iter().zip(&mut ids).for_each(|(name, id)| {
            by_type
                .entry(name)
                .or_default()
                .push(format!("id:{id},slots:1"))
        });
        let variable = format!("CTEST_RESOURCE_GROUP_{number}");
        command.set(
            &variable,
            by_type.keys().copied().collect::<Vec<_>>().join(","),
        );
        by_type.iter().for_each(|(name, allotted)| {
            command.set(
                &format!("{variable}_{}", name.to_uppercase()),
                allotted.join(";"),
            )
        });
    }
}

/// For a target without `xnack+` the compiler only warns, and checks nothing on the device.
pub fn device_blindness(
    context: &Context<'_>,
    test: &Test,
    details: &TestDetails,
) -> Option<Problem> {
    let may_check = |path: &String| {
        context
            .binaries
            .get(path)
            .is_some_and(|binary| binary.may_have_xnack_code)
    };
    let is_blind = test.gpus.device_asan
        && context.settings.sanitizers.contains(Sanitizer::Asan)
        && !details.instrumented_modules.keys().any(may_check);
    is_blind.then(|| {
        let cure = "build with -fsanitize=address -shared-libsan and an --offload-arch that ends in :xnack+";
        Problem::unchecked(
            "no instrumented module has device code for an xnack+ target, so nothing was checked on the GPU",
            cure,
        )
    })
}
