//! Build products, keyed by their recipe and by the content of all that they were made from.
//!
//! `RECIPE/inputs` lists the files that the last build read, and `RECIPE/CONTENT/` holds a product.
//! A product never changes once it is there, so one run may use it while another builds its successor.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::sys::{Interrupted, guard};
use crate::text;

const KEY_CHARACTERS: usize = 20;

pub fn default_folder() -> PathBuf {
    let variable = |name| {
        std::env::var_os(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let preferred = variable("XDG_CACHE_HOME")
        .or_else(|| Some(variable("HOME")?.join(".cache")))
        .map(|base| base.join("harness"));
    let is_writable = |folder: &PathBuf| {
        fs::create_dir_all(folder)
            .and_then(|()| tempfile::tempfile_in(folder))
            .is_ok()
    };
    preferred
        .filter(is_writable)
        .unwrap_or_else(|| ".harness-cache".into())
}

/// One recipe's part of the cache, locked against other runs.
pub struct Entry {
    folder: PathBuf,
    _lock: File,
}

impl Entry {
    pub fn lock(cache: &Path, recipe: &str) -> io::Result<Self> {
        let folder =
            std::path::absolute(cache)?.join(&text::sha256(recipe.as_bytes())[..KEY_CHARACTERS]);
        fs::create_dir_all(&folder)?;
        let lock = File::create(folder.join("lock"))?;
        // Another run's build may take long, and a blocking lock would not hear a signal.
        while let Err(error) = lock.try_lock() {
            let TryLockError::WouldBlock = error else {
                return Err(error.into());
            };
            Interrupted::check()?;
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(Self {
            folder,
            _lock: lock,
        })
    }

    /// The folder of the product, if one was made from the inputs as they are now.
    pub fn find(&self) -> Option<PathBuf> {
        let list = fs::read(self.folder.join("inputs")).ok()?;
        let inputs: Vec<PathBuf> = list
            .split(|&byte| byte == 0)
            .filter(|path| !path.is_empty())
            .map(|path| OsStr::from_bytes(path).into())
            .collect();
        Some(self.product_folder(&inputs)).filter(|folder| folder.is_dir())
    }

    pub fn workspace(&self) -> io::Result<tempfile::TempDir> {
        let workspace = tempfile::Builder::new()
            .prefix("building-")
            .tempdir_in(&self.folder)?;
        guard::remove_if_killed(workspace.path());
        Ok(workspace)
    }

    /// Moves a finished workspace into place.
    pub fn store(
        &self,
        workspace: tempfile::TempDir,
        inputs: &[PathBuf],
        started: SystemTime,
    ) -> io::Result<PathBuf> {
        let folder = self.product_folder(inputs);
        let now = SystemTime::now();
        let was_edited = |input: &PathBuf| {
            input
                .metadata()
                .and_then(|file| file.modified())
                .is_ok_and(|at| started < at && at <= now)
        };
        if inputs.iter().any(was_edited) {
            // The product may be of either version: good for this run, but not to be found again.
            return Ok(workspace.keep());
        }
        // An entry that is there already stays as it is; one that lost its product gets it back.
        fs::create_dir_all(&folder)?;
        for made in fs::read_dir(workspace.path())? {
            let name = made?.file_name();
            if !name.as_bytes().starts_with(b".") && !folder.join(&name).exists() {
                fs::rename(workspace.path().join(&name), folder.join(&name))?;
            }
        }
        let paths: Vec<&[u8]> = inputs
            .iter()
            .map(|path| path.as_os_str().as_bytes())
            .collect();
        fs::write(self.folder.join("inputs.new"), paths.join(&0))?;
        fs::rename(self.folder.join("inputs.new"), self.folder.join("inputs"))?;
        Ok(folder)
    }

    /// For a build that runs every time: equal products share a folder, so the cache does not grow.
    pub fn store_by_content(
        &self,
        workspace: tempfile::TempDir,
        product: &str,
    ) -> io::Result<PathBuf> {
        let Ok(content) = fs::read(workspace.path().join(product)) else {
            return Ok(workspace.keep());
        };
        let folder = self.folder.join(&text::sha256(&content)[..KEY_CHARACTERS]);
        if !folder.is_dir() {
            fs::rename(workspace.path(), &folder)?;
        }
        Ok(folder)
    }

    fn product_folder(&self, inputs: &[PathBuf]) -> PathBuf {
        let hashes: String = inputs.iter().map(|input| content_hash(input, 0)).collect();
        self.folder
            .join(&text::sha256(hashes.as_bytes())[..KEY_CHARACTERS])
    }
}

/// A folder stands for all that is in it.
fn content_hash(path: &Path, depth: usize) -> String {
    const MAX_DEPTH: usize = 32;
    let content = match fs::read_dir(path) {
        Ok(entries) if depth < MAX_DEPTH => {
            let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
            paths.sort();
            paths
                .iter()
                .map(|path| content_hash(path, depth + 1))
                .collect()
        }
        _ if path.is_file() => fs::read(path)
            .map(|bytes| text::sha256(&bytes))
            .unwrap_or_default(),
        _ => String::new(),
    };
    format!("{}={content}\n", path.display())
}
