//! Reads the kernel's list of GPUs.
//!
//! Each CPU and GPU has a file `nodes/N/properties`, which holds a name and a number on each line.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};

use super::{Gpu, PciAddress};

/// Where the list is.
#[derive(PartialEq, Eq)]
pub enum Topology {
    ThisMachine,
    /// A copy of another machine's folder, whose device files are not here.
    Supplied(PathBuf),
}

/// The GPUs in the list. Those that a container or a cgroup keeps from the job are left out.
#[derive(Default)]
pub struct Listing {
    /// They are numbered as the runtime numbers them.
    pub usable: Vec<ListedGpu>,
    /// Their device files are there, but belong to a group that this user is not in.
    pub forbidden: Vec<Gpu>,
}

pub struct ListedGpu {
    pub gpu: Gpu,
    pub address: Option<PciAddress>,
}

impl Topology {
    pub fn root(&self) -> &Path {
        match self {
            Self::ThisMachine => Path::new("/sys/class/kfd/kfd/topology"),
            Self::Supplied(root) => root,
        }
    }

    pub fn list(&self) -> Listing {
        let mut listing = Listing::default();
        for folder in self.node_folders() {
            let Ok(text) = fs::read_to_string(folder.join("properties")) else {
                continue;
            };
            let node = Node::parse(&text);
            if !node.is_gpu() {
                continue;
            }
            let gpu = Gpu {
                index: listing.usable.len(),
                target: node.target(),
                uuid: node.uuid(),
            };
            let address = node.address();
            match self.try_device_file(&node) {
                Ok(()) => listing.usable.push(ListedGpu { gpu, address }),
                Err(Errno::EACCES) => listing.forbidden.push(gpu),
                Err(_) => {}
            }
        }
        listing
    }

    /// Lists the nodes in the order of their numbers.
    fn node_folders(&self) -> Vec<PathBuf> {
        let Ok(entries) = fs::read_dir(self.root().join("nodes")) else {
            return Vec::new();
        };
        let mut numbered = Vec::new();
        for entry in entries.flatten() {
            if let Ok(number) = entry.file_name().to_string_lossy().parse::<u32>() {
                numbered.push((number, entry.path()));
            }
        }
        numbered.sort();
        numbered.into_iter().map(|(_, folder)| folder).collect()
    }

    fn try_device_file(&self, node: &Node<'_>) -> nix::Result<()> {
        if *self != Self::ThisMachine {
            return Ok(());
        }
        let device = format!("/dev/dri/renderD{}", node.value("drm_render_minor"));
        access(device.as_str(), AccessFlags::R_OK | AccessFlags::W_OK)
    }
}

/// The properties of one node.
struct Node<'a>(HashMap<&'a str, u64>);

impl<'a> Node<'a> {
    fn parse(text: &'a str) -> Self {
        let mut values = HashMap::new();
        for line in text.lines() {
            if let Some((name, value)) = line.trim().split_once(char::is_whitespace)
                && let Ok(number) = value.trim().parse()
            {
                values.insert(name, number);
            }
        }
        Self(values)
    }

    /// A property that is absent counts as 0.
    fn value(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    fn is_gpu(&self) -> bool {
        self.value("cpu_cores_count") == 0 && self.value("simd_count") > 0
    }

    /// Turns a version such as 90010 into `gfx90a`.
    fn target(&self) -> String {
        let version = self.value("gfx_target_version");
        let major = version / 10_000;
        let minor = version / 100 % 100;
        let step = version % 100;
        format!("gfx{major}{minor}{step:x}")
    }

    fn address(&self) -> Option<PciAddress> {
        Some(PciAddress {
            domain: self.value("domain"),
            location: *self.0.get("location_id")?,
        })
    }

    fn uuid(&self) -> Option<String> {
        match self.value("unique_id") {
            0 => None,
            id => Some(format!("GPU-{id:016x}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn target_of(version: u32) -> String {
        Node::parse(&format!("gfx_target_version {version}\n")).target()
    }

    #[test]
    fn the_last_part_of_a_target_is_hexadecimal() {
        assert_eq!(
            [90010, 90402, 110_001].map(target_of),
            ["gfx90a", "gfx942", "gfx1101"]
        );
    }

    #[test]
    fn a_node_with_cpu_cores_is_no_gpu() {
        assert!(Node::parse("simd_count 4\n").is_gpu());
        assert!(!Node::parse("cpu_cores_count 8\nsimd_count 4\n").is_gpu());
    }

    #[test]
    fn a_gpu_of_this_machine_needs_a_device_file() {
        let node = Node::parse("simd_count 4\ndrm_render_minor 99999999\n");
        assert!(Topology::ThisMachine.try_device_file(&node).is_err());
        assert!(
            Topology::Supplied(PathBuf::new())
                .try_device_file(&node)
                .is_ok()
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_node_is_read_in_any_order_among_other_lines(
            major in 6_u64..13,
            minor in 0_u64..10,
            step in 0_u64..16,
            id in 1..=u64::MAX,
            order in Just([0_usize, 1, 2, 3]).prop_shuffle(),
            other in "[a-z_ 0-9é-]{0,9}",
        ) {
            let lines = [
                format!("gfx_target_version {major}{minor:02}{step:02}"),
                format!("unique_id\t{id} "),
                "simd_count 4".into(),
                other,
            ];
            let text = order.map(|index| lines[index].as_str()).join("\n");
            let node = Node::parse(&text);
            prop_assert!(node.is_gpu());
            prop_assert_eq!(node.target(), format!("gfx{major}{minor}{step:x}"));
            let uuid = node.uuid().unwrap();
            prop_assert_eq!(u64::from_str_radix(&uuid["GPU-".len()..], 16), Ok(id));
        }
    }
}
