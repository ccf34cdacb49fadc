//! Merges blocks into findings, within a test and across tests.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{
    Block, DeviceAccess, Fingerprint, Frame, Reporter, Stack, fingerprint, leading_frame,
    qualified_name,
};
use crate::text;

/// Gravest first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Disposition {
    Unsuppressed,
    Known,
    Suppressed,
}

/// The rule that suppresses a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Excuse {
    pub rule: String,
    pub file: String,
    pub line: usize,
    pub window: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Finding {
    pub fingerprint: Fingerprint,
    pub sanitizer: Reporter,
    pub kind: String,
    pub disposition: Disposition,
    pub occurrences: u64,
    pub bytes: u64,
    pub objects: u64,
    /// The message, details and stacks are those of the first occurrence.
    pub message: String,
    pub details: Vec<String>,
    pub stacks: Vec<Stack>,
    /// The distinct `file:line` of the occurrences' leading frames.
    pub locations: BTreeSet<String>,
    /// The distinct lines of the fingerprint's frames: two bugs in one function may allocate through one helper.
    #[serde(default)]
    pub call_paths: BTreeSet<String>,
    pub tests: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suppressed_by: Option<Excuse>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<DeviceAccess>,
    /// With `--samples`: how hot its code is in production.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub samples: Option<u64>,
}

impl Finding {
    pub fn new(mut block: Block, suppressed_by: Option<Excuse>) -> Self {
        let fingerprint = Fingerprint::of(&block);
        let source = leading_frame(block.frames())
            .filter(|frame| !frame.file.is_empty())
            .or(block.position.as_ref());
        let locations = source.map(Frame::place).into_iter().collect();
        let call_paths = fingerprint::call_path(&block).into_iter().collect();
        if let (true, Some(position)) = (block.stacks.is_empty(), block.position) {
            block.stacks.push(Stack {
                title: String::new(),
                frames: vec![position],
            });
        }
        block
            .stacks
            .iter_mut()
            .for_each(|stack| stack.frames.retain(|frame| !frame.is_probe()));
        Self {
            fingerprint,
            sanitizer: block.reporter,
            kind: block.kind,
            disposition: if suppressed_by.is_some() {
                Disposition::Suppressed
            } else {
                Disposition::Unsuppressed
            },
            occurrences: 1,
            bytes: block.bytes,
            objects: block.objects,
            message: block.message,
            details: block.details,
            stacks: block.stacks,
            locations,
            call_paths,
            tests: Vec::new(),
            suppressed_by,
            device: block.device,
            samples: None,
        }
    }

    /// The first occurrence, as far as rules look at it.
    pub fn as_block(&self) -> Block {
        let position = self
            .frames()
            .first()
            .filter(|_| self.sanitizer == Reporter::Ubsan)
            .cloned();
        Block {
            details: self.details.clone(),
            stacks: self.stacks.clone(),
            position,
            ..Block::new(self.sanitizer, &self.kind, &self.message)
        }
    }

    pub fn frames(&self) -> &[Frame] {
        self.stacks.first().map_or(&[], |stack| &stack.frames)
    }

    pub fn leading_frame(&self) -> Option<&Frame> {
        leading_frame(self.frames())
    }

    /// "direct-leak in grow at buffer.c:12".
    pub fn headline(&self) -> String {
        let Some(frame) = self.leading_frame() else {
            return format!("{}: {}", self.kind, self.message)
                .trim_end_matches([':', ' '])
                .into();
        };
        let place = frame.place();
        match &*qualified_name(&frame.function) {
            "" => format!("{} at {}", self.kind, text::base_name(&place)),
            function => format!("{} in {function} at {}", self.kind, text::base_name(&place)),
        }
    }

    fn absorb(&mut self, other: Self) {
        self.occurrences = self.occurrences.saturating_add(other.occurrences);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.objects = self.objects.saturating_add(other.objects);
        self.disposition = self.disposition.min(other.disposition);
        self.locations.extend(other.locations);
        self.call_paths.extend(other.call_paths);
        self.tests.extend(other.tests);
    }
}

/// Limits on distinct findings. Each further source location of one counts as another.
pub const MAX_PER_TEST: usize = 10_000;
pub const MAX_PER_RUN: usize = 25_000;

/// One finding per fingerprint, in the order of first sight.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    held: IndexMap<Fingerprint, Finding>,
    /// Counted apart, so that suppressed findings cannot crowd out the others.
    distinct_suppressed: usize,
    distinct_others: usize,
}

impl Findings {
    pub fn add(&mut self, finding: Finding) {
        let _ = self.add_within(finding, usize::MAX);
    }

    /// Where a rule excuses only some occurrences, the finding consists of the others.
    /// Returns false, and drops the finding, if it is news and `limit` has been reached.
    #[must_use]
    pub fn add_within(&mut self, finding: Finding, limit: usize) -> bool {
        let is_suppressed = |finding: &Finding| finding.disposition == Disposition::Suppressed;
        let known = match self.held.get_mut(&finding.fingerprint) {
            Some(known) if !is_suppressed(known) && is_suppressed(&finding) => return true,
            known => known.filter(|known| is_suppressed(known) == is_suppressed(&finding)),
        };
        let news = match &known {
            None => finding.locations.len().max(finding.call_paths.len()).max(1),
            Some(known) => {
                let unknown = |new: &BTreeSet<_>, old: &BTreeSet<String>| {
                    new.iter()
                        .filter(|&one| !old.contains::<String>(one))
                        .count()
                };
                unknown(&finding.locations, &known.locations)
                    .max(unknown(&finding.call_paths, &known.call_paths))
            }
        };
        let distinct = if is_suppressed(&finding) {
            &mut self.distinct_suppressed
        } else {
            &mut self.distinct_others
        };
        if news > 0 && *distinct >= limit {
            return false;
        }
        *distinct += news;
        match known {
            Some(known) => known.absorb(finding),
            None => drop(self.held.insert(finding.fingerprint.clone(), finding)),
        }
        true
    }

    pub fn iter(&self) -> impl Iterator<Item = &Finding> {
        self.held.values()
    }

    pub fn into_vec(self) -> Vec<Finding> {
        self.held.into_values().collect()
    }
}
