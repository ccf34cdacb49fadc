//! Reading users' files and writing ours.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use crate::error::{FileContext, Result};
use crate::text;

/// The most bytes that a kind of input may have. docs/limits.md lists them.
#[derive(Clone, Copy)]
pub struct Limit(u64);

impl Limit {
    /// Suites, rule files and option files.
    pub const WRITTEN_BY_HAND: Self = Self(16 << 20);
    pub const PROFILE: Self = Self(1 << 30);
    pub const CTEST: Self = Self(1 << 30);
    pub const REPORT: Self = Self(4 << 30);
    /// A log is streamed, so this only puts an end to one that has none.
    pub const LOG: Self = Self(64 << 30);

    /// Fails past the limit, so that the start of an input is never taken for all of it.
    pub fn guard<R: Read>(self, reader: R) -> Guarded<R> {
        Guarded {
            reader: reader.take(self.0 + 1),
            limit: self,
        }
    }

    /// A regular file that is too large is refused unread. A pipe or device does not tell its size.
    pub fn open(self, path: &Path) -> io::Result<Guarded<File>> {
        let file = unless_endless(File::open(path)?)?;
        if file.metadata()?.len() > self.0 {
            Err(self.exceeded())
        } else {
            Ok(self.guard(file))
        }
    }

    fn exceeded(self) -> io::Error {
        let size = if self.0 < 1 << 30 {
            format!("{} MiB", self.0 >> 20)
        } else {
            format!("{} GiB", self.0 >> 30)
        };
        io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is larger than the limit of {size}"),
        )
    }
}

pub struct Guarded<R> {
    reader: io::Take<R>,
    limit: Limit,
}

impl<R: Read> Read for Guarded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.reader.read(buffer)?;
        if self.reader.limit() == 0 {
            Err(self.limit.exceeded())
        } else {
            Ok(read)
        }
    }
}

/// Refuses devices such as `/dev/zero`. A terminal, a pipe and `/dev/null` can come to an end.
pub fn unless_endless(file: File) -> io::Result<File> {
    let found = file.metadata()?;
    let is_null = || fs::metadata("/dev/null").is_ok_and(|null| null.rdev() == found.rdev());
    if found.file_type().is_char_device() && !file.is_terminal() && !is_null() {
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            "it is a device, not a file",
        ));
    }
    Ok(file)
}

pub fn read(path: &Path, limit: Limit) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    limit
        .open(path)
        .and_then(|mut file| file.read_to_end(&mut bytes))
        .cannot("read", path)?;
    Ok(bytes)
}

/// Reads a suite or rule file.
pub fn read_input(path: &Path) -> Result<Vec<u8>> {
    read(path, Limit::WRITTEN_BY_HAND)
}

pub fn read_text(path: &Path, limit: Limit) -> Result<String> {
    read(path, limit).map(text::decode_owned)
}

pub const PARTIAL_PREFIX: &str = ".partial-";

/// The file appears whole or not at all.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let attempt = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        let file = tempfile::Builder::new()
            .prefix(PARTIAL_PREFIX)
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        let mut writer = BufWriter::new(file);
        write(&mut writer)?;
        writer
            .into_inner()
            .map_err(io::IntoInnerError::into_error)?
            .persist(path)?;
        Ok(())
    };
    attempt().cannot("write", path)
}

/// A path for people: without `..`, and relative to the working directory if it lies below it.
pub fn shown(path: &Path) -> String {
    let has_detour = path
        .components()
        .any(|component| component == Component::ParentDir);
    let direct: PathBuf = has_detour
        .then(|| path.canonicalize().ok())
        .flatten()
        .unwrap_or_else(|| path.components().collect());
    let here = std::env::current_dir()
        .ok()
        .filter(|here| here.parent().is_some());
    let relative = here
        .and_then(|here| direct.strip_prefix(here).ok())
        .filter(|rest| !rest.as_os_str().is_empty());
    relative.unwrap_or(&direct).to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_may_reach_its_limit_but_not_pass_it() {
        let read = |bytes| {
            io::copy(
                &mut Limit(1 << 20).guard(io::repeat(0).take(bytes)),
                &mut io::sink(),
            )
        };
        assert_eq!(read(1 << 20).unwrap(), 1 << 20);
        assert_eq!(
            read(u64::MAX).unwrap_err().to_string(),
            "it is larger than the limit of 1 MiB"
        );
    }
}
