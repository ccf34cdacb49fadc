//! How a test's uses of rules are stored: by the rule's number, and neighbours with the same use as
//! one entry `FIRST-LAST`. Most rules are unused, and would grow a journal by rules times tests.

use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

use super::RuleUse;
use crate::suppressions::RuleId;

/// A damaged journal must not ask for any amount of memory. No rule file holds as many rules.
const MAX_RULES: usize = 1 << 22;

type Uses = BTreeMap<RuleId, RuleUse>;

pub fn serialize<S: Serializer>(uses: &Uses, serializer: S) -> Result<S::Ok, S::Error> {
    let mut rows: Vec<(usize, usize, RuleUse)> = Vec::new();
    for (&RuleId(number), &used) in uses {
        match rows.last_mut() {
            Some((_, last, same)) if *last + 1 == number && *same == used => *last = number,
            _ => rows.push((number, number, used)),
        }
    }
    serializer.collect_map(rows.into_iter().map(|(first, last, used)| {
        if first == last {
            (first.to_string(), used)
        } else {
            (format!("{first}-{last}"), used)
        }
    }))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Uses, D::Error> {
    let mut uses = Vec::new();
    for (key, used) in BTreeMap::<String, RuleUse>::deserialize(deserializer)? {
        let (first, last) = key.split_once('-').unwrap_or((&key, &key));
        let first: usize = first.parse().map_err(D::Error::custom)?;
        let last: usize = last.parse().map_err(D::Error::custom)?;
        if last.saturating_sub(first) >= MAX_RULES - uses.len() {
            return Err(D::Error::custom("too many rules"));
        }
        uses.extend((first..=last).map(|number| (RuleId(number), used)));
    }
    Ok(uses.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn unused_rules_take_one_entry_and_all_come_back() {
        let numbers = (0..1000).filter(|&number| number != 998);
        let mut uses: Uses = numbers.map(|n| (RuleId(n), RuleUse::default())).collect();
        uses.insert(RuleId(7), RuleUse::of_reports(2));
        let stored = serialize(&uses, serde_json::value::Serializer).unwrap();
        let mut keys: Vec<&String> = stored.as_object().unwrap().keys().collect();
        keys.sort();
        assert_eq!(keys, ["0-6", "7", "8-997", "999"]);
        assert_eq!(deserialize(stored).unwrap(), uses);
    }

    #[test]
    fn a_damaged_key_is_refused() {
        for key in ["x", "1-", "0-18446744073709551615"] {
            assert!(deserialize(json!({key: {"hits": 0, "bytes": 0}})).is_err());
        }
    }
}
