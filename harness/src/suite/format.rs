//! A suite file as it is written. docs/suites.md describes each key.
//!
//! The doc comments on these types become the descriptions in the suite's JSON Schema.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Unwinder;
use super::spanned::Spanned;

/// Any scalar, as it was typed: `1.10` stays `1.10`.
pub type Text = Spanned<String>;
/// One scalar, or a list of them.
pub type Words = Spanned<OneOrMany>;

/// A suite for harness.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SuiteFile {
    pub name: Option<Text>,
    #[serde(alias = "sanitizers")]
    pub sanitizer: Option<Words>,
    pub suppressions: Option<Words>,
    #[serde(default, alias = "vars")]
    pub variables: IndexMap<String, Words>,
    pub leak_check: Option<bool>,
    pub defaults: Option<Spanned<TestEntry>>,
    #[serde(default)]
    pub builds: Vec<Spanned<BuildEntry>>,
    pub ctest: Option<Spanned<CTestEntry>>,
    pub tests: Option<Spanned<Vec<Spanned<TestEntry>>>>,
}

/// A CTest build tree whose tests the suite includes.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CTestEntry {
    pub build_dir: Text,
    pub config: Option<Text>,
    #[serde(default)]
    pub overrides: Vec<Spanned<TestEntry>>,
}

/// The keys of a test, of `defaults`, or of an override.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestEntry {
    pub name: Option<Text>,
    /// Only in an override of a CTest tree: the names of the tests that it changes.
    #[serde(rename = "match")]
    pub pattern: Option<Text>,
    /// Only in an override of a CTest tree: false runs a test that the tree has marked DISABLED,
    /// and true skips any test.
    pub disabled: Option<Spanned<bool>>,
    pub command: Option<Words>,
    /// A null value removes the variable.
    #[serde(default)]
    pub env: IndexMap<String, Spanned<Option<String>>>,
    #[serde(alias = "working_directory", alias = "workdir")]
    pub cwd: Option<Text>,
    pub timeout: Option<Text>,
    pub shutdown_grace: Option<Text>,
    pub kill_grace: Option<Text>,
    pub expect_exit: Option<Words>,
    pub expect_output: Option<Words>,
    pub reject_output: Option<Words>,
    /// The kind of a planted bug, such as `heap-use-after-free` or `leak`. The test passes only if
    /// that is found.
    pub expect_finding: Option<Words>,
    pub labels: Option<Words>,
    pub requires: Option<RequiresEntry>,
    pub suppressions: Option<Words>,
    pub leak_check: Option<bool>,
    /// Reports each HIP, HSA, comgr or hiprtc resource that was acquired and never released.
    pub track_handles: Option<bool>,
    pub preload_runtime: Option<Text>,
    pub allow_unchecked: Option<Words>,
    /// Libraries that must be loaded, and have the checks of the run's sanitizers.
    pub instrumented: Option<Words>,
    pub helper: Option<bool>,
    pub depends_on: Option<Words>,
    pub serial: Option<bool>,
    pub locks: Option<Words>,
    pub tool: Option<Spanned<ToolEntry>>,
    pub tools: Option<Words>,
    pub attach: Option<Spanned<AttachEntry>>,
    pub unwinder: Option<Unwinder>,
    pub gpus: Option<usize>,
    pub gfx: Option<Words>,
    pub device_asan: Option<bool>,
    pub retries: Option<u32>,
    pub must_run: Option<Words>,
}

/// A tool library that runs without an application.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolEntry {
    pub library: Text,
    pub attach_cycles: Option<u32>,
    /// How many bytes the live heap may grow by per cycle, such as `1KiB`.
    pub max_growth: Option<Text>,
}

/// A command that attaches to the test while it runs.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AttachEntry {
    pub command: Words,
    pub ready_thread: Option<String>,
    pub ready_output: Option<Text>,
    pub expect_output: Option<Words>,
    /// False waives the proof that a tool entered the target, and that each detach ran.
    pub expect_tool: Option<bool>,
    pub cycles: Option<u32>,
    /// How many bytes the live heap may grow by per cycle, such as `1KiB`.
    pub max_growth: Option<Text>,
    pub hold: Option<Text>,
    pub stop_signal: Option<Text>,
}

/// What a test or a build needs. A test that lacks any of it is skipped.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RequiresEntry {
    pub programs: Option<Words>,
    pub files: Option<Words>,
    pub env: Option<Words>,
    pub sanitizer: Option<Words>,
    pub compiler: Option<Text>,
    pub command: Option<Words>,
}

/// A program or library that is built for the tests.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BuildEntry {
    pub name: Text,
    pub sources: Option<Words>,
    pub command: Option<Words>,
    pub inputs: Option<Words>,
    pub flags: Option<Words>,
    pub link: Option<Words>,
    pub output: Option<Text>,
    #[serde(default)]
    pub library: bool,
    pub sanitize: Option<bool>,
    pub requires: Option<RequiresEntry>,
}

/// A list, or a single value in place of a list of one.
#[derive(Debug, JsonSchema)]
#[schemars(untagged)]
pub enum OneOrMany {
    One(#[schemars(with = "Text")] String),
    /// A number or boolean. Its spelling is lost here, and is read back from the file.
    #[schemars(skip)]
    OneTyped,
    Many(Vec<Text>),
}

impl<'de> Deserialize<'de> for OneOrMany {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrManyVisitor)
    }
}

struct OneOrManyVisitor;

impl<'de> Visitor<'de> for OneOrManyVisitor {
    type Value = OneOrMany;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value or a list of values; text that holds `: ` needs quotes")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<OneOrMany, E> {
        Ok(OneOrMany::One(text.into()))
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<OneOrMany, E> {
        Ok(OneOrMany::OneTyped)
    }

    fn visit_i64<E: de::Error>(self, _: i64) -> Result<OneOrMany, E> {
        Ok(OneOrMany::OneTyped)
    }

    fn visit_u64<E: de::Error>(self, _: u64) -> Result<OneOrMany, E> {
        Ok(OneOrMany::OneTyped)
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<OneOrMany, E> {
        Ok(OneOrMany::OneTyped)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<OneOrMany, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element()? {
            list.push(item);
        }
        Ok(OneOrMany::Many(list))
    }
}
