//! Finds the GPUs that this job may use, from the kernel's list, HSA's word and the job's
//! variables.

use std::path::PathBuf;

use super::topology::{ListedGpu, Topology};
use super::{Gpu, hsa, visibility};
use crate::text;

const TOPOLOGY_VARIABLE: &str = "HARNESS_KFD_TOPOLOGY";

/// What was found out about the machine's GPUs.
#[derive(Clone, Debug, Default)]
pub struct Discovery {
    /// The GPUs that this job may use, in the order that its visibility variables give them.
    pub gpus: Vec<Gpu>,
    /// The GPUs that the job seems meant to have, but that a fault keeps from it.
    pub lost: Vec<Gpu>,
    /// Sentences that say why GPUs are missing or unconfirmed.
    pub remarks: Vec<String>,
    /// The machine has GPUs, whether or not this job may use them.
    pub has_hardware: bool,
}

pub fn discover() -> Discovery {
    let discovery = search();
    log::info!("found {}", text::count(discovery.gpus.len(), "usable GPU"));
    for gpu in &discovery.gpus {
        log::info!("{gpu:?}");
    }
    for remark in &discovery.remarks {
        log::info!("{remark}");
    }
    discovery
}

fn search() -> Discovery {
    let topology = match std::env::var_os(TOPOLOGY_VARIABLE) {
        Some(path) if !path.is_empty() => Topology::Supplied(PathBuf::from(path)),
        _ => Topology::ThisMachine,
    };
    let listing = topology.list();
    if listing.usable.is_empty() {
        let are_wanted =
            variable(visibility::ROCR).is_none_or(|list| visibility::asks_for_some(&list));
        let lost = if are_wanted {
            listing.forbidden
        } else {
            Vec::new()
        };
        return Discovery::without_usable_gpu(&topology, lost);
    }

    let mut discovery = Discovery {
        gpus: listing.usable.iter().map(|one| one.gpu.clone()).collect(),
        has_hardware: true,
        ..Discovery::default()
    };
    let rocr_list = variable(visibility::ROCR);
    if let Some(list) = &rocr_list {
        discovery.narrow(visibility::ROCR, list);
    }
    // A supplied topology describes another machine, of which this one's HSA knows nothing.
    let can_confirm =
        topology == Topology::ThisMachine || variable(hsa::LIBRARY_VARIABLE).is_some();
    if !discovery.gpus.is_empty() && can_confirm {
        discovery.confirm(hsa::ask_child(), &listing.usable);
    }
    for name in visibility::ON_TOP {
        if let Some(list) = variable(name) {
            if rocr_list.as_ref() != Some(&list) || !discovery.is_copy(&list) {
                discovery.narrow(name, &list);
            }
            break;
        }
    }
    discovery
}

impl Discovery {
    /// Returns whether only the loss of GPUs keeps a test from having `count` of `targets`.
    pub fn has_lost(&self, count: usize, targets: &[String]) -> bool {
        let fitting = |gpus: &[Gpu]| gpus.iter().filter(|gpu| gpu.fits(targets)).count();
        let at_hand = fitting(&self.gpus);
        at_hand < count && count <= at_hand + fitting(&self.lost)
    }

    fn without_usable_gpu(topology: &Topology, forbidden: Vec<Gpu>) -> Self {
        let remark = if forbidden.is_empty() {
            format!("{} lists no usable GPU", topology.root().display())
        } else {
            "this user may not open the GPUs' files in /dev/dri; join the group that owns them"
                .into()
        };
        Self {
            gpus: Vec::new(),
            has_hardware: !forbidden.is_empty(),
            lost: forbidden,
            remarks: vec![remark],
        }
    }

    /// Returns whether a list for HIP, which equals ROCr's, names the same GPUs once more.
    ///
    /// Slurm writes a job's GPUs into every vendor's variable alike. Applied on top of each other,
    /// the lists would leave a job that was given GPU 2 with none.
    fn is_copy(&self, list: &str) -> bool {
        variable("SLURM_JOB_ID").is_some() || visibility::select(&self.gpus, list).is_empty()
    }

    /// Applies the value `list` of the visibility variable `name`.
    fn narrow(&mut self, name: &str, list: &str) {
        let chosen = visibility::select(&self.gpus, list);
        if !visibility::asks_for_some(list) {
            self.lost.clear();
        }
        if chosen.is_empty() && !self.gpus.is_empty() {
            let all = text::count(self.gpus.len(), "GPU");
            let list = text::one_line(list, 80);
            self.remarks.push(format!(
                "the *_VISIBLE_DEVICES variables hide all of the {all}: {name} is `{list}`"
            ));
            if visibility::asks_for_some(&list) {
                self.lost.append(&mut self.gpus);
            }
        }
        self.gpus = chosen;
    }

    /// Corrects the list by what HSA says, since the kernel still lists a GPU whose driver has
    /// died. HSA's word counts for the targets too.
    fn confirm(&mut self, answer: hsa::Answer, listed: &[ListedGpu]) {
        match answer {
            hsa::Answer::NoLibrary => {
                let remark =
                    "the GPUs are unconfirmed: libhsa-runtime64 was not found; set ROCM_PATH";
                self.remarks.push(remark.into());
            }
            hsa::Answer::Failed(error) => {
                self.lost.append(&mut self.gpus);
                self.remarks
                    .push(format!("the kernel lists GPUs, but {error}"));
            }
            hsa::Answer::Gpus(agents) => {
                let mut unseen = std::mem::take(&mut self.gpus);
                let all = text::count(unseen.len(), "GPU");
                for agent in agents {
                    if let Some(place) = likeliest_node(&agent, &unseen, listed) {
                        self.gpus.push(Gpu {
                            target: agent.target,
                            ..unseen.remove(place)
                        });
                    }
                }
                if !unseen.is_empty() {
                    let seen = self.gpus.len();
                    let missing = text::listing(unseen.iter().map(|gpu| &gpu.target), 8);
                    self.remarks.push(format!(
                        "the kernel lists {all}, but HSA sees {seen}, and not {missing}"
                    ));
                }
                self.lost.append(&mut unseen);
            }
        }
    }
}

/// Finds which of `candidates` an agent is. Its place in HSA's list does not tell, because HSA
/// leaves out a GPU that it does not know, while `ROCR_VISIBLE_DEVICES` still counts that one.
fn likeliest_node(
    agent: &hsa::GpuAgent,
    candidates: &[Gpu],
    listed: &[ListedGpu],
) -> Option<usize> {
    let differences = |&place: &usize| {
        let gpu = &candidates[place];
        let address = listed.get(gpu.index).and_then(|one| one.address);
        [
            gpu.uuid.is_none() || gpu.uuid != agent.uuid,
            address.is_none() || address != agent.address,
            gpu.target != agent.target,
        ]
    };
    (0..candidates.len()).min_by_key(differences)
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    Some(value.to_string_lossy().into_owned())
}
