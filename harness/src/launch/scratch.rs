//! A temporary folder with a plain name.
//!
//! It holds the probe, the shim, the canaries' proofs, the checkpoint sockets, and links for paths which
//! `LD_PRELOAD` or the options cannot spell.

use std::fs::{self, Permissions};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use nix::sys::statvfs::{FsFlags, statvfs};
use tempfile::TempDir;

use crate::error::{Error, Result};
use crate::finding::{PROBE_FILE_NAME, SHIM_FILE_NAME};
use crate::sys::guard;
use crate::text;

const PROBE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probe.so"));
/// This is empty on a processor for which there is no shim.
const SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.so"));
/// This leaves space for a test's folder and a log's name within the probe's LOG_PATH_MAX.
const MAX_OPTION_PATH_BYTES: usize = 400;

pub struct Scratch(TempDir);

impl Scratch {
    /// `/tmp` comes before `TMPDIR`, and the name is digits, because the probe's path is in many
    /// stacks, where a word such as `python` would match one of the runtime's rules.
    pub fn create() -> Result<Self> {
        for place in [
            "/tmp".into(),
            "/var/tmp".into(),
            std::env::temp_dir(),
            "/dev/shm".into(),
        ] {
            let allows_libraries =
                statvfs(&place).is_ok_and(|mount| !mount.flags().contains(FsFlags::ST_NOEXEC));
            if is_plain(&place)
                && allows_libraries
                && let Ok(scratch) = Self::create_in(&place)
            {
                return Ok(scratch);
            }
        }
        Err(Error::Usage(
            "no temporary folder can hold the probe: set TMPDIR to one that is writable, not \
             full, and not mounted noexec"
                .into(),
        ))
    }

    fn create_in(place: &Path) -> io::Result<Self> {
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let name = format!("hrn-{}-{}", std::process::id(), now.subsec_nanos());
        let folder = tempfile::Builder::new()
            .prefix(&name)
            .rand_bytes(0)
            .permissions(Permissions::from_mode(0o755))
            .tempdir_in(place)?;
        guard::remove_if_killed(&std::path::absolute(folder.path())?);
        fs::write(folder.path().join(PROBE_FILE_NAME), PROBE)?;
        fs::write(folder.path().join(SHIM_FILE_NAME), SHIM)?;
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn probe(&self) -> PathBuf {
        self.path().join(PROBE_FILE_NAME)
    }

    pub fn shim(&self) -> Option<PathBuf> {
        cfg!(target_arch = "x86_64").then(|| self.path().join(SHIM_FILE_NAME))
    }

    /// How the files begin by which tests with one `setup` rely on each other's canaries.
    pub fn proof_prefix(&self, setup: &impl Hash) -> PathBuf {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(setup);
        self.path().join(format!("proof-{hash:x}-"))
    }

    /// A socket's path must be short, which that of a log folder need not be.
    pub fn checkpoint_socket(&self, position: usize) -> PathBuf {
        self.path().join(format!("checkpoint-{position}"))
    }

    /// A name for `folder` that options can hold. They cannot hold both kinds of quote, and newer
    /// runtimes expand `%`.
    pub fn for_options(&self, folder: &Path) -> io::Result<String> {
        if let Some(name) = folder.to_str()
            && name.len() <= MAX_OPTION_PATH_BYTES
            && !name.contains('%')
            && !(name.contains('"') && name.contains('\''))
        {
            return Ok(name.into());
        }
        Ok(self.link_to(folder)?.to_string_lossy().into_owned())
    }

    /// A name for `library` that a list such as `LD_PRELOAD` can hold.
    pub fn for_library_list(&self, library: &Path) -> io::Result<PathBuf> {
        if is_plain(library) {
            return Ok(library.into());
        }
        match (library.parent(), library.file_name()) {
            // With a link to its folder, `$ORIGIN` keeps working.
            (Some(folder), Some(name)) if is_plain(name.as_ref()) => {
                Ok(self.link_to(folder)?.join(name))
            }
            _ => self.link_to(library),
        }
    }

    fn link_to(&self, target: &Path) -> io::Result<PathBuf> {
        let hash = text::sha256(target.as_os_str().as_encoded_bytes());
        let digits: String = hash.chars().filter(char::is_ascii_digit).take(20).collect();
        let link = self.path().join(digits);
        match symlink(target, &link) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => Ok(link),
        }
    }
}

/// True if the path has no character that the loader or the options give a meaning.
fn is_plain(path: &Path) -> bool {
    let is_special = |character: char| character.is_whitespace() || ":;$%'\"".contains(character);
    path.to_str().is_some_and(|path| !path.contains(is_special))
}
