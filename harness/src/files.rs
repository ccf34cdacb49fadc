//! Reading users' files and writing ours.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use crate::error::{Error, FileContext, Result};

const MAX_INPUT_BYTES: u64 = 16 << 20;

/// Reads a suite or rule file.
pub fn read_input(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes)).cannot("read", path)?;
    if bytes.len() as u64 > MAX_INPUT_BYTES {
        return Err(Error::Usage(format!(
            "{} is larger than the limit of {} MiB",
            path.display(),
            MAX_INPUT_BYTES >> 20
        )));
    }
    Ok(bytes)
}

pub const PARTIAL_PREFIX: &str = ".partial-";

/// The file appears whole or not at all.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let attempt = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        let file = tempfile::Builder::new()
            .prefix(PARTIAL_PREFIX)
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        let mut writer = BufWriter::new(file);
        write(&mut writer)?;
        writer.into_inner().map_err(io::IntoInnerError::into_error)?.persist(path)?;
        Ok(())
    };
    attempt().cannot("write", path)
}

/// A path for people: without `..`, and relative to the working directory if it lies below it.
pub fn shown(path: &Path) -> String {
    let has_detour = path.components().any(|component| component == Component::ParentDir);
    let direct: PathBuf =
        has_detour.then(|| path.canonicalize().ok()).flatten().unwrap_or_else(|| path.components().collect());
    let here = std::env::current_dir().ok().filter(|here| here.parent().is_some());
    let relative = here.and_then(|here| direct.strip_prefix(here).ok()).filter(|rest| !rest.as_os_str().is_empty());
    relative.unwrap_or(&direct).to_string_lossy().into_owned()
}
