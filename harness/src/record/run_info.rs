//! What a run knows about itself and its rules. Both are parts of `report.json`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Commit;
use crate::finding::Fingerprint;
use crate::gpu::Gpu;
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::suite::shard::Shard;
use crate::suppressions::{Catalog, Inactive};

#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct RunInfo {
    pub name: String,
    /// Saved logs carry no proof that a check ran.
    pub from_saved_logs: bool,
    /// The report that tells known findings from new ones.
    pub baseline: Option<String>,
    /// True if it holds only some of the suite's tests, by a selection or as a shard.
    pub is_partial: bool,
    /// True if a selection left tests out, so that not even all the shards make the whole suite.
    pub is_filtered: bool,
    pub no_leak_check: bool,
    pub harness_version: String,
    pub host: String,
    /// The time of its start, in RFC 3339.
    pub started: String,
    /// The nanoseconds past `started`, which order the runs of one second.
    pub started_nanos: Option<i32>,
    /// The commit of the code under test, where git or CI's variables told it.
    pub commit: Option<Commit>,
    /// For a merged report: the host and exact start of each run that it holds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub merged_from: Vec<String>,
    pub seconds: f64,
    pub sanitizers: Sanitizers,
    /// The `*SAN_OPTIONS` of a test that sets none, with `LOGS` for its log folder.
    pub options: BTreeMap<String, String>,
    pub notices: Vec<String>,
    /// The signal that stopped the run.
    pub interrupted_by: Option<i32>,
    /// Why the run cannot be green whatever its tests say, such as a missing shard or GPU.
    pub gaps: Vec<String>,
    pub shard: Option<Shard>,
    pub gpus: Vec<Gpu>,
}

impl RunInfo {
    /// The facts of a run that starts now, on this machine.
    pub fn starting_now(name: &str, sanitizers: &Sanitizers, catalog: &Catalog) -> Self {
        let host = nix::unistd::gethostname().unwrap_or_default();
        let now = jiff::Timestamp::now();
        Self {
            name: name.into(),
            harness_version: env!("CARGO_PKG_VERSION").into(),
            host: host.to_string_lossy().into_owned(),
            started: format!("{now:.0}"),
            started_nanos: Some(now.subsec_nanosecond()),
            sanitizers: sanitizers.clone(),
            notices: catalog.warnings(),
            ..Self::default()
        }
    }

    /// Names each single run that this one consists of. An older report names none.
    pub fn parts(&self) -> Vec<String> {
        match self.started_nanos {
            Some(nanos) if self.merged_from.is_empty() => {
                vec![format!("{} {} {nanos}", self.host, self.started)]
            }
            _ => self.merged_from.clone(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct RuleResult {
    pub rule: String,
    pub file: String,
    pub line: usize,
    pub window: bool,
    /// Leaked objects for a leak rule, and reports for any other. Null where no runtime told.
    pub hits: Option<u64>,
    pub bytes: Option<u64>,
    pub sanitizer: Sanitizer,
    pub reason: String,
    pub max_bytes: Option<u64>,
    pub max_objects: Option<u64>,
    pub until: Option<String>,
    pub issue: Option<String>,
    /// Why the rule was not applied.
    pub inactive: Option<Inactive>,
    /// True if the rule sees a leak's frames only up to the first one of the code under test.
    #[serde(default)]
    pub match_owner: bool,
    /// The part of `bytes` that the rule matched only by a frame beyond the code under test.
    #[serde(default)]
    pub bytes_beyond_owner: u64,
    /// The findings of which the rule excused some occurrence. One of them is not suppressed if it
    /// had another occurrence that no rule excused.
    #[serde(default)]
    pub findings: BTreeSet<Fingerprint>,
}

impl RuleResult {
    /// Every rule of the catalog, in the order of their ids, with nothing counted yet.
    pub fn all_of(catalog: &Catalog) -> Vec<Self> {
        let mut results = Vec::new();
        for rule in catalog.rules() {
            results.push(Self {
                rule: rule.to_string(),
                file: rule.file.clone(),
                line: rule.line,
                window: rule.annotations.window,
                hits: None,
                bytes: None,
                sanitizer: rule.rule_type.sanitizer(),
                reason: rule.reason.clone(),
                max_bytes: rule.annotations.max_bytes,
                max_objects: rule.annotations.max_objects,
                until: rule.annotations.until.map(|date| date.to_string()),
                issue: rule.annotations.issue.clone(),
                inactive: catalog.circumstances.inactive(rule),
                match_owner: rule.annotations.match_owner,
                bytes_beyond_owner: 0,
                findings: BTreeSet::new(),
            });
        }
        results
    }
}
