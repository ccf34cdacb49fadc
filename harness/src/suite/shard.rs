//! Splits the selected tests among machines. Every machine works out the same split by itself.

use std::collections::HashMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Test;
use crate::text;

const MAX_SHARDS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShardChoice {
    index: usize,
    count: usize,
}

impl FromStr for ShardChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let choice = text.split_once('/').and_then(|(index, count)| {
            Some(Self {
                index: index.trim().parse().ok()?,
                count: count.trim().parse().ok()?,
            })
        });
        choice
            .filter(|choice| {
                (1..=choice.count).contains(&choice.index) && choice.count <= MAX_SHARDS
            })
            .ok_or("expected I/N with I from 1 to N, such as 2/4")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub count: usize,
    /// A hash of which test goes where. Only shards of one split add up to the whole.
    pub split: String,
    /// Of its tests among all that were selected.
    pub positions: Vec<usize>,
}

impl ShardChoice {
    /// Keeps this shard's tests. `seconds` are those of an earlier run, by name.
    pub fn apply(self, tests: &mut Vec<Test>, seconds: &HashMap<String, f64>) -> Shard {
        let homes = self.assign(tests, seconds);
        let mut split: Vec<String> = tests
            .iter()
            .zip(&homes)
            .map(|(test, home)| format!("{home} {:?}", test.name))
            .collect();
        split.sort();
        let positions = (0..tests.len())
            .filter(|&at| homes[at] + 1 == self.index)
            .collect();
        let mut homes = homes.into_iter();
        tests.retain(|_| homes.next() == Some(self.index - 1));
        Shard {
            index: self.index,
            count: self.count,
            split: text::sha256(split.concat().as_bytes())[..16].into(),
            positions,
        }
    }

    /// The heaviest group goes to the lightest shard. Names break ties, so the tests' order does not matter.
    fn assign(self, tests: &[Test], seconds: &HashMap<String, f64>) -> Vec<usize> {
        let millis = |seconds: &f64| (seconds * 1000.0).clamp(1.0, 1e12) as u64;
        let mut known: Vec<u64> = tests
            .iter()
            .filter_map(|test| seconds.get(&test.name))
            .map(millis)
            .collect();
        known.sort_unstable();
        let median = known.get(known.len() / 2).copied().unwrap_or(1);
        let weight = |group: &[usize]| {
            group
                .iter()
                .map(|&at| seconds.get(&tests[at].name).map_or(median, millis))
                .sum::<u64>()
        };

        let mut groups = groups(tests);
        groups.sort_by_cached_key(|group| {
            (
                std::cmp::Reverse(weight(group)),
                group.iter().map(|&at| &tests[at].name).min(),
            )
        });
        let (mut loads, mut homes) = (vec![0; self.count], vec![0; tests.len()]);
        for group in groups {
            let lightest = (0..self.count)
                .min_by_key(|&shard| loads[shard])
                .unwrap_or(0);
            loads[lightest] += weight(&group);
            group.into_iter().for_each(|at| homes[at] = lightest);
        }
        homes
    }
}

/// Tests that a dependency or a fixture ties together.
fn groups(tests: &[Test]) -> Vec<Vec<usize>> {
    let positions: HashMap<&str, usize> = tests
        .iter()
        .enumerate()
        .map(|(at, test)| (test.name.as_str(), at))
        .collect();
    let mut neighbours = vec![Vec::new(); tests.len()];
    for (at, test) in tests.iter().enumerate() {
        for &other in test
            .depends_on
            .iter()
            .chain(&test.after)
            .chain(&test.brings)
            .filter_map(|name| positions.get(name.as_str()))
        {
            neighbours[at].push(other);
            neighbours[other].push(at);
        }
    }
    let mut is_placed = vec![false; tests.len()];
    let gather = |first: usize| {
        let (mut group, mut pending) = (Vec::new(), vec![first]);
        while let Some(at) = pending.pop() {
            if !std::mem::replace(&mut is_placed[at], true) {
                group.push(at);
                pending.extend(&neighbours[at]);
            }
        }
        group
    };
    (0..tests.len())
        .map(gather)
        .filter(|group| !group.is_empty())
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::suite::CommandLine;

    fn names(
        tests: &[Test],
        index: usize,
        count: usize,
        seconds: &HashMap<String, f64>,
    ) -> Vec<String> {
        let mut tests = tests.to_vec();
        ShardChoice { index, count }.apply(&mut tests, seconds);
        tests.into_iter().map(|test| test.name).collect()
    }

    fn independent(count: usize) -> Vec<Test> {
        (0..count)
            .map(|number| Test::new(number.to_string(), CommandLine::Words(Vec::new())))
            .collect()
    }

    #[test]
    fn earlier_times_balance_the_shards() {
        let seconds = HashMap::from([
            ("0".into(), 1.0),
            ("1".into(), 30.0),
            ("2".into(), 2.0),
            ("3".into(), 1.0),
        ]);
        assert_eq!(
            [1, 2].map(|index| names(&independent(5), index, 2, &seconds).concat()),
            ["1", "0234"]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_choice_lies_within_its_count(index in 0_usize..6, count in 0_usize..6, slash in " ?/ ?") {
            let expected = (1 <= index && index <= count).then_some(ShardChoice { index, count });
            prop_assert_eq!(format!("{index}{slash}{count}").parse().ok(), expected);
        }

        #[test]
        fn every_test_runs_once_and_beside_what_it_needs(size in 1_usize..40, count in 1_usize..9, ties in prop::collection::vec((0_usize..40, 0_usize..40), 0..10)) {
            let mut tests = independent(size);
            ties.iter().for_each(|(a, b)| tests[a % size].after.push((b % size).to_string()));
            let shards: Vec<_> = (1..=count).map(|index| names(&tests, index, count, &HashMap::new())).collect();
            for test in &tests {
                let homes: Vec<_> = shards.iter().filter(|shard| shard.contains(&test.name)).collect();
                prop_assert!(homes.len() == 1 && test.after.iter().all(|name| homes[0].contains(name)));
            }
            prop_assert!(!ties.is_empty() || shards.iter().all(|shard| shard.len().abs_diff(size / count) <= 1));
        }
    }
}
