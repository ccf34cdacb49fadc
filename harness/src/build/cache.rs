//! Keeps build products, by their recipe and by the content of all that they were made from.
//!
//! `RECIPE/inputs` lists the files that the last build read, and `RECIPE/CONTENT/` holds a product.
//! Both names are hashes. A product never changes once it is there, so one run may use it while
//! another builds its successor.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use crate::sys::{Interrupted, guard};
use crate::text;

const KEY_CHARACTERS: usize = 20;
/// The paths in this file are separated by NULs.
const INPUTS_FILE: &str = "inputs";
const BETWEEN_LOCK_ATTEMPTS: Duration = Duration::from_millis(20);
/// An input that is a folder is followed only this deep, since its links may form a loop.
const MAX_FOLDER_DEPTH: usize = 32;

/// Returns `harness` in the user's cache folder or, if that cannot be written to, a folder in the
/// working directory.
pub fn default_folder() -> PathBuf {
    match users_cache_folder().map(|base| base.join("harness")) {
        Some(folder) if is_writable(&folder) => folder,
        _ => ".harness-cache".into(),
    }
}

fn users_cache_folder() -> Option<PathBuf> {
    match absolute_path_in("XDG_CACHE_HOME") {
        Some(folder) => Some(folder),
        None => Some(absolute_path_in("HOME")?.join(".cache")),
    }
}

fn absolute_path_in(variable: &str) -> Option<PathBuf> {
    let value = std::env::var_os(variable);
    value.map(PathBuf::from).filter(|path| path.is_absolute())
}

/// Creates the folder if need be, and tries to make a file in it.
fn is_writable(folder: &Path) -> bool {
    fs::create_dir_all(folder).is_ok() && tempfile::tempfile_in(folder).is_ok()
}

/// One recipe's part of the cache, locked against other runs.
pub struct Entry {
    folder: PathBuf,
    _lock: File,
}

impl Entry {
    /// Opens a recipe's entry, and waits until no other run has it.
    pub fn lock(cache: &Path, recipe: &str) -> io::Result<Self> {
        let folder = std::path::absolute(cache)?.join(key_of(recipe.as_bytes()));
        fs::create_dir_all(&folder)?;
        let lock = File::create(folder.join("lock"))?;
        // Another run's build may take long, and a blocking lock would not hear a signal.
        loop {
            match lock.try_lock() {
                Ok(()) => {
                    return Ok(Self {
                        folder,
                        _lock: lock,
                    });
                }
                Err(TryLockError::WouldBlock) => Interrupted::check()?,
                Err(TryLockError::Error(error)) => return Err(error),
            }
            std::thread::sleep(BETWEEN_LOCK_ATTEMPTS);
        }
    }

    /// Returns the folder of the product, if one was made from the inputs as they are now.
    pub fn find(&self) -> Option<PathBuf> {
        let list = fs::read(self.folder.join(INPUTS_FILE)).ok()?;
        let inputs: Vec<PathBuf> = list
            .split(|&byte| byte == 0)
            .filter(|path| !path.is_empty())
            .map(|path| OsStr::from_bytes(path).into())
            .collect();
        let folder = self.product_folder(&inputs);
        if folder.is_dir() { Some(folder) } else { None }
    }

    /// Makes a temporary folder to build in.
    pub fn workspace(&self) -> io::Result<TempDir> {
        let workspace = TempDir::with_prefix_in("building-", &self.folder)?;
        guard::remove_if_killed(workspace.path());
        Ok(workspace)
    }

    /// Moves what a build has made into place, and returns the folder that now holds it.
    pub fn store(
        &self,
        workspace: TempDir,
        inputs: &[PathBuf],
        started: SystemTime,
    ) -> io::Result<PathBuf> {
        let folder = self.product_folder(inputs);
        if inputs.iter().any(|input| was_edited_since(input, started)) {
            // The product may be of either version. It serves this run, but must not be found
            // again.
            return Ok(workspace.keep());
        }
        // A folder that is there already stays as it is, except that it gets back what it has lost.
        fs::create_dir_all(&folder)?;
        for made in fs::read_dir(workspace.path())? {
            let name = made?.file_name();
            if !name.as_bytes().starts_with(b".") && !folder.join(&name).exists() {
                fs::rename(workspace.path().join(&name), folder.join(&name))?;
            }
        }
        self.list_inputs(inputs)?;
        Ok(folder)
    }

    /// Stores the product of a build that runs every time. Equal products share a folder, so that
    /// the cache does not grow.
    pub fn store_by_content(&self, workspace: TempDir, product: &str) -> io::Result<PathBuf> {
        let Ok(content) = fs::read(workspace.path().join(product)) else {
            return Ok(workspace.keep());
        };
        let folder = self.folder.join(key_of(&content));
        if !folder.is_dir() {
            fs::rename(workspace.path(), &folder)?;
        }
        Ok(folder)
    }

    fn list_inputs(&self, inputs: &[PathBuf]) -> io::Result<()> {
        let paths: Vec<&[u8]> = inputs
            .iter()
            .map(|path| path.as_os_str().as_bytes())
            .collect();
        let draft = self.folder.join("inputs.new");
        fs::write(&draft, paths.join(&0))?;
        fs::rename(draft, self.folder.join(INPUTS_FILE))
    }

    fn product_folder(&self, inputs: &[PathBuf]) -> PathBuf {
        let contents: String = inputs
            .iter()
            .map(|input| describe_content(input, 0))
            .collect();
        self.folder.join(key_of(contents.as_bytes()))
    }
}

fn key_of(bytes: &[u8]) -> String {
    text::sha256(bytes)[..KEY_CHARACTERS].to_owned()
}

/// A time in the future is no edit, or a file from a machine whose clock is ahead would never let
/// its product be cached.
fn was_edited_since(path: &Path, start: SystemTime) -> bool {
    let modified = path.metadata().and_then(|file| file.modified());
    modified.is_ok_and(|time| start < time && time <= SystemTime::now())
}

/// Returns a text that changes whenever a file's content does. A folder stands for all that is in
/// it.
fn describe_content(path: &Path, depth: usize) -> String {
    let mut content = String::new();
    if depth < MAX_FOLDER_DEPTH
        && let Ok(entries) = fs::read_dir(path)
    {
        let mut children: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        children.sort();
        for child in children {
            content += &describe_content(&child, depth + 1);
        }
    } else if path.is_file()
        && let Ok(bytes) = fs::read(path)
    {
        content = text::sha256(&bytes);
    }
    format!("{}={content}\n", path.display())
}
