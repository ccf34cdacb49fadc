//! Finds and reads rule files. Each is read once, however many tests name it.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::{Circumstances, Rule, RuleId, RuleSet, file, lint};
use crate::error::{Error, FileContext, Result};
use crate::sys::files;
use crate::text;
use crate::toolchain::{Version, rocm};

/// A rule file that a run has read.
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
    /// Where in `rules` each file's rules lie, by the file's canonical path.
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

    /// An empty catalog for today, and for the given version of ROCm or else the installed one.
    pub fn for_rocm(version: Option<Version>) -> Self {
        Self::new(Circumstances::now(version.or_else(rocm::version)))
    }

    /// Reads `paths`, each a file or a folder, and returns those of their rules that apply now.
    pub fn load(&mut self, paths: &[PathBuf]) -> Result<RuleSet> {
        let mut ranges = Vec::new();
        let mut mistakes = Vec::new();
        for path in paths {
            for file in rule_files_at(path)? {
                match self.load_file(&file) {
                    Ok(range) if ranges.contains(&range) => {}
                    Ok(range) => ranges.push(range),
                    Err(Error::Mistakes(more)) => mistakes.extend(more),
                    Err(error) => return Err(error),
                }
            }
        }
        if !mistakes.is_empty() {
            return Err(Error::Mistakes(mistakes));
        }
        let mut active = Vec::new();
        for index in ranges.into_iter().flatten() {
            let rule = &self.rules[index];
            if self.circumstances.inactive(rule).is_none() {
                active.push((RuleId(index), Arc::clone(rule)));
            }
        }
        Ok(RuleSet::from_iter(active))
    }

    /// Returns where the file's rules lie in the catalog.
    fn load_file(&mut self, path: &Path) -> Result<Range<usize>> {
        // A pipe, as from `<(…)`, has no canonical path.
        let canonical = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if let Some(range) = self.loaded.get(&canonical) {
            return Ok(range.clone());
        }
        let bytes = files::read_input(path)?;
        let shown = files::shown(path);
        let rules = file::parse(&shown, &text::decode(&bytes)).map_err(Error::Mistakes)?;

        let folder_name = canonical.parent().and_then(Path::file_name);
        self.files.push(RuleFile {
            path: shown,
            version: folder_name.and_then(as_version).map(Into::into),
            sha256: text::sha256(&bytes),
        });
        let range = self.rules.len()..self.rules.len() + rules.len();
        self.rules.extend(rules.into_iter().map(Arc::new));
        self.loaded.insert(canonical, range.clone());
        Ok(range)
    }

    /// What a run says about its rules. Lints that are mere upkeep are only counted.
    pub fn warnings(&self) -> Vec<String> {
        let rules: Vec<&Rule> = self.rules().collect();
        let mut warnings = Vec::new();
        let mut upkeep_count = 0_usize;
        for lint in lint::check(&rules, &self.circumstances) {
            if lint.kind.is_upkeep() {
                upkeep_count += 1;
            } else {
                warnings.push(lint.to_warning());
            }
        }
        if upkeep_count > 0 {
            warnings.push(format!(
                "warning: {} about duplicate, shadowed or unexplained rules: \
                 see `harness suppressions lint`",
                text::count(upkeep_count, "complaint")
            ));
        }
        for rule in rules {
            if let Some(notice) = self.circumstances.notice(rule) {
                warnings.push(notice);
            }
        }
        warnings
    }

    pub fn files(&self) -> &[RuleFile] {
        &self.files
    }

    /// Every rule, applied or not, in the order of their ids.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().map(Arc::as_ref)
    }
}

/// Why a folder gives no rules.
#[derive(Debug, thiserror::Error)]
enum FolderError {
    #[error("the folder {folder} holds no *.supp file")]
    NoRuleFile { folder: String },
    #[error(
        "the folder {folder} holds no *.supp file; name one of its versions: {}",
        versions.join(", ")
    )]
    OnlyVersions {
        folder: String,
        versions: Vec<String>,
    },
}

/// The file at `path`, or the rule files in the folder at `path`.
fn rule_files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    let mut versions = Vec::new();
    for name in sorted_names_in(path).cannot("read", path)? {
        if is_rule_file(&name) {
            found.push(path.join(name));
        } else if let Some(version) = as_version(&name) {
            versions.push(version.to_owned());
        }
    }
    if !found.is_empty() {
        return Ok(found);
    }
    let folder = files::shown(path);
    Err(Error::unusable(if versions.is_empty() {
        FolderError::NoRuleFile { folder }
    } else {
        FolderError::OnlyVersions { folder, versions }
    }))
}

fn sorted_names_in(folder: &Path) -> io::Result<Vec<OsString>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        names.push(entry?.file_name());
    }
    names.sort();
    Ok(names)
}

/// A folder stands for its `*.supp` files, and for `*.txt` files named as upstream names them.
fn is_rule_file(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_lowercase();
    let has_upstream_name = name.ends_with(".txt") && name.contains("supp");
    !name.starts_with('.') && (name.ends_with(".supp") || has_upstream_name)
}

/// A folder's name, if it has the form `vN`.
fn as_version(name: &OsStr) -> Option<&str> {
    let name = name.to_str()?;
    name.strip_prefix('v')?.parse::<u32>().ok()?;
    Some(name)
}
