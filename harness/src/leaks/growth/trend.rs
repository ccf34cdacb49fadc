//! Tells a curve that keeps growing from one that has come to rest, or that only varies.

use crate::finding::Curve;

/// One rise is a cache that is filled, or a block that a larger one replaces.
const MIN_RISES: usize = 2;

pub fn keeps_growing(curve: &Curve) -> bool {
    let amounts = curve.amounts();
    let rises = lasting_rises(amounts);
    let Some(&latest) = rises.last() else {
        return false;
    };
    let steps = amounts.len() - 1;
    // What varies by chance makes a few lasting rises too.
    let is_chance = !amounts.is_sorted() && 2 * rises.len() < steps;
    if rises.len() < MIN_RISES || is_chance {
        return false;
    }
    let pauses = rises.windows(2).map(|pair| pair[1] - pair[0]);
    let is_on_pace = Some(steps - latest) <= pauses.max();
    // A block that doubles pauses ever longer, but never for the whole second half of its life.
    is_on_pace || (has_swollen(curve, latest) && latest >= amounts.len() / 2)
}

/// The indices from which on the amount stays above all that it was before.
fn lasting_rises(amounts: &[u64]) -> Vec<usize> {
    let mut least_from = amounts.to_vec();
    for index in (1..amounts.len()).rev() {
        least_from[index - 1] = least_from[index - 1].min(least_from[index]);
    }
    let mut rises = Vec::new();
    let mut most_before = 0;
    for index in 1..amounts.len() {
        most_before = most_before.max(amounts[index - 1]);
        if least_from[index] > most_before {
            rises.push(index);
        }
    }
    rises
}

/// True if no more blocks than before held half as much again at `index`, as when a vector moves.
fn has_swollen(curve: &Curve, index: usize) -> bool {
    let before = curve.bytes[index - 1];
    curve.objects[index] <= curve.objects[index - 1]
        && curve.bytes[index] >= before.saturating_add(before / 2)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn blocks_of_ten(objects: &[u64]) -> Curve {
        Curve {
            bytes: objects.iter().map(|count| count * 10).collect(),
            objects: objects.to_vec(),
            ..Curve::default()
        }
    }

    fn one_block(bytes: &[u64]) -> Curve {
        Curve {
            bytes: bytes.to_vec(),
            objects: vec![1; bytes.len()],
            ..Curve::default()
        }
    }

    #[rstest]
    #[case::steady(&[1, 2, 3], true)]
    #[case::late_start(&[0, 0, 0, 1, 2, 3], true)]
    #[case::every_other_cycle(&[1, 1, 2, 2, 3, 3], true)]
    #[case::with_blocks_in_passing(&[10, 23, 22, 40, 51, 60], true)]
    #[case::filled_in_the_warm_up(&[5, 5, 5, 5], false)]
    #[case::filled_later(&[0, 5, 5, 5], false)]
    #[case::filled_in_the_last_cycle(&[0, 0, 0, 5], false)]
    #[case::a_ring_that_is_full(&[1, 2, 3, 4, 4, 4], false)]
    #[case::emptied(&[1, 2, 3, 4, 5, 0], false)]
    #[case::varying(&[1, 4, 2, 3, 2, 5], false)]
    #[case::too_short(&[1, 2], false)]
    #[case::empty(&[], false)]
    fn blocks_grow_if_they_keep_piling_up(#[case] objects: &[u64], #[case] grows: bool) {
        assert_eq!(keeps_growing(&blocks_of_ten(objects)), grows);
    }

    #[rstest]
    #[case::swelling(&[100, 200, 300, 400], true)]
    #[case::replaced(&[100, 100, 100, 100], false)]
    #[case::replaced_by_other_sizes(&[100, 300, 100, 300, 100, 300], false)]
    #[case::enlarged_once(&[100, 100, 400, 400], false)]
    #[case::at_its_limit(&[100, 200, 300, 400, 400, 400], false)]
    #[case::doubled_long_ago(&[100, 200, 400, 400, 400, 400, 400, 400], false)]
    fn one_block_grows_if_it_keeps_swelling(#[case] bytes: &[u64], #[case] grows: bool) {
        assert_eq!(keeps_growing(&one_block(bytes)), grows);
    }

    #[test]
    fn a_vector_that_doubles_is_seen_from_four_cycles_on() {
        for items_per_cycle in 1..200_u64 {
            for cycles in 4..40 {
                let capacities =
                    (1..=cycles).map(|cycle| 8 * (cycle * items_per_cycle).next_power_of_two());
                let curve = one_block(&Vec::from_iter(capacities));
                assert!(keeps_growing(&curve), "{curve:?}");
            }
        }
    }

    #[test]
    fn handles_without_a_size_go_by_their_number() {
        let mut streams = blocks_of_ten(&[1, 2, 3]);
        streams.bytes = vec![0; 3];
        assert!(keeps_growing(&streams));
    }
}
