//! A temporary folder with a plain name. It holds the probe, the canaries' proofs, the symbolizer's
//! stand-in, and links for paths which `LD_PRELOAD` or the options cannot spell.

use std::fs::{self, Permissions};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use nix::sys::statvfs::{FsFlags, statvfs};
use tempfile::TempDir;

use crate::error::{Error, Result};
use crate::finding::PROBE_FILE_NAME;
use crate::sys::guard;
use crate::text;

const PROBE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probe.so"));
/// Leaves room for a test's folder and a log's name within the probe's LOG_PATH_MAX.
const MAX_OPTION_PATH_BYTES: usize = 400;

pub struct Scratch(TempDir);

impl Scratch {
    /// `/tmp` comes before `TMPDIR`, and the name is digits: the probe's path is in every stack,
    /// where a word such as `python` would match a rule.
    pub fn create() -> Result<Self> {
        let places = [
            "/tmp".into(),
            "/var/tmp".into(),
            std::env::temp_dir(),
            "/dev/shm".into(),
        ];
        let is_usable = |place: &&PathBuf| {
            is_plain(place)
                && statvfs(*place).is_ok_and(|mount| !mount.flags().contains(FsFlags::ST_NOEXEC))
        };
        let scratch = places
            .iter()
            .filter(is_usable)
            .find_map(|place| Self::create_in(place).ok());
        scratch.ok_or_else(|| {
            Error::Usage(
                "no temporary folder can hold the probe: set TMPDIR to one that is writable, not full, and not mounted noexec"
                    .into(),
            )
        })
    }

    fn create_in(place: &Path) -> io::Result<Self> {
        let nanos = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .subsec_nanos();
        let name = format!("hrn-{}-{nanos}", std::process::id());
        let folder = tempfile::Builder::new()
            .prefix(&name)
            .rand_bytes(0)
            .permissions(Permissions::from_mode(0o755))
            .tempdir_in(place)?;
        guard::remove_if_killed(&std::path::absolute(folder.path())?);
        fs::write(folder.path().join(PROBE_FILE_NAME), PROBE)?;
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn probe(&self) -> PathBuf {
        self.0.path().join(PROBE_FILE_NAME)
    }

    pub fn proof_prefix(&self, setup: &impl Hash) -> PathBuf {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(setup);
        self.0.path().join(format!("proof-{hash:x}-"))
    }

    /// A name for `folder` that options can hold. They cannot hold both kinds of quote, and newer runtimes expand `%`.
    pub fn for_options(&self, folder: &Path) -> io::Result<String> {
        let is_fine = |name: &&str| {
            name.len() <= MAX_OPTION_PATH_BYTES
                && !name.contains('%')
                && !(name.contains('"') && name.contains('\''))
        };
        match folder.to_str().filter(is_fine) {
            Some(name) => Ok(name.into()),
            None => Ok(self.link(folder)?.to_string_lossy().into_owned()),
        }
    }

    /// A name for `library` that a list such as `LD_PRELOAD` can hold. `$ORIGIN` keeps working where it can.
    pub fn for_library_list(&self, library: &Path) -> io::Result<PathBuf> {
        match library.parent().zip(library.file_name()) {
            _ if is_plain(library) => Ok(library.into()),
            Some((folder, name)) if is_plain(name.as_ref()) => Ok(self.link(folder)?.join(name)),
            _ => self.link(library),
        }
    }

    fn link(&self, target: &Path) -> io::Result<PathBuf> {
        let hash = text::sha256(target.as_os_str().as_encoded_bytes());
        let digits: String = hash.chars().filter(char::is_ascii_digit).take(20).collect();
        let link = self.0.path().join(digits);
        match symlink(target, &link) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => Ok(link),
        }
    }
}

fn is_plain(path: &Path) -> bool {
    path.to_str()
        .is_some_and(|path| !path.contains(|c: char| c.is_whitespace() || ":;$%'\"".contains(c)))
}
