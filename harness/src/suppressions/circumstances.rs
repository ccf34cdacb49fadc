//! The date and the ROCm version, which `until=` and `rocm=` are held against.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::Rule;
use crate::toolchain::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Inactive {
    Expired,
    OtherRocm,
}

#[derive(Clone, Debug)]
pub struct Circumstances {
    pub today: Date,
    pub rocm: Option<Version>,
}

impl Circumstances {
    /// The day is UTC's, so that all the machines of a job agree on it.
    pub fn now(rocm: Option<Version>) -> Self {
        Self {
            today: jiff::tz::Offset::UTC
                .to_datetime(jiff::Timestamp::now())
                .date(),
            rocm,
        }
    }

    /// A ROCm version that is not known lies outside no range.
    pub fn inactive(&self, rule: &Rule) -> Option<Inactive> {
        let is_outside = rule
            .annotations
            .rocm
            .as_ref()
            .zip(self.rocm.as_ref())
            .is_some_and(|(range, version)| !range.contains(version));
        let has_expired = rule
            .annotations
            .until
            .is_some_and(|until| until < self.today);
        has_expired
            .then_some(Inactive::Expired)
            .or(is_outside.then_some(Inactive::OtherRocm))
    }

    /// Says so if a rule is applied only because the version is unknown.
    pub fn notice(&self, rule: &Rule) -> Option<String> {
        let range = rule
            .annotations
            .rocm
            .as_ref()
            .filter(|_| self.rocm.is_none() && self.inactive(rule).is_none())?;
        Some(format!(
            "{} is for ROCm {range}, and is applied because the version is unknown: pass --rocm-version",
            rule.cited()
        ))
    }
}
