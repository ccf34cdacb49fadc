//! The output folder. It may hold other people's files, so we list what we make and remove only that.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};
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
pub(super) const JOURNAL: &str = "journal.jsonl";
pub(super) const RESULTS: &str = "results.jsonl";
/// The `reproduce` lines write below this folder. Those runs are the user's, so it is never cleared.
pub const AGAIN: &str = "again";
/// The list of what a run has made. It is also the folder's lock.
const MANIFEST: &str = ".harness-files";
const LOGS: &str = "logs";
const RULES: &str = "rules";
const INPUTS: &str = "inputs";

/// The folders whose entries the manifest lists.
const LISTED_FOLDERS: [&str; 3] = [LOGS, RULES, INPUTS];
/// `report.json` is removed first, as it is written last.
const FIXED_NAMES: [&str; 7] = [JSON, JOURNAL, JUNIT, HTML, SARIF, RESULTS, PROFILE_FILE];
/// How long a run waits for the tests of a killed one to stop.
const PATIENCE: Duration = Duration::from_secs(60);

/// An output folder that this run has locked and cleared.
pub struct OutDir {
    path: PathBuf,
    manifest: File,
}

impl OutDir {
    /// Locks the folder, and clears an earlier run out of it.
    pub fn claim(path: &Path) -> Result<Self> {
        fs::create_dir_all(path).cannot("create the output folder", path)?;
        let path = path.canonicalize().cannot("open the output folder", path)?;
        let is_new_to_us = !is_from_harness(&path);
        let Some(out) = Self::lock(path.clone())? else {
            return Err(Error::Usage(format!(
                "another run is writing to {}: give this one its own --out",
                path.display()
            )));
        };

        if is_new_to_us {
            set_foreign_files_aside(&path)?;
        }
        for name in FIXED_NAMES {
            remove(&path, name)?;
        }
        clear(
            &path,
            &String::from_utf8_lossy(&out.read_manifest()?),
            |_| false,
        )?;
        out.cut_manifest(0)?;
        out.open_for_appending(RESULTS)?;
        Ok(out)
    }

    /// Locks the folder of a stopped run, and leaves all that is in it. `path` is canonical.
    pub fn reopen(path: &Path) -> Result<Self> {
        Self::lock(path.into())?.ok_or_else(|| {
            Error::Usage(format!(
                "the run in {} is still going: wait for its end, or stop it",
                path.display()
            ))
        })
    }

    /// Returns `None` if another run has the folder.
    fn lock(path: PathBuf) -> Result<Option<Self>> {
        let manifest =
            open_for_appending(&path.join(MANIFEST)).cannot("write to the output folder", &path)?;
        // Where the file system has no locks, the run goes ahead without one.
        let is_in_use = matches!(manifest.try_lock(), Err(TryLockError::WouldBlock));
        if is_in_use || !wait_for_earlier_tests(&path)? {
            return Ok(None);
        }
        Ok(Some(Self { path, manifest }))
    }

    /// True if a run is writing to the folder. Nothing is written to find that out.
    pub fn is_in_use(path: &Path) -> bool {
        File::open(path.join(MANIFEST)).is_ok_and(|manifest| {
            matches!(manifest.try_lock_shared(), Err(TryLockError::WouldBlock))
        })
    }

    /// Clears a stopped run's reports, its generated rules, and the logs of every test whose
    /// position is not `kept`.
    pub fn clear_unfinished(&self, kept: &HashSet<usize>) -> Result<()> {
        for name in FIXED_NAMES {
            if name != JOURNAL && name != RESULTS {
                remove(&self.path, name)?;
            }
        }
        let listed = self.read_manifest()?;
        clear(&self.path, &String::from_utf8_lossy(&listed), |entry| {
            entry.starts_with(INPUTS) || position_in(entry).is_some_and(|test| kept.contains(&test))
        })?;
        // The next entry must not be joined to a line that was cut short.
        self.cut_manifest(memchr::memrchr(b'\n', &listed).map_or(0, |end| end + 1))
    }

    fn read_manifest(&self) -> Result<Vec<u8>> {
        let mut listed = Vec::new();
        let mut manifest = &self.manifest;
        let read = manifest
            .rewind()
            .and_then(|()| manifest.read_to_end(&mut listed));
        read.cannot("read", self.path.join(MANIFEST))?;
        Ok(listed)
    }

    fn cut_manifest(&self, length: usize) -> Result<()> {
        let cut = self.manifest.set_len(length as u64);
        cut.cannot("write", self.path.join(MANIFEST))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The next run waits while anyone holds a lock on this file.
    pub fn tests_lock(&self) -> PathBuf {
        self.path.join(RESULTS)
    }

    /// True if claiming `out`, which is canonical, could remove `path` or something in it.
    pub fn would_clear(out: &Path, path: &Path) -> bool {
        let has_listed_files = out
            .join(MANIFEST)
            .metadata()
            .is_ok_and(|manifest| manifest.len() > 0);
        has_listed_files
            && path
                .canonicalize()
                .is_ok_and(|path| path == out || is_in_listed_folder(out, &path))
    }

    /// True if a run into `out` would replace or remove the report that `path` names.
    pub fn would_replace_report(out: &Path, path: &Path) -> bool {
        let (Ok(out), Ok(path)) = (out.canonicalize(), path.canonicalize()) else {
            return false;
        };
        path == out || path == out.join(JSON) || is_in_listed_folder(&out, &path)
    }

    /// Makes a test's log folder, and returns its path relative to the output folder.
    pub fn new_log_folder(&self, position: usize, test: &str) -> io::Result<String> {
        let relative = self.list_new_entry(LOGS, &folder_name(position, test))?;
        fs::create_dir(self.path.join(&relative))?;
        Ok(relative)
    }

    /// Writes a generated rule file, and returns its path relative to the output folder.
    pub fn new_rule_file(&self, name: &str, content: &str) -> io::Result<String> {
        self.new_file(RULES, name, content)
    }

    /// Keeps a copy of an input that the run has cleared away, and returns its relative path.
    pub fn keep_input(&self, name: &str, content: &str) -> io::Result<String> {
        self.new_file(INPUTS, name, content)
    }

    pub(super) fn open_for_appending(&self, name: &str) -> Result<File> {
        let path = self.path.join(name);
        open_for_appending(&path).cannot("write", path)
    }

    fn new_file(&self, folder: &str, name: &str, content: &str) -> io::Result<String> {
        let relative = self.list_new_entry(folder, name)?;
        File::create_new(self.path.join(&relative))?.write_all(content.as_bytes())?;
        Ok(relative)
    }

    /// Finds a free name, and lists it before anything is made under it. What a full disk or a kill
    /// leaves half made is then cleared too.
    fn list_new_entry(&self, folder: &str, name: &str) -> io::Result<String> {
        fs::create_dir_all(self.path.join(folder))?;
        let mut relative = format!("{folder}/{name}");
        while exists(&self.path.join(&relative)) {
            relative.push('_');
        }
        (&self.manifest).write_all(format!("{relative}\n").as_bytes())?;
        Ok(relative)
    }
}

/// "007-name": a folder for a test that is safe whatever the test is called.
pub(super) fn folder_name(position: usize, test: &str) -> String {
    let mut name = format!("{:03}-", position + 1);
    for character in test.chars().take(60) {
        let is_safe = character.is_ascii_alphanumeric() || matches!(character, '-' | '_' | '.');
        name.push(if is_safe { character } else { '_' });
    }
    name
}

/// The position of the test whose log folder a manifest's entry names.
fn position_in(entry: &str) -> Option<usize> {
    let name = entry.strip_prefix(LOGS)?.strip_prefix('/')?;
    let (number, _) = name.split_once('-')?;
    number.parse::<usize>().ok()?.checked_sub(1)
}

pub fn has_journal(folder: &Path) -> bool {
    folder.join(JOURNAL).is_file()
}

/// True if a run into `out` would change the run in the folder `run`, which is canonical.
pub fn overlap(run: &Path, out: &Path) -> bool {
    let out = as_if_created(out);
    out == run || is_in_listed_folder(&out, run) || is_in_listed_folder(run, &out)
}

/// The canonical path that a folder would have once it and those above it were made.
fn as_if_created(folder: &Path) -> PathBuf {
    let mut path = PathBuf::new();
    for part in std::path::absolute(folder).unwrap_or_default().components() {
        if part == Component::ParentDir {
            path.pop();
        } else {
            path.push(part);
            path = path.canonicalize().unwrap_or(path);
        }
    }
    path
}

/// Refuses a link, through which someone else's file would be emptied.
fn open_for_appending(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .custom_flags(O_NOFOLLOW)
        .open(path)
}

/// True for a dangling link too.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn is_in_listed_folder(out: &Path, path: &Path) -> bool {
    LISTED_FOLDERS
        .iter()
        .any(|folder| path.starts_with(out.join(folder)))
}

fn is_from_harness(out: &Path) -> bool {
    if out.join(RESULTS).exists() && out.join(MANIFEST).exists() {
        return true;
    }
    // A copy of our folder may lack the hidden manifest, but then has our report.
    let mut head = Vec::new();
    let read = File::open(out.join(JSON)).and_then(|file| file.take(256).read_to_end(&mut head));
    read.is_ok() && memchr::memmem::find(&head, b"\"fingerprint_version\"").is_some()
}

/// Other tools write a `junit.xml` too. It must neither be lost nor be taken for this run's.
fn set_foreign_files_aside(out: &Path) -> Result<()> {
    for name in FIXED_NAMES {
        let foreign = out.join(name);
        if !exists(&foreign) {
            continue;
        }
        let mut aside = foreign.with_added_extension("orig");
        while exists(&aside) {
            aside.add_extension("orig");
        }
        fs::rename(&foreign, &aside).cannot("set aside", &foreign)?;
        print_error(&text::printable(&format!(
            "warning: {} is not from harness, so it is now {}",
            files::shown(&foreign),
            files::shown(&aside)
        )));
    }
    Ok(())
}

/// The tests of a run that was killed take a moment to stop, and would write into the new run's
/// logs. Returns false if they are still there after a long wait.
fn wait_for_earlier_tests(out: &Path) -> Result<bool> {
    let Ok(lock) = File::options().append(true).open(out.join(RESULTS)) else {
        return Ok(true);
    };
    let start = Instant::now();
    while let Err(TryLockError::WouldBlock) = lock.try_lock() {
        if start.elapsed() > PATIENCE {
            return Ok(false);
        }
        Interrupted::check().cannot("wait for the earlier run in", out)?;
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(true)
}

/// Removes what the manifest lists, and what a kill has left half written.
fn clear(out: &Path, manifest: &str, is_kept: impl Fn(&str) -> bool) -> Result<()> {
    let linked: Vec<&str> = LISTED_FOLDERS
        .into_iter()
        .filter(|folder| out.join(folder).is_symlink())
        .collect();
    for line in manifest.split_inclusive('\n') {
        // A line that a full disk has cut names something else, and so may a path through a link.
        if let Some(entry) = line.strip_suffix('\n')
            && is_ours(entry)
            && !is_kept(entry)
            && !linked.iter().any(|folder| entry.starts_with(folder))
        {
            remove(out, entry)?;
        }
    }
    for entry in fs::read_dir(out).into_iter().flatten().flatten() {
        if let Some(name) = entry.file_name().to_str()
            && is_partial(name)
        {
            remove(out, name)?;
        }
    }
    Ok(())
}

fn remove(out: &Path, entry: &str) -> Result<()> {
    let path = out.join(entry);
    let removed = if entry.starts_with(LOGS) {
        fs::remove_dir_all(&path)
    } else {
        fs::remove_file(&path)
    };
    match removed {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other.cannot("remove the earlier", path),
    }
}

/// True for what `write_atomically` leaves if harness is killed.
fn is_partial(name: &str) -> bool {
    let random_part = name.strip_prefix(PARTIAL_PREFIX).unwrap_or_default();
    random_part.len() == 6 && random_part.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// A damaged manifest must not lead anywhere else.
fn is_ours(entry: &str) -> bool {
    let Some((folder, name)) = entry.split_once('/') else {
        return false;
    };
    LISTED_FOLDERS.contains(&folder)
        && !name.is_empty()
        && !name.contains('/')
        && !name.starts_with('.')
}
