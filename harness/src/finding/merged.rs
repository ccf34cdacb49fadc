//! A finding: all the blocks that have one fingerprint.

use std::collections::BTreeSet;
use std::mem;

use serde::{Deserialize, Serialize};

use super::block::{is_leak, obeys_leak_rules};
use super::test_case::add_cases;
use super::variant::Example;
use super::{
    Block, Curve, DeviceAccess, Fingerprint, Frame, Origin, Reporter, Sighting, Stack, TestCase,
    Variant, leading_frame, qualified_name,
};
use crate::text::base_name;

/// What a finding means for its test. The gravest comes first.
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
    /// The message, details and stacks are those of the first occurrence of the first variant.
    pub message: String,
    pub details: Vec<String>,
    pub stacks: Vec<Stack>,
    /// The distinct `file:line` of the occurrences' leading frames.
    pub locations: BTreeSet<String>,
    /// The distinct lines of the fingerprint's frames: two bugs in one function may allocate
    /// through one helper.
    #[serde(default)]
    pub call_paths: BTreeSet<String>,
    pub tests: Vec<String>,
    /// The gtest or Catch2 cases in which it came, as far as the evidence shows them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub cases: BTreeSet<TestCase>,
    /// The different bugs that have this fingerprint. One that is new comes before known ones.
    #[serde(default)]
    pub variants: Vec<Variant>,
    /// False if it comes from a report that kept only its first occurrence.
    #[serde(default)]
    pub has_all_variants: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suppressed_by: Option<Excuse>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<DeviceAccess>,
    /// With `--samples`: how hot its code is in production.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub samples: Option<u64>,
    /// For growth: what each of its stacks held after each cycle.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub curves: Vec<Curve>,
}

impl Finding {
    pub fn new(mut block: Block, suppressed_by: Option<Excuse>) -> Self {
        let fingerprint = Fingerprint::of(&block);
        let variant = Variant::of(&block);
        if block.stacks.is_empty()
            && let Some(position) = block.position
        {
            block.stacks.push(Stack {
                title: String::new(),
                frames: vec![position],
            });
        }
        for stack in &mut block.stacks {
            stack.frames.retain(|frame| !frame.is_ours());
        }
        Self {
            fingerprint,
            sanitizer: block.reporter,
            kind: block.kind,
            disposition: match suppressed_by {
                Some(_) => Disposition::Suppressed,
                None => Disposition::Unsuppressed,
            },
            occurrences: 1,
            bytes: block.bytes,
            objects: block.objects,
            message: block.message,
            details: block.details,
            stacks: block.stacks,
            locations: variant.locations.clone(),
            call_paths: variant.call_paths.clone(),
            tests: Vec::new(),
            cases: BTreeSet::new(),
            variants: vec![variant],
            has_all_variants: true,
            suppressed_by,
            device: block.device,
            samples: None,
            curves: Vec::new(),
        }
    }

    /// The finding for all the repeats of one report.
    pub fn of_sighting(sighting: &Sighting, suppressed_by: Option<Excuse>) -> Self {
        let total = sighting.total();
        Self {
            occurrences: total.blocks,
            bytes: total.bytes,
            objects: total.objects,
            ..Self::new(sighting.block.clone(), suppressed_by)
        }
    }

    pub fn in_cases(mut self, cases: impl IntoIterator<Item = TestCase>) -> Self {
        add_cases(&mut self.cases, cases);
        self
    }

    /// Gives a finding from a report without variants the one variant that its stack shows.
    pub fn restore_first_variant(&mut self) {
        if !self.variants.is_empty() {
            return;
        }
        let mut variant = Variant::of(&self.as_block());
        variant.tests.clone_from(&self.tests);
        variant.is_known = self.disposition == Disposition::Known;
        self.variants.push(variant);
        self.has_all_variants = self.occurrences <= 1;
    }

    pub fn is_leak(&self) -> bool {
        is_leak(&self.kind)
    }

    pub fn obeys_leak_rules(&self) -> bool {
        obeys_leak_rules(&self.kind)
    }

    pub fn is_suppressed(&self) -> bool {
        self.disposition == Disposition::Suppressed
    }

    /// The first occurrence, as far as rules look at it.
    pub fn as_block(&self) -> Block {
        self.block_with(&self.message, &self.details, &self.stacks)
    }

    /// The first occurrence of one of its variants, as far as rules look at it.
    pub fn block_of(&self, variant: &Variant) -> Block {
        match &variant.example {
            Some(example) => self.block_with(&example.message, &example.details, &example.stacks),
            None => self.as_block(),
        }
    }

    fn block_with(&self, message: &str, details: &[String], stacks: &[Stack]) -> Block {
        let mut block = Block::new(self.sanitizer, &self.kind, message);
        block.details = details.to_vec();
        block.stacks = stacks.to_vec();
        if self.sanitizer == Reporter::Ubsan {
            block.position = block.frames().first().cloned();
        }
        block
    }

    pub fn origin_of(&self, variant: &Variant) -> Origin {
        match &variant.example {
            Some(example) => Origin::new(
                self.sanitizer,
                &self.kind,
                &example.details,
                &example.stacks,
            ),
            None => Origin::new(self.sanitizer, &self.kind, &self.details, &self.stacks),
        }
    }

    pub fn frames(&self) -> &[Frame] {
        self.stacks.first().map_or(&[], |stack| &stack.frames)
    }

    pub fn frames_of<'a>(&'a self, variant: &'a Variant) -> &'a [Frame] {
        match &variant.example {
            Some(example) => example.stacks.first().map_or(&[], |stack| &stack.frames),
            None => self.frames(),
        }
    }

    pub fn leading_frame(&self) -> Option<&Frame> {
        leading_frame(self.frames())
    }

    /// "direct-leak in grow at buffer.c:12".
    pub fn headline(&self) -> String {
        let Some(frame) = self.leading_frame() else {
            let headline = format!("{}: {}", self.kind, self.message);
            return headline.trim_end_matches([':', ' ']).into();
        };
        let place = frame.place();
        match &*qualified_name(&frame.function) {
            "" => format!("{} at {}", self.kind, base_name(&place)),
            function => format!("{} in {function} at {}", self.kind, base_name(&place)),
        }
    }

    /// Replaces the names of its tests, in every variant too.
    pub fn change_tests(&mut self, change: impl Fn(&mut Vec<String>)) {
        change(&mut self.tests);
        for variant in &mut self.variants {
            change(&mut variant.tests);
        }
    }

    /// Makes a variant the first, so that the finding's own message and stacks are its.
    pub fn lead_with(&mut self, index: usize) {
        let Some(example) = self
            .variants
            .get_mut(index)
            .and_then(|variant| variant.example.take())
        else {
            return;
        };
        self.variants[0].example = Some(Example {
            message: mem::replace(&mut self.message, example.message),
            details: mem::replace(&mut self.details, example.details),
            stacks: mem::replace(&mut self.stacks, example.stacks),
        });
        self.variants.swap(0, index);
    }

    /// Adds the counts of `other`, and returns its variants, each with an example of its own.
    pub(super) fn absorb(&mut self, other: Self) -> Vec<Variant> {
        self.occurrences = self.occurrences.saturating_add(other.occurrences);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.objects = self.objects.saturating_add(other.objects);
        self.disposition = self.disposition.min(other.disposition);
        self.has_all_variants &= other.has_all_variants;
        self.locations.extend(other.locations);
        self.call_paths.extend(other.call_paths);
        self.tests.extend(other.tests);
        add_cases(&mut self.cases, other.cases);
        self.curves.extend(other.curves);

        let mut variants = other.variants;
        if let Some(first) = variants.first_mut() {
            first.example = Some(Example {
                message: other.message,
                details: other.details,
                stacks: other.stacks,
            });
        }
        variants
    }
}
