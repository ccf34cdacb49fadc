//! Says how hot each function is in production.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::names::{bare_name, readable_signature, signature};
use super::{Profile, sample_text};
use crate::error::{Mistake, Result};
use crate::finding::{Frame, Owner, qualified_name};
use crate::sys::files::{self, Limit};

/// This many frames see past an allocation wrapper or two. Further out, all stacks look alike.
const FRAMES_FOR_HEAT: usize = 3;

/// A function of a sample profile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct HotFunction {
    /// The name as the sample profile spells it.
    pub name: String,
    /// The sum over its contexts and inlined copies, with what was inlined into them.
    pub samples: u64,
}

/// A sample profile of production, indexed by each form in which a stack may name a function.
#[derive(Clone, Debug, Default)]
pub struct Samples {
    /// The functions that have samples, hottest first.
    functions: Vec<HotFunction>,
    by_signature: SampleSums,
    by_qualified_name: SampleSums,
    by_bare_name: SampleSums,
    /// What the user should know about a file that could be read, but not as well as intended.
    pub warnings: Vec<String>,
}

impl Samples {
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = files::read_text(path, Limit::PROFILE)?;
        Ok(Self::parse(&files::shown(path), &text)?)
    }

    /// Reads the sample text format. `file` names the text in a mistake or a warning.
    pub fn parse(file: &str, text: &str) -> Result<Self, Mistake> {
        let totals = sample_text::totals(file, text)?;
        let mut samples = Self::default();
        for (name, total) in totals.by_name {
            if total > 0 {
                samples.add(name, total);
            }
        }
        samples
            .functions
            .sort_by_key(|function| Reverse(function.samples));
        if let Some(line) = totals.first_unindented_line {
            samples.warnings.push(format!(
                "{file}:{line}: the indentation is missing, so the nesting is lost: \
                 function totals are read, and inlined functions are not counted apart"
            ));
        }
        if samples.functions.is_empty() {
            samples.warnings.push(format!("{file} holds no samples"));
        }
        Ok(samples)
    }

    fn add(&mut self, name: &str, samples: u64) {
        let signature = signature(name);
        let qualified = qualified_name(&signature);
        self.by_signature.add(&signature, samples);
        self.by_qualified_name.add(&qualified, samples);
        self.by_bare_name.add(bare_name(&qualified), samples);
        self.functions.push(HotFunction {
            name: name.into(),
            samples,
        });
    }

    /// Lists the functions with samples that `profile` does not show to have run, hottest first.
    ///
    /// Names are compared by signature, because an optimized build has other clones and
    /// constructor variants than a sanitized one.
    pub fn hot_unexercised(&self, profile: &Profile) -> Vec<HotFunction> {
        let ran: HashSet<String> = profile.ran().map(signature).collect();
        self.functions
            .iter()
            .filter(|function| !ran.contains(&signature(&function.name)))
            .cloned()
            .collect()
    }

    /// Returns the samples of the innermost of the program's frames that has any.
    pub fn heat(&self, frames: &[Frame]) -> u64 {
        let program_frames = frames
            .iter()
            .filter(|frame| frame.owner() == Owner::Program);
        for (depth, frame) in program_frames.take(FRAMES_FOR_HEAT).enumerate() {
            // Everything is called from `main`, so it counts only as the innermost frame.
            if depth > 0 && frame.function == "main" {
                break;
            }
            if let Some(samples) = self.of_function(&frame.function) {
                return samples;
            }
        }
        0
    }

    /// Looks up a function as a runtime prints it, by the most exact form that is known. The bare
    /// name is needed because gcc prints a static function without namespaces and parameters.
    fn of_function(&self, function: &str) -> Option<u64> {
        let readable = readable_signature(function);
        self.by_signature
            .get(&readable)
            .or_else(|| self.by_qualified_name.get(&qualified_name(&readable)))
            .or_else(|| self.by_bare_name.get(&readable))
    }
}

/// The samples of all the functions that share a name.
#[derive(Clone, Debug, Default)]
struct SampleSums(HashMap<String, u64>);

impl SampleSums {
    fn add(&mut self, name: &str, samples: u64) {
        let sum = self.0.entry(name.into()).or_default();
        *sum = sum.saturating_add(samples);
    }

    fn get(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied()
    }
}
