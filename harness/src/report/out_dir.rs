//! The output folder. It may hold other people's files, so we list what we make and remove only that.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, FileContext, Result};

pub const JSON: &str = "report.json";
pub const JUNIT: &str = "junit.xml";
pub const HTML: &str = "report.html";
pub const SARIF: &str = "report.sarif";
/// One line per finished test: what is left of a run that was killed.
const JOURNAL: &str = "results.jsonl";
/// Also the lock.
const MANIFEST: &str = ".harness-files";
const LOGS: &str = "logs";
const RULES: &str = "rules";

pub struct OutDir {
    path: PathBuf,
    manifest: File,
    journal: File,
}

impl OutDir {
    /// Locks the folder, and clears an earlier run out of it.
    pub fn claim(path: &Path) -> Result<Self> {
        fs::create_dir_all(path).cannot("create the output folder", path)?;
        let path = path.canonicalize().cannot("open the output folder", path)?;
        let append = |name: &str| File::options().read(true).append(true).create(true).open(path.join(name));
        let mut manifest = append(MANIFEST).cannot("write to the output folder", &path)?;
        // Where the file system has no locks, the run goes ahead without one.
        if let Err(TryLockError::WouldBlock) = manifest.try_lock() {
            return Err(Error::Usage(format!(
                "another run is writing to {}: give this one its own --out",
                path.display()
            )));
        }

        let mut listed = Vec::new();
        manifest.read_to_end(&mut listed).cannot("read", path.join(MANIFEST))?;
        let listed = String::from_utf8_lossy(&listed);
        for name in [JSON, JUNIT, HTML, SARIF, JOURNAL, crate::coverage::PROFILE_FILE]
            .into_iter()
            .chain(listed.lines().filter(|name| is_ours(name)))
        {
            let old = path.join(name);
            let removed = if name.starts_with(LOGS) { fs::remove_dir_all(&old) } else { fs::remove_file(&old) };
            removed
                .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
                .cannot("remove the earlier", old)?;
        }
        manifest.set_len(0).cannot("write", path.join(MANIFEST))?;
        let journal = append(JOURNAL).cannot("write", path.join(JOURNAL))?;
        Ok(Self { path, manifest, journal })
    }

    /// Whether claiming `out` could remove `path`, or something in it.
    pub fn would_clear(out: &Path, path: &Path) -> bool {
        let is_affected =
            |path: PathBuf| path == out || [LOGS, RULES].iter().any(|folder| path.starts_with(out.join(folder)));
        out.join(MANIFEST).metadata().is_ok_and(|manifest| manifest.len() > 0)
            && path.canonicalize().is_ok_and(is_affected)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes a test's log folder, and returns its path relative to the output folder.
    pub fn new_log_folder(&self, position: usize, test: &str) -> io::Result<String> {
        let is_safe = |c: &char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
        let slug: String = test.chars().take(60).map(|c| Some(c).filter(is_safe).unwrap_or('_')).collect();
        self.make(LOGS, &format!("{:03}-{slug}", position + 1), |path| fs::create_dir(path))
    }

    /// Writes a generated rule file, and returns its name.
    pub fn new_rule_file(&self, name: &str, content: &str) -> io::Result<String> {
        self.make(RULES, name, |path| File::create_new(path)?.write_all(content.as_bytes()))
    }

    fn make(&self, folder: &str, name: &str, create: impl Fn(&Path) -> io::Result<()>) -> io::Result<String> {
        fs::create_dir_all(self.path.join(folder))?;
        let mut relative = format!("{folder}/{name}");
        while let Err(error) = create(&self.path.join(&relative)) {
            if error.kind() != io::ErrorKind::AlreadyExists {
                return Err(error);
            }
            relative.push('_');
        }
        (&self.manifest).write_all(format!("{relative}\n").as_bytes())?;
        Ok(relative)
    }

    pub fn add_to_journal(&self, entry: &impl serde::Serialize) -> io::Result<()> {
        (&self.journal).write_all((serde_json::to_string(entry)? + "\n").as_bytes())
    }
}

/// A damaged manifest must not lead anywhere else.
fn is_ours(entry: &str) -> bool {
    entry.split_once('/').is_some_and(|(folder, name)| {
        [LOGS, RULES].contains(&folder) && !name.is_empty() && !name.contains('/') && !name.starts_with('.')
    })
}
