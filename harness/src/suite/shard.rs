//! Splits the selected tests among machines. Every machine works out the same split by itself.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use indexmap::IndexMap;
use petgraph::unionfind::UnionFind;
use serde::{Deserialize, Serialize};

use super::{Test, TestIndex};
use crate::text;

const MAX_SHARDS: usize = 100_000;
/// How many hexadecimal digits of the hash name a split.
const SPLIT_DIGITS: usize = 16;

/// The part of the tests that one machine is to run. It is stored as it is typed, such as `2/4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ShardChoice {
    /// The shard's number, from 1 to `count`.
    pub index: usize,
    pub count: usize,
}

/// The text names no shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidShard {
    #[error("expected I/N with I from 1 to N, such as 2/4")]
    Form,
    #[error("the limit is {MAX_SHARDS} shards")]
    TooMany,
}

impl FromStr for ShardChoice {
    type Err = InvalidShard;

    fn from_str(text: &str) -> Result<Self, InvalidShard> {
        let (index, count) = text.split_once('/').ok_or(InvalidShard::Form)?;
        let choice = Self {
            index: index.trim().parse().map_err(|_| InvalidShard::Form)?,
            count: count.trim().parse().map_err(|_| InvalidShard::Form)?,
        };
        if choice.index == 0 || choice.index > choice.count {
            return Err(InvalidShard::Form);
        }
        if choice.count > MAX_SHARDS {
            return Err(InvalidShard::TooMany);
        }
        Ok(choice)
    }
}

impl fmt::Display for ShardChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl TryFrom<String> for ShardChoice {
    type Error = InvalidShard;

    fn try_from(text: String) -> Result<Self, InvalidShard> {
        text.parse()
    }
}

impl From<ShardChoice> for String {
    fn from(choice: ShardChoice) -> Self {
        choice.to_string()
    }
}

/// The part of a split that one run covered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Shard {
    /// The shard's number, from 1.
    pub index: usize,
    pub count: usize,
    /// A hash of which test goes where. Only shards of one split add up to the whole.
    pub split: String,
    /// The positions of its tests among all that were selected.
    pub positions: Vec<usize>,
}

impl ShardChoice {
    /// Keeps only this shard's tests. `seconds` are the times of an earlier run, by name.
    pub fn apply(self, tests: &mut Vec<Test>, seconds: &HashMap<String, f64>) -> Shard {
        let homes = assign(tests, self.count, seconds);
        let split = hash_of_split(tests, &homes);
        let mut positions = Vec::new();
        for (index, test) in std::mem::take(tests).into_iter().enumerate() {
            if homes[index] + 1 == self.index {
                positions.push(index);
                tests.push(test);
            }
        }
        Shard {
            index: self.index,
            count: self.count,
            split,
            positions,
        }
    }
}

/// Each test's home, which is the index of its shard from 0.
///
/// The heaviest group goes to the lightest shard. Names break ties, so the order of the tests does
/// not matter.
fn assign(tests: &[Test], shard_count: usize, seconds: &HashMap<String, f64>) -> Vec<usize> {
    let weights = weights(tests, seconds);
    let weight_of = |group: &[usize]| group.iter().map(|&index| weights[index]).sum::<u64>();
    let mut groups = groups(tests);
    groups.sort_by_cached_key(|group| {
        let first_name = group.iter().map(|&index| &tests[index].name).min();
        (Reverse(weight_of(group)), first_name)
    });

    let mut loads = vec![0; shard_count];
    let mut homes = vec![0; tests.len()];
    for group in groups {
        let Some(lightest) = (0..shard_count).min_by_key(|&shard| loads[shard]) else {
            break;
        };
        loads[lightest] += weight_of(&group);
        for index in group {
            homes[index] = lightest;
        }
    }
    homes
}

/// Each test's earlier time in milliseconds. A test that has none counts as the median.
fn weights(tests: &[Test], seconds: &HashMap<String, f64>) -> Vec<u64> {
    let millis_of = |test: &Test| {
        let seconds = seconds.get(&test.name)?;
        Some((seconds * 1000.0).clamp(1.0, 1e12) as u64)
    };
    let mut known: Vec<u64> = tests.iter().filter_map(millis_of).collect();
    known.sort_unstable();
    let median = known.get(known.len() / 2).copied().unwrap_or(1);
    tests
        .iter()
        .map(|test| millis_of(test).unwrap_or(median))
        .collect()
}

/// The indices of the tests, in groups that a dependency or a fixture ties together.
fn groups(tests: &[Test]) -> Vec<Vec<usize>> {
    let by_name = TestIndex::new(tests);
    let mut ties = UnionFind::new(tests.len());
    for (index, test) in tests.iter().enumerate() {
        for names in [&test.depends_on, &test.after, &test.brings] {
            for other in by_name.find(names) {
                ties.union(index, other);
            }
        }
    }
    let mut groups: IndexMap<usize, Vec<usize>> = IndexMap::new();
    for (index, leader) in ties.into_labeling().into_iter().enumerate() {
        groups.entry(leader).or_default().push(index);
    }
    groups.into_values().collect()
}

/// Stored reports hold this hash, so what goes into it must not change.
fn hash_of_split(tests: &[Test], homes: &[usize]) -> String {
    let mut entries = Vec::with_capacity(tests.len());
    for (test, home) in tests.iter().zip(homes) {
        entries.push(format!("{home} {:?}", test.name));
    }
    entries.sort();
    let mut hash = text::sha256(entries.concat().as_bytes());
    hash.truncate(SPLIT_DIGITS);
    hash
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::suite::CommandLine;

    /// Tests named `0`, `1` and so on, which nothing ties together.
    fn independent(count: usize) -> Vec<Test> {
        (0..count)
            .map(|number| Test::new(number.to_string(), CommandLine::Words(Vec::new())))
            .collect()
    }

    /// The names of the tests in each of `count` shards.
    fn split(tests: &[Test], count: usize, seconds: &HashMap<String, f64>) -> Vec<Vec<String>> {
        let mut shards = Vec::new();
        for index in 1..=count {
            let mut kept = tests.to_vec();
            ShardChoice { index, count }.apply(&mut kept, seconds);
            shards.push(kept.into_iter().map(|test| test.name).collect());
        }
        shards
    }

    #[test]
    fn earlier_times_balance_the_shards() {
        let seconds = HashMap::from([
            ("0".into(), 1.0),
            ("1".into(), 30.0),
            ("2".into(), 2.0),
            ("3".into(), 1.0),
        ]);
        let shards = split(&independent(5), 2, &seconds);
        assert_eq!(shards, [vec!["1"], vec!["0", "2", "3", "4"]]);
    }

    #[test]
    fn a_split_keeps_the_hash_that_stored_reports_have() {
        let mut tests = independent(5);
        tests[3].depends_on.push("1".into());
        let shard = ShardChoice { index: 1, count: 2 }.apply(&mut tests, &HashMap::new());
        assert_eq!(shard.positions, [1, 3, 4]);
        assert_eq!(shard.split, "4f7f9b06e61e34fc");
    }

    #[test]
    fn a_stored_choice_is_checked_like_a_typed_one() {
        let choice = ShardChoice { index: 2, count: 4 };
        assert_eq!(serde_json::to_string(&choice).unwrap(), r#""2/4""#);
        assert_eq!(choice, serde_json::from_str(r#""2/4""#).unwrap());
        assert!(serde_json::from_str::<ShardChoice>(r#""0/4""#).is_err());
    }

    #[test]
    fn too_many_shards_are_told_the_limit() {
        let refusal = "1/100001".parse::<ShardChoice>().unwrap_err();
        assert!(refusal.to_string().contains("100000"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_choice_lies_within_its_count(
            index in 0_usize..6,
            count in 0_usize..6,
            slash in " ?/ ?",
        ) {
            let expected = if (1..=count).contains(&index) {
                Ok(ShardChoice { index, count })
            } else {
                Err(InvalidShard::Form)
            };
            prop_assert_eq!(format!("{index}{slash}{count}").parse(), expected);
        }

        #[test]
        fn every_test_runs_once_and_beside_what_it_needs(
            size in 1_usize..40,
            count in 1_usize..9,
            ties in vec((0_usize..40, 0_usize..40), 0..10),
        ) {
            let mut tests = independent(size);
            for (later, earlier) in &ties {
                tests[later % size].after.push((earlier % size).to_string());
            }
            let shards = split(&tests, count, &HashMap::new());
            for test in &tests {
                let homes: Vec<_> = shards
                    .iter()
                    .filter(|shard| shard.contains(&test.name))
                    .collect();
                prop_assert_eq!(homes.len(), 1);
                prop_assert!(test.after.iter().all(|name| homes[0].contains(name)));
            }
            if ties.is_empty() {
                prop_assert!(shards.iter().all(|shard| shard.len().abs_diff(size / count) <= 1));
            }
        }
    }
}
