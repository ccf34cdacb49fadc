//! The words that the table and the page share.

use super::History;
use super::findings::FindingHistory;
use super::rules::RuleHistory;
use super::test_trends::TestTrend;
use crate::text;

impl History {
    pub(super) fn night_name(&self, index: usize) -> &str {
        &self.nights[index].name
    }

    /// "3 nights in 6 runs, from 2026-01-01 to 2026-01-03".
    pub(super) fn extent(&self) -> String {
        let runs: usize = self.nights.iter().map(|night| night.runs.len()).sum();
        let nights = text::count(self.nights.len(), "night");
        let when = match self.nights.as_slice() {
            [] => String::new(),
            [only] => format!(", on {}", only.name),
            [first, .., last] => format!(", from {} to {}", first.name, last.name),
        };
        format!("{nights} in {}{when}", text::count(runs, "run"))
    }

    /// What a reader should know besides a finding's state and its nights.
    pub(super) fn remarks_on(&self, finding: &FindingHistory) -> Vec<String> {
        let mut remarks = Vec::from_iter(origin(finding));
        if let Some(rule) = &finding.suppressed_by {
            remarks.push(format!("excused by `{rule}`, which is no fix"));
        }
        if let Some(doubt) = &finding.unconfirmed {
            remarks.push(format!("the last night shows nothing: {doubt}"));
        }
        if let Some(gone) = &finding.gone_since {
            let at = gone.commit.as_ref().map(|commit| format!(", at {commit}"));
            let night = self.night_name(gone.night);
            remarks.push(format!("gone since {night}{}", at.unwrap_or_default()));
        }
        remarks
    }

    /// "40 bytes on 2026-01-01, 80 bytes on 2026-01-03".
    pub(super) fn course_of(&self, rule: &RuleHistory) -> String {
        let mut counted = rule.counted_bytes();
        let mut parts = Vec::new();
        for (night, bytes) in [counted.next(), counted.next_back()].into_iter().flatten() {
            parts.push(self.bytes_on(night, bytes));
        }
        parts.join(", ")
    }

    pub(super) fn bytes_on(&self, night: usize, bytes: u64) -> String {
        let night = &self.nights[night];
        let partial = if night.is_partial { " (partial)" } else { "" };
        format!("{} on {}{partial}", text::count(bytes, "byte"), night.name)
    }

    pub(super) fn rules_that_hid_bytes(&self) -> impl Iterator<Item = &RuleHistory> {
        self.rules.iter().filter(|rule| rule.most_bytes() > 0)
    }
}

/// Says with which commits a finding came, as far as the runs know.
fn origin(finding: &FindingHistory) -> Option<String> {
    let first = finding.first.commit.as_ref()?;
    let before = finding.last_without.as_ref();
    let Some(before) = before.and_then(|run| run.commit.as_ref()) else {
        // It goes without saying that a finding of the first night may be older.
        let is_news = finding.first.night > 0;
        return is_news.then(|| format!("came at {first} or before"));
    };
    let has_changes = before.has_changes() || first.has_changes();
    let range = format!("{}..{}", before.short_id(), first.short_id());
    Some(match (before.id == first.id, has_changes) {
        (false, false) => format!("came in {range}"),
        (false, true) => format!("came in {range}, or with uncommitted changes"),
        (true, false) => format!("came without a new commit, at {first}"),
        (true, true) => format!("came with uncommitted changes to {}", first.short_id()),
    })
}

impl TestTrend {
    /// The test's name, with all that tells it from its namesakes.
    pub(super) fn title(&self) -> String {
        let mut words = vec![self.name.clone()];
        words.extend_from_slice(&self.id.arguments);
        if !self.id.variant.is_empty() {
            words.push(format!("[{}]", self.id.variant));
        }
        words.join(" ")
    }
}
