//! Reads users' files within limits, and writes ours so that none is ever seen half done.

use std::fmt;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use crate::error::{FileContext, Result};
use crate::text;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// The start of a file's name while it is being written.
pub const PARTIAL_PREFIX: &str = ".partial-";

/// The most bytes that a kind of input may have. docs/limits.md lists them.
#[derive(Clone, Copy)]
pub struct Limit(u64);

impl Limit {
    /// The limit on suites, rule files and option files.
    pub const WRITTEN_BY_HAND: Self = Self(16 * MIB);
    pub const PROFILE: Self = Self(GIB);
    pub const CTEST: Self = Self(GIB);
    pub const REPORT: Self = Self(4 * GIB);
    /// A log is streamed, so this only puts an end to one that has none.
    pub const LOG: Self = Self(64 * GIB);

    /// Makes reading fail past the limit, so that the start of an input is never taken for all.
    pub fn guard<R: Read>(self, reader: R) -> Guarded<R> {
        Guarded {
            reader: reader.take(self.0 + 1),
            limit: self,
        }
    }

    /// Opens a file to be read within the limit.
    ///
    /// A regular file that is too large is refused unread. A pipe or a device does not tell its
    /// size, so it fails only once it has passed the limit.
    pub fn open(self, path: &Path) -> io::Result<Guarded<File>> {
        let file = unless_endless(File::open(path)?)?;
        if file.metadata()?.len() > self.0 {
            return Err(self.exceeded());
        }
        Ok(self.guard(file))
    }

    fn exceeded(self) -> io::Error {
        let message = format!("it is larger than the limit of {self}");
        io::Error::new(io::ErrorKind::FileTooLarge, message)
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 < GIB {
            write!(f, "{} MiB", self.0 / MIB)
        } else {
            write!(f, "{} GiB", self.0 / GIB)
        }
    }
}

/// A reader that fails once it has given more bytes than its limit.
pub struct Guarded<R> {
    /// It ends one byte past the limit, so reaching its end means that the limit was passed.
    reader: io::Take<R>,
    limit: Limit,
}

impl<R: Read> Read for Guarded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        if self.reader.limit() == 0 {
            return Err(self.limit.exceeded());
        }
        Ok(length)
    }
}

/// Refuses devices such as `/dev/zero`. A terminal, a pipe and `/dev/null` can come to an end.
pub fn unless_endless(file: File) -> io::Result<File> {
    let metadata = file.metadata()?;
    if metadata.file_type().is_char_device() && !file.is_terminal() && !is_null_device(&metadata) {
        let message = "it is a device, not a file";
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(file)
}

fn is_null_device(device: &fs::Metadata) -> bool {
    fs::metadata("/dev/null").is_ok_and(|null| null.rdev() == device.rdev())
}

/// Reads a whole file, unless it is larger than `limit`.
pub fn read(path: &Path, limit: Limit) -> Result<Vec<u8>> {
    let mut file = limit.open(path).cannot("read", path)?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).cannot("read", path)?;
    Ok(bytes)
}

/// Reads a file that was written by hand, such as a suite or a rule file.
pub fn read_input(path: &Path) -> Result<Vec<u8>> {
    read(path, Limit::WRITTEN_BY_HAND)
}

/// Reads a whole file, and decodes it as [`text::decode`] does.
pub fn read_text(path: &Path, limit: Limit) -> Result<String> {
    read(path, limit).map(text::decode_owned)
}

/// Writes a file that appears whole or not at all.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    write_and_rename(path, write).cannot("write", path)
}

fn write_and_rename(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let partial = tempfile::Builder::new()
        .prefix(PARTIAL_PREFIX)
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    let mut writer = BufWriter::new(partial);
    write(&mut writer)?;
    let written = writer
        .into_inner()
        .map_err(io::IntoInnerError::into_error)?;
    written.persist(path)?;
    Ok(())
}

/// A path for people: without `..`, and relative to the working directory if it lies below it.
pub fn shown(path: &Path) -> String {
    let direct = without_detours(path);
    let short = below_working_directory(&direct).unwrap_or(&direct);
    short.to_string_lossy().into_owned()
}

fn without_detours(path: &Path) -> PathBuf {
    if path.components().any(|part| part == Component::ParentDir)
        && let Ok(canonical) = path.canonicalize()
    {
        return canonical;
    }
    path.components().collect()
}

/// The rest of `path` after the working directory. The root does not count, as all lies below it.
fn below_working_directory(path: &Path) -> Option<&Path> {
    let here = std::env::current_dir().ok()?;
    let rest = path.strip_prefix(&here).ok()?;
    if here.parent().is_none() || rest.as_os_str().is_empty() {
        return None;
    }
    Some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_zeros(count: u64, limit: Limit) -> io::Result<u64> {
        let mut zeros = limit.guard(io::repeat(0).take(count));
        io::copy(&mut zeros, &mut io::sink())
    }

    #[test]
    fn a_stream_may_reach_its_limit_but_not_pass_it() {
        assert_eq!(read_zeros(MIB, Limit(MIB)).unwrap(), MIB);
        let error = read_zeros(u64::MAX, Limit(MIB)).unwrap_err();
        assert_eq!(error.to_string(), "it is larger than the limit of 1 MiB");
    }
}
