//! What a run has read besides its rules, so that a later command can repeat it or see a change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inputs {
    /// The suite file as it was written. Its variables are not filled in, so it holds nothing of
    /// the environment.
    pub suite: Option<String>,
    /// A hash of what ctest says about each test of the tree, by the test's name.
    pub ctest_tests: BTreeMap<String, String>,
    pub baseline_sha256: Option<String>,
}
