//! The output folder. It may hold other people's files, so we list what we make and remove only that.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::libc::O_NOFOLLOW;

use crate::coverage::PROFILE_FILE;
use crate::error::{Error, FileContext, Result};
use crate::sys::Interrupted;
use crate::sys::console::print_error;
use crate::sys::files::{self, PARTIAL_PREFIX};
use crate::text;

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
/// `report.json` is removed first, as it is written last.
const FIXED_NAMES: [&str; 6] = [JSON, JUNIT, HTML, SARIF, JOURNAL, PROFILE_FILE];
const PATIENCE: Duration = Duration::from_secs(60);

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
        let is_new_to_us = !is_from_harness(&path);
        let append = |name: &str| {
            // Through a link, someone else's file would be emptied.
            File::options()
                .read(true)
                .append(true)
                .create(true)
                .custom_flags(O_NOFOLLOW)
                .open(path.join(name))
        };
        let mut manifest = append(MANIFEST).cannot("write to the output folder", &path)?;
        // Where the file system has no locks, the run goes ahead without one.
        if matches!(manifest.try_lock(), Err(TryLockError::WouldBlock))
            || !earlier_tests_end(&path)?
        {
            return Err(Error::Usage(format!(
                "another run is writing to {}: give this one its own --out",
                path.display()
            )));
        }

        if is_new_to_us {
            set_foreign_files_aside(&path)?;
        }
        let mut listed = Vec::new();
        manifest
            .read_to_end(&mut listed)
            .cannot("read", path.join(MANIFEST))?;
        clear(&path, &String::from_utf8_lossy(&listed))?;
        manifest.set_len(0).cannot("write", path.join(MANIFEST))?;
        let journal = append(JOURNAL).cannot("write", path.join(JOURNAL))?;
        Ok(Self {
            path,
            manifest,
            journal,
        })
    }

    /// The next run waits while anyone holds a lock on this file.
    pub fn tests_lock(&self) -> PathBuf {
        self.path.join(JOURNAL)
    }

    /// Whether claiming `out` could remove `path`, or something in it.
    pub fn would_clear(out: &Path, path: &Path) -> bool {
        let is_affected = |path: PathBuf| {
            path == out
                || [LOGS, RULES]
                    .iter()
                    .any(|folder| path.starts_with(out.join(folder)))
        };
        out.join(MANIFEST)
            .metadata()
            .is_ok_and(|manifest| manifest.len() > 0)
            && path.canonicalize().is_ok_and(is_affected)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes a test's log folder, and returns its path relative to the output folder.
    pub fn new_log_folder(&self, position: usize, test: &str) -> io::Result<String> {
        let is_safe = |c: &char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
        let slug: String = test
            .chars()
            .take(60)
            .map(|c| Some(c).filter(is_safe).unwrap_or('_'))
            .collect();
        self.make(LOGS, &format!("{:03}-{slug}", position + 1), |path| {
            fs::create_dir(path)
        })
    }

    /// Writes a generated rule file, and returns its name.
    pub fn new_rule_file(&self, name: &str, content: &str) -> io::Result<String> {
        self.make(RULES, name, |path| {
            File::create_new(path)?.write_all(content.as_bytes())
        })
    }

    fn make(
        &self,
        folder: &str,
        name: &str,
        create: impl Fn(&Path) -> io::Result<()>,
    ) -> io::Result<String> {
        fs::create_dir_all(self.path.join(folder))?;
        let mut relative = format!("{folder}/{name}");
        while self.path.join(&relative).symlink_metadata().is_ok() {
            relative.push('_');
        }
        // Listed first: what a full disk or a kill leaves half made is then cleared too.
        (&self.manifest).write_all(format!("{relative}\n").as_bytes())?;
        create(&self.path.join(&relative))?;
        Ok(relative)
    }

    pub fn add_to_journal(&self, entry: &impl serde::Serialize) -> io::Result<()> {
        (&self.journal).write_all((serde_json::to_string(entry)? + "\n").as_bytes())
    }
}

/// A copy of our folder may lack the hidden manifest, but then has our report.
fn is_from_harness(out: &Path) -> bool {
    let mut head = Vec::new();
    let _ = File::open(out.join(JSON)).and_then(|file| file.take(256).read_to_end(&mut head));
    out.join(JOURNAL).exists() && out.join(MANIFEST).exists()
        || memchr::memmem::find(&head, b"\"fingerprint_version\"").is_some()
}

/// Other tools write a `junit.xml` too. It must neither be lost nor be taken for this run's.
fn set_foreign_files_aside(out: &Path) -> Result<()> {
    let exists = |path: &Path| path.symlink_metadata().is_ok();
    for foreign in FIXED_NAMES
        .map(|name| out.join(name))
        .into_iter()
        .filter(|path| exists(path))
    {
        let mut aside = foreign.with_added_extension("orig");
        while exists(&aside) {
            aside.add_extension("orig");
        }
        fs::rename(&foreign, &aside).cannot("set aside", &foreign)?;
        let (foreign, aside) = (files::shown(&foreign), files::shown(&aside));
        print_error(&text::printable(&format!(
            "warning: {foreign} is not from harness, so it is now {aside}"
        )));
    }
    Ok(())
}

/// The tests of a run that was killed take a moment to stop, and would write into the new run's logs.
fn earlier_tests_end(out: &Path) -> Result<bool> {
    let Ok(journal) = File::options().append(true).open(out.join(JOURNAL)) else {
        return Ok(true);
    };
    let start = Instant::now();
    while let Err(TryLockError::WouldBlock) = journal.try_lock() {
        if start.elapsed() > PATIENCE {
            return Ok(false);
        }
        Interrupted::check().cannot("wait for the earlier run in", out)?;
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(true)
}

fn clear(out: &Path, manifest: &str) -> Result<()> {
    // A line that a full disk has cut names something else, and so may a path through a link.
    let whole_lines = manifest
        .split_inclusive('\n')
        .filter_map(|line| line.strip_suffix('\n'));
    let linked: Vec<_> = [LOGS, RULES]
        .into_iter()
        .filter(|folder| out.join(folder).is_symlink())
        .collect();
    let listed = whole_lines
        .filter(|name| is_ours(name) && !linked.iter().any(|folder| name.starts_with(folder)));
    let entries = fs::read_dir(out).into_iter().flatten().flatten();
    let partial: Vec<_> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| is_partial(name))
        .collect();
    for name in FIXED_NAMES
        .into_iter()
        .chain(listed)
        .chain(partial.iter().map(String::as_str))
    {
        let old = out.join(name);
        let removed = if name.starts_with(LOGS) {
            fs::remove_dir_all(&old)
        } else {
            fs::remove_file(&old)
        };
        removed
            .or_else(|error| {
                if error.kind() == io::ErrorKind::NotFound {
                    Ok(())
                } else {
                    Err(error)
                }
            })
            .cannot("remove the earlier", old)?;
    }
    Ok(())
}

/// What `write_atomically` leaves if harness is killed.
fn is_partial(name: &str) -> bool {
    name.strip_prefix(PARTIAL_PREFIX).is_some_and(|rest| {
        rest.len() == 6 && rest.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}

/// A damaged manifest must not lead anywhere else.
fn is_ours(entry: &str) -> bool {
    entry.split_once('/').is_some_and(|(folder, name)| {
        [LOGS, RULES].contains(&folder)
            && !name.is_empty()
            && !name.contains('/')
            && !name.starts_with('.')
    })
}
