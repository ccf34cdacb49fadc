//! AMD GPUs: which there are, which this job may use, and which each test gets.

pub mod device_asan;
pub mod hsa;
mod topology;
pub mod visibility;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::text;

const TOPOLOGY_VARIABLE: &str = "HARNESS_KFD_TOPOLOGY";
const KERNELS_TOPOLOGY: &str = "/sys/class/kfd/kfd/topology";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Gpu {
    /// What `ROCR_VISIBLE_DEVICES` calls it.
    pub index: usize,
    /// Such as `gfx90a`.
    pub target: String,
    /// `GPU-` and 16 hex digits, where the hardware has one.
    pub uuid: Option<String>,
}

impl Gpu {
    /// `wanted` holds targets, each perhaps ending in `*`. If it is empty, any GPU fits.
    pub fn fits(&self, wanted: &[String]) -> bool {
        let is_named = |name: &String| {
            name.strip_suffix('*')
                .map_or(self.target == *name, |start| self.target.starts_with(start))
        };
        wanted.is_empty() || wanted.iter().any(is_named)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Discovery {
    /// Those that this job may use, in the order that its visibility gives them.
    pub gpus: Vec<Gpu>,
    /// Why GPUs are missing or unconfirmed.
    pub remarks: Vec<String>,
    /// The machine has GPUs, whether or not this job may use them.
    pub has_hardware: bool,
}

pub fn discover() -> Discovery {
    let supplied = std::env::var_os(TOPOLOGY_VARIABLE)
        .filter(|path| !path.is_empty())
        .map(PathBuf::from);
    let root = supplied.clone().unwrap_or_else(|| KERNELS_TOPOLOGY.into());
    let all = topology::read(&root, supplied.is_none());
    let mut discovery = Discovery {
        has_hardware: !all.is_empty(),
        ..Discovery::default()
    };
    if all.is_empty() {
        discovery
            .remarks
            .push(format!("{} lists no usable GPU", root.display()));
        return discovery;
    }

    let variable =
        |name: &str| std::env::var_os(name).map(|list| list.to_string_lossy().into_owned());
    let mut gpus = variable(visibility::ROCR)
        .map_or_else(|| all.clone(), |list| visibility::select(&all, &list));
    // A supplied tree describes another machine, of which this one's HSA knows nothing.
    if !gpus.is_empty() && (supplied.is_none() || variable(hsa::LIBRARY_VARIABLE).is_some()) {
        discovery
            .remarks
            .extend(confirm(&mut gpus, hsa::ask_child()));
    }
    let confirmed = gpus.len();
    if let Some(list) = visibility::ON_TOP.into_iter().find_map(variable) {
        gpus = visibility::select(&gpus, &list);
    }
    if gpus.is_empty() && (confirmed > 0 || discovery.remarks.is_empty()) {
        discovery.remarks.push(format!(
            "the *_VISIBLE_DEVICES variables hide all of the {}",
            text::count(all.len(), "GPU")
        ));
    }
    Discovery { gpus, ..discovery }
}

/// The kernel lists a GPU also when its driver has died. HSA's word counts, for the targets too.
fn confirm(gpus: &mut Vec<Gpu>, answer: hsa::Answer) -> Option<String> {
    match answer {
        hsa::Answer::NoLibrary => {
            Some("the GPUs are unconfirmed: libhsa-runtime64 was not found; set ROCM_PATH".into())
        }
        hsa::Answer::Failed(cause) => {
            gpus.clear();
            Some(format!("the kernel lists GPUs, but {cause}"))
        }
        hsa::Answer::Gpus(targets) => {
            let remark = (targets.len() < gpus.len()).then(|| {
                format!(
                    "the kernel lists {}, but HSA sees {}",
                    text::count(gpus.len(), "GPU"),
                    targets.len()
                )
            });
            gpus.truncate(targets.len());
            gpus.iter_mut()
                .zip(targets)
                .for_each(|(gpu, target)| gpu.target = target);
            remark
        }
    }
}
