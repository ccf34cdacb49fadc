//! The variables that hide GPUs from a process.

use super::Gpu;

pub const ROCR: &str = "ROCR_VISIBLE_DEVICES";
/// HIP applies the first of these that is set to what `ROCR_VISIBLE_DEVICES` has left.
pub const ON_TOP: [&str; 2] = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];

/// The GPUs that `list` names among `gpus`. As in the runtime, it ends at the first bad or repeated entry.
pub fn select(gpus: &[Gpu], list: &str) -> Vec<Gpu> {
    let mut chosen: Vec<Gpu> = Vec::new();
    for entry in list.split(',').map(str::trim) {
        match find(gpus, entry).filter(|gpu| !chosen.contains(gpu)) {
            Some(gpu) => chosen.push(gpu.clone()),
            None => break,
        }
    }
    chosen
}

fn find<'a>(gpus: &'a [Gpu], entry: &str) -> Option<&'a Gpu> {
    if let Ok(position) = entry.parse::<usize>() {
        return gpus.get(position);
    }
    let is_named = |gpu: &&Gpu| {
        entry.len() > "GPU-".len()
            && gpu
                .uuid
                .as_ref()
                .is_some_and(|uuid| uuid.to_lowercase().starts_with(&entry.to_lowercase()))
    };
    let mut named = gpus.iter().filter(is_named);
    named.next().filter(|_| named.next().is_none())
}

pub fn list(gpus: &[Gpu]) -> String {
    gpus.iter()
        .map(|gpu| gpu.index.to_string())
        .collect::<Vec<_>>()
        .join(",")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_list_reorders_and_ends_at_its_first_bad_entry() {
        let gpus: Vec<Gpu> = ["GPU-aa01", "GPU-aa02", "GPU-bb03"]
            .into_iter()
            .enumerate()
            .map(|(index, id)| Gpu {
                index,
                target: String::new(),
                uuid: Some(id.into()),
            })
            .collect();
        let lists = [
            "2, 0",
            "1,7,0",
            "1,1,0",
            "",
            "GPU-BB,GPU-aa02",
            "GPU-aa,0",
            "-1,0",
        ];
        assert_eq!(
            lists.map(|text| list(&select(&gpus, text))),
            ["2,0", "1", "1", "", "2,1", "", ""]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_list_names_its_gpus_by_number_or_id_up_to_a_bad_entry(
            order in prop::sample::subsequence(&[0_usize, 1, 2, 3], 0..=4).prop_shuffle(),
            by_id in any::<[bool; 4]>(),
            rest in "(,(|4|-1|GPU-|GPU-a|é)(,[0-3]){0,3})?",
        ) {
            let gpu = |index| Gpu { index, target: String::new(), uuid: Some(format!("GPU-a{index}ff")) };
            let entries: Vec<_> = order.iter().map(|&at| if by_id[at] { format!(" gpu-A{at}") } else { at.to_string() }).collect();
            let (all, chosen) = ([0, 1, 2, 3].map(gpu), Vec::from_iter(order.into_iter().map(gpu)));
            prop_assert_eq!(&select(&all, &(entries.join(",") + &rest)), &chosen);
            prop_assert_eq!(select(&all, &list(&chosen)), chosen);
        }
    }
}
