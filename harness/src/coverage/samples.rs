//! How hot each function is in production.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::names::{bare_name, signature};
use super::{Profile, sample_text};
use crate::error::{Mistake, Result};
use crate::finding::{Frame, Owner, qualified_name};
use crate::sys::files::{self, Limit};

/// Enough to see past an allocation wrapper or two. Further out, all stacks look alike.
const FRAMES_FOR_HEAT: usize = 3;

/// A function of a sample profile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct HotFunction {
    /// As the sample profile spells it.
    pub name: String,
    /// Summed over its contexts and inlined copies, with what was inlined into them.
    pub samples: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Samples {
    /// Those with samples, hottest first.
    functions: Vec<HotFunction>,
    by_signature: HashMap<String, u64>,
    by_qualified_name: HashMap<String, u64>,
    by_bare_name: HashMap<String, u64>,
    pub warnings: Vec<String>,
}

impl Samples {
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self::parse(
            &files::shown(path),
            &files::read_text(path, Limit::PROFILE)?,
        )?)
    }

    pub fn parse(file: &str, text: &str) -> Result<Self, Mistake> {
        let totals = sample_text::totals(file, text)?;
        let mut this = Self::default();
        totals
            .by_name
            .iter()
            .filter(|&(_, &samples)| samples > 0)
            .for_each(|(name, &samples)| this.add(name, samples));
        this.functions
            .sort_by_key(|function| Reverse(function.samples));
        if let Some(line) = totals.unindented {
            let loss = "so the nesting is lost: function totals are read, and inlined functions are not counted apart";
            this.warnings
                .push(format!("{file}:{line}: the indentation is missing, {loss}"));
        }
        if this.functions.is_empty() {
            this.warnings.push(format!("{file} holds no samples"));
        }
        Ok(this)
    }

    fn add(&mut self, name: &str, samples: u64) {
        let add_to = |index: &mut HashMap<String, u64>, key: &str| {
            let sum = index.entry(key.into()).or_default();
            *sum = sum.saturating_add(samples);
        };
        let signature = signature(name);
        let qualified = qualified_name(&signature);
        add_to(&mut self.by_signature, &signature);
        add_to(&mut self.by_qualified_name, &qualified);
        add_to(&mut self.by_bare_name, bare_name(&qualified));
        self.functions.push(HotFunction {
            name: name.into(),
            samples,
        });
    }

    /// The functions with samples that `profile` does not show to have run, hottest first. Names are compared by
    /// signature, since an optimized build has other clones and constructor variants than a sanitized one.
    pub fn hot_unexercised(&self, profile: &Profile) -> Vec<HotFunction> {
        let ran: HashSet<_> = profile
            .functions()
            .filter(|&(_, ran)| ran)
            .map(|(name, _)| signature(name))
            .collect();
        self.functions
            .iter()
            .filter(|function| !ran.contains(&signature(&function.name)))
            .cloned()
            .collect()
    }

    /// The samples of the innermost of the program's frames that has any. `main` counts only if it is the innermost.
    pub fn heat(&self, frames: &[Frame]) -> u64 {
        let own = frames
            .iter()
            .filter(|frame| frame.owner() == Owner::Program)
            .take(FRAMES_FOR_HEAT);
        let mut near = own
            .enumerate()
            .take_while(|(depth, frame)| *depth == 0 || frame.function != "main");
        near.find_map(|(_, frame)| self.of_function(&frame.function))
            .unwrap_or(0)
    }

    fn of_function(&self, function: &str) -> Option<u64> {
        let readable = if function.starts_with("_Z") {
            signature(function)
        } else {
            function.into()
        };
        let found = self
            .by_signature
            .get(&readable)
            .or_else(|| self.by_qualified_name.get(&*qualified_name(&readable)));
        // gcc prints a static function without its namespaces and parameters.
        found.or_else(|| self.by_bare_name.get(&readable)).copied()
    }
}
