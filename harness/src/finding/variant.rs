//! One of the different bugs that share a fingerprint.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::fingerprint::TELLING_FRAMES;
use super::frame::{above_host, unversioned_name};
use super::origin::telling_frames;
use super::{Block, Frame, Owner, Stack, leading_frame};
use crate::text::base_name;

/// The occurrences of a finding that agree in library, source file, call site and object.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Variant {
    /// Its first occurrence. The first variant has none, because that is the finding's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<Example>,
    /// The distinct `file:line` of its occurrences' leading frames.
    pub locations: BTreeSet<String>,
    /// The distinct lines that lead to a leak.
    pub call_paths: BTreeSet<String>,
    /// The distinct offsets of its telling frames, where those have no lines.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub call_sites: BTreeSet<String>,
    /// The names of the modules that its leading frame was in.
    pub modules: BTreeSet<String>,
    pub tests: Vec<String>,
    /// True if the baseline has this very bug.
    pub is_known: bool,
}

/// What a runtime printed for one occurrence.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Example {
    pub message: String,
    pub details: Vec<String>,
    pub stacks: Vec<Stack>,
}

impl Variant {
    pub(super) fn of(block: &Block) -> Self {
        let mut variant = Self::default();
        let leader = leading_frame(block.frames());
        let with_source = leader.filter(|frame| !frame.file.is_empty());
        if let Some(frame) = with_source.or(block.position.as_ref()) {
            variant.locations.insert(frame.place());
        }
        if let Some(frame) = leader.filter(|frame| !frame.module.is_empty()) {
            variant
                .modules
                .insert(unversioned_name(&frame.module).into());
        }
        // For any finding but a leak, the faulty line is the leading frame's.
        if block.obeys_leak_rules()
            && let Some(path) = call_path(block.frames())
        {
            variant.call_paths.insert(path);
        }
        if let Some(site) = call_site(block.frames()) {
            variant.call_sites.insert(site);
        }
        variant
    }

    /// How many places it has that `known` lacks, or that it has at all if there is no `known`.
    pub(super) fn places_beyond(&self, known: Option<&Self>) -> usize {
        let Some(known) = known else {
            return self.places_beyond(Some(&Self::default())).max(1);
        };
        let locations = self.locations.difference(&known.locations).count();
        let call_paths = self.call_paths.difference(&known.call_paths).count();
        let call_sites = self.call_sites.difference(&known.call_sites).count();
        locations.max(call_paths).max(call_sites)
    }

    /// Adds the occurrences of `other`, which is the same bug.
    pub fn absorb(&mut self, other: Self) {
        self.locations.extend(other.locations);
        self.call_paths.extend(other.call_paths);
        self.call_sites.extend(other.call_sites);
        self.modules.extend(other.modules);
        self.tests.extend(other.tests);
        self.is_known &= other.is_known;
    }
}

/// "a.c:3 < b.c:9". A call from `main` is left out, since calling a faulty function twice makes no
/// second bug.
fn call_path(frames: &[Frame]) -> Option<String> {
    let own_frames = above_host(frames)
        .iter()
        .filter(|frame| frame.owner() == Owner::Program);
    let mut lines = Vec::new();
    for (index, frame) in own_frames.take(TELLING_FRAMES).enumerate() {
        if frame.line > 0 && (index == 0 || frame.function != "main") {
            lines.push(format!("{}:{}", base_name(&frame.file), frame.line));
        }
    }
    if lines.is_empty() {
        None
    } else {
        Some(lines.join(" < "))
    }
}

/// "liba.so+0x10 < liba.so+0x90". Without lines, only offsets show that a function leaks twice.
fn call_site(frames: &[Frame]) -> Option<String> {
    let mut sites = Vec::new();
    for frame in telling_frames(frames) {
        if frame.line > 0 {
            break;
        }
        sites.push(format!(
            "{}+{:#x}",
            unversioned_name(&frame.module),
            frame.offset
        ));
    }
    if sites.is_empty() {
        None
    } else {
        Some(sites.join(" < "))
    }
}
