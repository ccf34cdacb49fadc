//! Reads what `ctest --show-only=json-v1` prints.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

/// One test, as ctest lists it.
#[derive(Debug, Deserialize)]
pub struct Entry {
    pub name: String,
    /// The command is empty if ctest cannot find the program.
    #[serde(default)]
    pub command: Vec<String>,
    #[serde(default, deserialize_with = "from_pairs")]
    pub properties: Properties,
}

/// A test's properties, under CMake's names for them.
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
    pub timeout_after_match: Option<AfterMatch>,
    pub timeout_signal_grace_period: Option<f64>,
    pub timeout_signal_name: Option<String>,
    pub will_fail: bool,
    pub working_directory: String,
    /// The properties that harness does not follow.
    #[serde(flatten)]
    pub others: BTreeMap<String, Value>,
}

/// The time that a test has from the moment when its output matches one of the patterns.
#[derive(Debug, Deserialize)]
pub struct AfterMatch {
    pub regex: Vec<String>,
    pub timeout: f64,
}

/// The resources that one process of a test asks for.
#[derive(Debug, Deserialize)]
pub struct ResourceGroup {
    pub requirements: Vec<Resource>,
}

/// Some slots of one device. Their number does not matter, since a test gets the whole device.
#[derive(Debug, Deserialize)]
pub struct Resource {
    #[serde(rename = ".type")]
    pub kind: String,
}

/// ctest lists the properties as pairs of a name and a value, not as a map.
fn from_pairs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Properties, D::Error> {
    #[derive(Deserialize)]
    struct Pair {
        name: String,
        value: Value,
    }
    let mut map = serde_json::Map::new();
    for pair in Vec::<Pair>::deserialize(deserializer)? {
        map.insert(pair.name, pair.value);
    }
    serde_json::from_value(Value::Object(map)).map_err(de::Error::custom)
}

/// Reads the tests from ctest's standard output.
pub fn parse(output: &str) -> serde_json::Result<Vec<Entry>> {
    #[derive(Deserialize)]
    struct Listing {
        tests: Vec<Entry>,
    }
    // Warnings about regular expressions, and whatever discovery scripts print, come first.
    let start = output.rfind("\n{\n").unwrap_or(0);
    let listing: Listing = serde_json::from_str(&output[start..])?;
    Ok(listing.tests)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    /// A test as ctest lists it, with `words` for both its command and its labels.
    fn listed(name: &str, words: &[String], will_fail: bool) -> Value {
        json!({
            "name": name,
            "command": words,
            "properties": [
                {"name": "LABELS", "value": words},
                {"name": "WILL_FAIL", "value": will_fail},
                {"name": "NOVEL", "value": 1},
            ],
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_listing_is_read_whole_or_not_at_all(
            tests in vec((any::<String>(), vec("[a\n{\"]{0,4}", 0..3), any::<bool>()), 0..4),
            chatter in "([a{}]{0,2}\n){0,3}",
            cut in any::<prop::sample::Index>(),
        ) {
            let mut entries = Vec::new();
            for (name, words, will_fail) in &tests {
                entries.push(listed(name, words, *will_fail));
            }
            let output = format!("{chatter}{:#}", json!({"tests": entries}));

            let mut read = Vec::new();
            for entry in parse(&output)? {
                prop_assert_eq!(&entry.command, &entry.properties.labels);
                prop_assert_eq!(entry.properties.others.len(), 1);
                read.push((entry.name, entry.command, entry.properties.will_fail));
            }
            prop_assert_eq!(read, tests);

            let end = output.floor_char_boundary(cut.index(output.len()));
            prop_assert!(parse(&output[..end]).is_err());
        }
    }
}
