//! Finds the GPUs that this job may use, from the kernel's list, HSA's word and the job's
//! variables.

use std::path::PathBuf;

use super::topology::Topology;
use super::{Gpu, hsa, visibility};
use crate::text;

const TOPOLOGY_VARIABLE: &str = "HARNESS_KFD_TOPOLOGY";

/// What was found out about the machine's GPUs.
#[derive(Clone, Debug, Default)]
pub struct Discovery {
    /// The GPUs that this job may use, in the order that its visibility variables give them.
    pub gpus: Vec<Gpu>,
    /// Sentences that say why GPUs are missing or unconfirmed.
    pub remarks: Vec<String>,
    /// The machine has GPUs, whether or not this job may use them.
    pub has_hardware: bool,
}

pub fn discover() -> Discovery {
    let topology = match std::env::var_os(TOPOLOGY_VARIABLE) {
        Some(path) if !path.is_empty() => Topology::Supplied(PathBuf::from(path)),
        _ => Topology::ThisMachine,
    };
    let listed = topology.gpus();
    if listed.is_empty() {
        return Discovery {
            remarks: vec![format!("{} lists no usable GPU", topology.root().display())],
            ..Discovery::default()
        };
    }

    let mut discovery = Discovery {
        gpus: listed.clone(),
        remarks: Vec::new(),
        has_hardware: true,
    };
    if let Some(list) = variable(visibility::ROCR) {
        discovery.gpus = visibility::select(&listed, &list);
    }
    // A supplied topology describes another machine, of which this one's HSA knows nothing.
    let can_confirm =
        topology == Topology::ThisMachine || variable(hsa::LIBRARY_VARIABLE).is_some();
    if !discovery.gpus.is_empty() && can_confirm {
        discovery.confirm(hsa::ask_child());
    }
    let has_hsa_ruled_out_all = discovery.gpus.is_empty() && !discovery.remarks.is_empty();

    if let Some(list) = visibility::ON_TOP.into_iter().find_map(variable) {
        discovery.gpus = visibility::select(&discovery.gpus, &list);
    }
    if discovery.gpus.is_empty() && !has_hsa_ruled_out_all {
        let all = text::count(listed.len(), "GPU");
        discovery.remarks.push(format!(
            "the *_VISIBLE_DEVICES variables hide all of the {all}"
        ));
    }
    discovery
}

impl Discovery {
    /// Corrects the list by what HSA says, since the kernel still lists a GPU whose driver has
    /// died. HSA's word counts for the targets too.
    fn confirm(&mut self, answer: hsa::Answer) {
        match answer {
            hsa::Answer::NoLibrary => {
                let remark =
                    "the GPUs are unconfirmed: libhsa-runtime64 was not found; set ROCM_PATH";
                self.remarks.push(remark.into());
            }
            hsa::Answer::Failed(error) => {
                self.gpus.clear();
                self.remarks
                    .push(format!("the kernel lists GPUs, but {error}"));
            }
            hsa::Answer::Gpus { targets } => {
                let seen = targets.len();
                if seen < self.gpus.len() {
                    let listed = text::count(self.gpus.len(), "GPU");
                    self.remarks
                        .push(format!("the kernel lists {listed}, but HSA sees {seen}"));
                    self.gpus.truncate(seen);
                }
                for (gpu, target) in self.gpus.iter_mut().zip(targets) {
                    gpu.target = target;
                }
            }
        }
    }
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    Some(value.to_string_lossy().into_owned())
}
