//! Finds and reads rule files. Each is read once, however many tests name it.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::lint::{self, Fault};
use super::{Circumstances, Rule, RuleId, RuleSet, file};
use crate::error::{Error, FileContext, Result};
use crate::sys::files;
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct RuleFile {
    pub path: String,
    /// The name of its folder, if that is `vN`.
    pub version: Option<String>,
    pub sha256: String,
}

/// Every rule that a run knows.
pub struct Catalog {
    pub circumstances: Circumstances,
    files: Vec<RuleFile>,
    rules: Vec<Arc<Rule>>,
    loaded: HashMap<PathBuf, Range<usize>>,
}

impl Catalog {
    pub fn new(circumstances: Circumstances) -> Self {
        Self {
            circumstances,
            files: Vec::new(),
            rules: Vec::new(),
            loaded: HashMap::new(),
        }
    }

    /// The rules in `paths`, each a file or a folder, that apply now.
    pub fn load(&mut self, paths: &[PathBuf]) -> Result<RuleSet> {
        let (mut ranges, mut mistakes) = (Vec::new(), Vec::new());
        for path in paths {
            for file in expand(path)? {
                match self.load_file(&file) {
                    Ok(range) if !ranges.contains(&range) => ranges.push(range),
                    Ok(_) => {}
                    Err(Error::Mistakes(more)) => mistakes.extend(more),
                    Err(error) => return Err(error),
                }
            }
        }
        if !mistakes.is_empty() {
            return Err(Error::Mistakes(mistakes));
        }
        let active = ranges
            .into_iter()
            .flatten()
            .filter(|&index| self.circumstances.inactive(&self.rules[index]).is_none());
        Ok(active
            .map(|index| (RuleId(index), Arc::clone(&self.rules[index])))
            .collect())
    }

    fn load_file(&mut self, path: &Path) -> Result<Range<usize>> {
        // A pipe, as from `<(…)`, has no canonical path.
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if let Some(range) = self.loaded.get(&real) {
            return Ok(range.clone());
        }
        let (bytes, shown) = (files::read_input(path)?, files::shown(path));
        let rules = file::parse(&shown, &text::decode(&bytes)).map_err(Error::Mistakes)?;
        let version = real
            .parent()
            .and_then(Path::file_name)
            .and_then(|name| name.to_str())
            .filter(|name| is_version(name));
        self.files.push(RuleFile {
            path: shown,
            version: version.map(Into::into),
            sha256: text::sha256(&bytes),
        });
        let range = self.rules.len()..self.rules.len() + rules.len();
        self.rules.extend(rules.into_iter().map(Arc::new));
        self.loaded.insert(real, range.clone());
        Ok(range)
    }

    /// The lint's complaints, as a run shows them. There the canary decides whether a rule blinds it.
    pub fn warnings(&self) -> Vec<String> {
        let complaints = lint::lint(&self.rules().collect::<Vec<_>>(), &self.circumstances);
        let (grave, upkeep): (Vec<_>, Vec<_>) = complaints.iter().partition(|complaint| {
            !matches!(
                complaint.fault,
                Fault::Duplicate | Fault::Shadowed | Fault::NoReason
            )
        });
        let can = |complaint: &lint::Complaint<'_>| {
            complaint.message.replacen(
                "hides",
                if complaint.fault.is_error() {
                    "can hide"
                } else {
                    "hides"
                },
                1,
            )
        };
        let upkeep = (!upkeep.is_empty()).then(|| {
            format!(
                "warning: {} about duplicate, shadowed or unexplained rules: see `harness suppressions lint`",
                text::count(upkeep.len(), "complaint")
            )
        });
        let grave = grave
            .into_iter()
            .map(|complaint| format!("warning: {} {}", complaint.rule.cited(), can(complaint)));
        grave
            .chain(upkeep)
            .chain(
                self.rules()
                    .filter_map(|rule| self.circumstances.notice(rule)),
            )
            .collect()
    }

    pub fn files(&self) -> &[RuleFile] {
        &self.files
    }

    /// In the order of their ids.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().map(Arc::as_ref)
    }
}

fn is_version(name: &str) -> bool {
    name.strip_prefix('v')
        .is_some_and(|number| number.parse::<u32>().is_ok())
}

/// A folder stands for its `*.supp` files, and for `*.txt` files named as upstream names them.
fn expand(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = fs::read_dir(path)
        .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    let mut names: Vec<std::ffi::OsString> = entries.cannot("read", path)?;
    names.sort();
    let is_rule_file = |name: &str| {
        let name = name.to_lowercase();
        !name.starts_with('.')
            && (name.ends_with(".supp") || (name.ends_with(".txt") && name.contains("supp")))
    };
    let found: Vec<_> = names
        .iter()
        .filter(|name| is_rule_file(&name.to_string_lossy()))
        .map(|name| path.join(name))
        .collect();
    if !found.is_empty() {
        return Ok(found);
    }
    let versions: Vec<_> = names
        .iter()
        .filter_map(|name| name.to_str())
        .filter(|name| is_version(name))
        .collect();
    let advice = if versions.is_empty() {
        String::new()
    } else {
        format!("; name one of its versions: {}", versions.join(", "))
    };
    Err(Error::Usage(format!(
        "the folder {} holds no *.supp file{advice}",
        files::shown(path)
    )))
}
