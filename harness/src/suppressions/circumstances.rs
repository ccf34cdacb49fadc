//! The date and the ROCm version, which `until=` and `rocm=` are held against.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use super::Rule;
use crate::toolchain::Version;

/// Why a rule is not applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Inactive {
    Expired,
    OtherRocm,
}

/// What decides whether an annotated rule applies to a run.
#[derive(Clone, Debug)]
pub struct Circumstances {
    pub today: Date,
    /// The ROCm version, if it is known.
    pub rocm: Option<Version>,
}

impl Circumstances {
    /// The day is UTC's, so that all the machines of a job agree on it.
    pub fn now(rocm: Option<Version>) -> Self {
        let today = Offset::UTC.to_datetime(Timestamp::now()).date();
        Self { today, rocm }
    }

    /// Why the rule does not apply, if it does not. An unknown ROCm version lies outside no range.
    pub fn inactive(&self, rule: &Rule) -> Option<Inactive> {
        if let Some(until) = rule.annotations.until
            && until < self.today
        {
            return Some(Inactive::Expired);
        }
        if let Some(range) = &rule.annotations.rocm
            && let Some(version) = &self.rocm
            && !range.contains(version)
        {
            return Some(Inactive::OtherRocm);
        }
        None
    }

    /// The notice for a rule that is applied only because the ROCm version is unknown.
    pub fn notice(&self, rule: &Rule) -> Option<String> {
        let range = rule.annotations.rocm.as_ref()?;
        if self.rocm.is_some() || self.inactive(rule).is_some() {
            return None;
        }
        Some(format!(
            "{} is for ROCm {range}, and is applied because the version is unknown: \
             pass --rocm-version",
            rule.cited()
        ))
    }
}
