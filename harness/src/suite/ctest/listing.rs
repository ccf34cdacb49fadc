//! What `ctest --show-only=json-v1` prints.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

#[derive(Debug, Deserialize)]
pub struct Entry {
    pub name: String,
    /// Empty if ctest cannot find the program.
    #[serde(default)]
    pub command: Vec<String>,
    #[serde(default, deserialize_with = "from_pairs")]
    pub properties: Properties,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "SCREAMING_SNAKE_CASE")]
pub struct Properties {
    pub depends: Vec<String>,
    pub disabled: bool,
    pub environment: Vec<String>,
    pub environment_modification: Vec<String>,
    pub fail_regular_expression: Vec<String>,
    pub fixtures_cleanup: Vec<String>,
    pub fixtures_required: Vec<String>,
    pub fixtures_setup: Vec<String>,
    pub labels: Vec<String>,
    pub pass_regular_expression: Vec<String>,
    pub processors: i64,
    pub required_files: Vec<String>,
    pub resource_groups: Vec<ResourceGroup>,
    pub resource_lock: Vec<String>,
    pub run_serial: bool,
    pub skip_regular_expression: Vec<String>,
    pub skip_return_code: Option<i32>,
    pub timeout: Option<f64>,
    pub will_fail: bool,
    pub working_directory: String,
    #[serde(flatten)]
    pub others: BTreeMap<String, Value>,
}

#[derive(Debug, Deserialize)]
pub struct ResourceGroup {
    pub requirements: Vec<Resource>,
}

/// Its slots all lie on one device, so their number does not matter to a test that gets the whole device.
#[derive(Debug, Deserialize)]
pub struct Resource {
    #[serde(rename = ".type")]
    pub kind: String,
}

fn from_pairs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Properties, D::Error> {
    #[derive(Deserialize)]
    struct Pair {
        name: String,
        value: Value,
    }
    let pairs = Vec::<Pair>::deserialize(deserializer)?
        .into_iter()
        .map(|pair| (pair.name, pair.value));
    serde_json::from_value(Value::Object(pairs.collect())).map_err(de::Error::custom)
}

pub fn parse(output: &str) -> serde_json::Result<Vec<Entry>> {
    #[derive(Deserialize)]
    struct Listing {
        tests: Vec<Entry>,
    }
    // Complaints about regular expressions, and whatever discovery scripts print, come first.
    let start = output.rfind("\n{\n").unwrap_or(0);
    serde_json::from_str::<Listing>(&output[start..]).map(|listing| listing.tests)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_listing_is_read_whole_or_not_at_all(
            tests in prop::collection::vec((any::<String>(), prop::collection::vec("[a\n{\"]{0,4}", 0..3), any::<bool>()), 0..4),
            chatter in "([a{}]{0,2}\n){0,3}",
            cut in any::<prop::sample::Index>(),
        ) {
            let entries = tests.iter().map(|(name, words, will_fail)| {
                let pairs = [("LABELS", serde_json::json!(words)), ("WILL_FAIL", (*will_fail).into()), ("NOVEL", 1.into())];
                let properties = pairs.map(|(name, value)| serde_json::json!({ "name": name, "value": value }));
                serde_json::json!({ "name": name, "command": words, "properties": properties })
            });
            let output = format!("{chatter}{:#}", serde_json::json!({ "tests": entries.collect::<Vec<_>>() }));
            let read = parse(&output)?;
            prop_assert!(read.iter().all(|entry| entry.command == entry.properties.labels && entry.properties.others.len() == 1));
            let read: Vec<_> = read.into_iter().map(|entry| (entry.name, entry.command, entry.properties.will_fail)).collect();
            prop_assert_eq!(read, tests);
            prop_assert!(parse(&output[..output.floor_char_boundary(cut.index(output.len()))]).is_err());
        }
    }
}
