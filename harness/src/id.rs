//! What makes a test the same test in another run.

use serde::{Deserialize, Serialize};

/// A test's identity. `merge` may rename a test in a report, but it never changes this.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(default)]
pub struct TestId {
    /// The name in the suite, the program's name under `exec`, or the log's path under `triage`.
    pub name: String,
    /// The sanitizers that the run asked for, such as `asan,ubsan`. Empty if it asked for none.
    pub variant: String,
    /// Under `exec` no suite says what the test is, so other arguments make it another test.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<String>,
}
