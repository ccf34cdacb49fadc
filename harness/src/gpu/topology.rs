//! The kernel's list of GPUs: `nodes/N/properties`, a name and a number per line.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use nix::unistd::{AccessFlags, access};

use super::Gpu;

/// Numbered as the runtime numbers them: without the nodes that a container may not use.
pub fn read(root: &Path, is_this_machine: bool) -> Vec<Gpu> {
    let entries = fs::read_dir(root.join("nodes"))
        .into_iter()
        .flatten()
        .flatten();
    let mut nodes: Vec<(u32, _)> = entries
        .filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path())))
        .collect();
    nodes.sort();
    let properties = nodes
        .iter()
        .filter_map(|(_, node)| fs::read_to_string(node.join("properties")).ok());
    let may_open = |minor: u64| {
        !is_this_machine
            || access(
                &*format!("/dev/dri/renderD{minor}"),
                AccessFlags::R_OK | AccessFlags::W_OK,
            )
            .is_ok()
    };
    properties
        .filter_map(|text| gpu(&text, may_open))
        .enumerate()
        .map(|(index, gpu)| Gpu { index, ..gpu })
        .collect()
}

fn gpu(properties: &str, may_open: impl Fn(u64) -> bool) -> Option<Gpu> {
    let pairs = properties
        .lines()
        .filter_map(|line| line.trim().split_once(char::is_whitespace));
    let values: HashMap<&str, u64> = pairs
        .filter_map(|(name, value)| Some((name, value.trim().parse().ok()?)))
        .collect();
    let value = |name| values.get(name).copied().unwrap_or(0);
    let version = value("gfx_target_version");
    (value("cpu_cores_count") == 0
        && value("simd_count") > 0
        && may_open(value("drm_render_minor")))
    .then(|| Gpu {
        index: 0,
        target: format!(
            "gfx{}{}{:x}",
            version / 10_000,
            version / 100 % 100,
            version % 100
        ),
        uuid: Some(value("unique_id"))
            .filter(|&id| id != 0)
            .map(|id| format!("GPU-{id:016x}")),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_last_part_of_a_target_is_hexadecimal() {
        let target = |version| {
            gpu(
                &format!("simd_count 4\ngfx_target_version {version}\n"),
                |_| true,
            )
            .unwrap()
            .target
        };
        assert_eq!(
            [90010, 90402, 110_001].map(target),
            ["gfx90a", "gfx942", "gfx1101"]
        );
        assert_eq!(gpu("cpu_cores_count 8\nsimd_count 4\n", |_| true), None);
        assert_eq!(gpu("simd_count 4\n", |_| false), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_node_is_read_in_any_order_among_other_lines(
            (major, minor, step, id) in (6_u64..13, 0_u64..10, 0_u64..16, 1..=u64::MAX),
            order in Just([0, 1, 2, 3]).prop_shuffle(),
            other in "[a-z_ 0-9é-]{0,9}",
        ) {
            let version = format!("gfx_target_version {major}{minor:02}{step:02}");
            let lines = [version, format!("unique_id\t{id} "), "simd_count 4".into(), other];
            let read = gpu(&order.map(|at| lines[at].as_str()).join("\n"), |_| true).unwrap();
            prop_assert_eq!(read.target, format!("gfx{major}{minor}{step:x}"));
            prop_assert_eq!(u64::from_str_radix(&read.uuid.unwrap()["GPU-".len()..], 16), Ok(id));
        }
    }
}
