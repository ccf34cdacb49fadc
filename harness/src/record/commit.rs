//! The commit of the code under test, as git or CI's variables tell it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::sys::files::{self, Limit};
use crate::sys::helper;
use crate::text;

/// The user's own word, for code that does not lie with its suite.
const OWN_VARIABLE: &str = "HARNESS_COMMIT";
/// Those of GitHub, GitLab, Jenkins, Azure Pipelines, Buildkite and CircleCI.
const CI_VARIABLES: [&str; 6] = [
    "GITHUB_SHA",
    "CI_COMMIT_SHA",
    "GIT_COMMIT",
    "BUILD_SOURCEVERSION",
    "BUILDKITE_COMMIT",
    "CIRCLE_SHA1",
];
/// A huge tree or a slow file system must not hold up the tests.
const PATIENCE: Duration = Duration::from_secs(1);
const MAX_ID_CHARACTERS: usize = 100;
const SHORT_HASH_DIGITS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Commit {
    pub id: String,
    /// True if tracked files differed from the commit. Null unless git told.
    #[serde(default)]
    pub is_dirty: Option<bool>,
    /// `git`, or the name of the variable that told it.
    #[serde(default)]
    pub source: String,
}

impl Commit {
    /// The commit of the code in `folder`, or of its sources if that is a build folder of CMake.
    ///
    /// git comes before CI's variables, because those name the commit that started the job, and a
    /// nightly job often checks out another.
    pub fn of_folder(folder: &Path) -> Option<Self> {
        if let Some(commit) = Self::of_variable(OWN_VARIABLE) {
            return Some(commit);
        }
        let sources = cmake_sources(folder);
        if let Some(commit) = Self::of_git(sources.as_deref().unwrap_or(folder)) {
            return Some(commit);
        }
        // Buildkite may say `HEAD`, which names no commit.
        let mut of_ci = CI_VARIABLES.into_iter().filter_map(Self::of_variable);
        of_ci.find(|commit| is_hash(&commit.id))
    }

    fn of_variable(name: &str) -> Option<Self> {
        let value = std::env::var(name).ok()?;
        let id = text::one_line(value.trim(), MAX_ID_CHARACTERS);
        if id.is_empty() {
            return None;
        }
        Some(Self {
            id,
            is_dirty: None,
            source: name.into(),
        })
    }

    fn of_git(folder: &Path) -> Option<Self> {
        let folder = folder.canonicalize().ok()?;
        if !folder.ancestors().any(|above| above.join(".git").exists()) {
            return None;
        }
        let id = git(&folder, &["rev-parse", "--verify", "HEAD"]).filter(|id| is_hash(id))?;
        // Build products are untracked, and looking for such files is what makes git slow.
        let changes = git(&folder, &["status", "--porcelain", "--untracked-files=no"]);
        Some(Self {
            id,
            is_dirty: changes.map(|changes| !changes.is_empty()),
            source: "git".into(),
        })
    }

    /// The id as people quote it.
    pub fn short_id(&self) -> &str {
        match self.id.get(..SHORT_HASH_DIGITS) {
            Some(start) if is_hash(&self.id) => start,
            _ => &self.id,
        }
    }

    pub fn has_changes(&self) -> bool {
        self.is_dirty == Some(true)
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = if self.has_changes() { "-dirty" } else { "" };
        write!(f, "{}{suffix}", self.short_id())
    }
}

fn is_hash(id: &str) -> bool {
    !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn cmake_sources(folder: &Path) -> Option<PathBuf> {
    let cache = files::read_text(&folder.join("CMakeCache.txt"), Limit::WRITTEN_BY_HAND).ok()?;
    let mut lines = cache.lines();
    let sources = lines.find_map(|line| line.strip_prefix("CMAKE_HOME_DIRECTORY:INTERNAL="))?;
    Some(sources.into())
}

/// What git prints, or `None` if it is missing, fails or is too slow.
fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    // Asking must neither lock the index nor start a daemon.
    let options = ["--no-optional-locks", "-c", "core.fsmonitor=false"];
    let command = duct::cmd("git", options.iter().chain(arguments))
        .dir(folder)
        // A git hook sets these for its own repository.
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE")
        .stdin_null()
        .stdout_capture()
        .stderr_null();
    let output = helper::run_within(&command, PATIENCE).ok()?;
    Some(text::decode(&output.stdout).trim().into())
}
