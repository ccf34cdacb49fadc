//! The variables that hide GPUs from a process.

use super::Gpu;

/// The HSA runtime applies this variable to the kernel's list.
pub const ROCR: &str = "ROCR_VISIBLE_DEVICES";
/// HIP applies the first of these that is set to what `ROCR_VISIBLE_DEVICES` has left.
pub const ON_TOP: [&str; 2] = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];

/// Returns those of `gpus` that a variable's value names, in its order.
///
/// As in the runtime, the list ends at its first bad or repeated entry.
pub fn select(gpus: &[Gpu], list: &str) -> Vec<Gpu> {
    let mut chosen: Vec<Gpu> = Vec::new();
    for entry in list.split(',') {
        match find(gpus, entry.trim()) {
            Some(gpu) if !chosen.contains(gpu) => chosen.push(gpu.clone()),
            _ => break,
        }
    }
    chosen
}

/// Returns whether a variable's value is meant to show GPUs, as an empty one or `-1` is not.
pub fn asks_for_some(list: &str) -> bool {
    let list = list.trim_start();
    list.starts_with(|c: char| c.is_ascii_digit()) || list.starts_with("GPU-")
}

/// Returns the value of `ROCR_VISIBLE_DEVICES` that shows just these GPUs.
pub fn list(gpus: &[Gpu]) -> String {
    let indices: Vec<String> = gpus.iter().map(|gpu| gpu.index.to_string()).collect();
    indices.join(",")
}

/// An entry is an index into `gpus`, or a start of a UUID that only one of them has.
fn find<'a>(gpus: &'a [Gpu], entry: &str) -> Option<&'a Gpu> {
    if let Ok(index) = entry.parse::<usize>() {
        return gpus.get(index);
    }
    if entry.len() <= "GPU-".len() {
        return None;
    }
    let named: Vec<&Gpu> = gpus
        .iter()
        .filter(|gpu| uuid_starts_with(gpu, entry))
        .collect();
    match named[..] {
        [only] => Some(only),
        _ => None,
    }
}

fn uuid_starts_with(gpu: &Gpu, start: &str) -> bool {
    let Some(uuid) = &gpu.uuid else {
        return false;
    };
    uuid.to_lowercase().starts_with(&start.to_lowercase())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    fn gpu(index: usize, uuid: &str) -> Gpu {
        Gpu {
            index,
            target: String::new(),
            uuid: Some(uuid.into()),
        }
    }

    #[rstest]
    #[case("2, 0", "2,0")]
    #[case("1,7,0", "1")]
    #[case("1,1,0", "1")]
    #[case("", "")]
    #[case("GPU-BB,GPU-aa02", "2,1")]
    #[case("GPU-aa,0", "")]
    #[case("-1,0", "")]
    fn a_list_reorders_and_ends_at_its_first_bad_entry(
        #[case] value: &str,
        #[case] expected: &str,
    ) {
        let gpus = [gpu(0, "GPU-aa01"), gpu(1, "GPU-aa02"), gpu(2, "GPU-bb03")];
        assert_eq!(list(&select(&gpus, value)), expected);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_list_names_its_gpus_by_number_or_id_up_to_a_bad_entry(
            order in prop::sample::subsequence(&[0_usize, 1, 2, 3], 0..=4).prop_shuffle(),
            by_id in any::<[bool; 4]>(),
            rest in "(,(|4|-1|GPU-|GPU-a|é)(,[0-3]){0,3})?",
        ) {
            let all = [0, 1, 2, 3].map(|index| gpu(index, &format!("GPU-a{index}ff")));
            let mut entries = Vec::new();
            let mut chosen = Vec::new();
            for index in order {
                let prefix = if by_id[index] { " gpu-A" } else { "" };
                entries.push(format!("{prefix}{index}"));
                chosen.push(all[index].clone());
            }
            prop_assert_eq!(&select(&all, &(entries.join(",") + &rest)), &chosen);
            prop_assert_eq!(select(&all, &list(&chosen)), chosen);
        }
    }
}
