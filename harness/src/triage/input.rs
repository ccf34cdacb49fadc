//! Finds logs, and opens them as UTF-8 whatever they were saved as.

use std::collections::HashSet;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::WalkDir;

use crate::error::{Error, FileContext, Result};
use crate::record::OutDir;
use crate::sys::Interruptible;
use crate::sys::files::Limit;

const GZIP: &[u8] = b"\x1f\x8b";
/// Read as text, these would look clean.
const OTHER_ARCHIVES: &[(&[u8], &str)] = &[
    (b"PK\x03\x04", "zip"),
    (b"\xfd7zXZ", "xz"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"BZh9", "bzip2"),
    (b"7z\xbc\xaf", "7z"),
    (GZIP, "gzip twice"),
];

pub struct Log {
    pub name: String,
    /// `None` for standard input.
    pub path: Option<PathBuf>,
}

/// A folder stands for every file below it, except hidden ones and those in `out`.
pub fn find_logs(arguments: &[PathBuf], out: &Path) -> Result<Vec<Log>> {
    let out = out.canonicalize().ok();
    let is_in_out = |path: &Path| {
        out.as_ref()
            .is_some_and(|out| path.canonicalize().is_ok_and(|path| path.starts_with(out)))
    };
    let mut paths = Vec::new();
    for argument in arguments {
        if argument.as_os_str() == "-" {
            paths.push(None);
        } else if out
            .as_ref()
            .is_some_and(|out| OutDir::would_clear(out, argument))
        {
            return Err(Error::Usage(format!(
                "{} would be cleared with the output folder: choose another --out",
                argument.display()
            )));
        } else if argument.metadata().cannot("read", argument)?.is_dir() {
            let below = files_below(argument, &is_in_out)?;
            if below.is_empty() {
                return Err(Error::Usage(format!(
                    "the folder {} holds no log",
                    argument.display()
                )));
            }
            paths.extend(below.into_iter().map(Some));
        } else {
            paths.push(Some(argument.clone()));
        }
    }
    let mut seen = HashSet::new();
    paths.retain(|path| {
        seen.insert(
            path.as_ref()
                .map(|path| path.canonicalize().unwrap_or_else(|_| path.clone())),
        )
    });
    Ok(paths
        .into_iter()
        .map(|path| Log {
            name: path
                .as_ref()
                .map_or("stdin".into(), |path| path.to_string_lossy().into_owned()),
            path,
        })
        .collect())
}

fn files_below(folder: &Path, is_in_out: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    // If the folder itself is where the reports go, only they are left out.
    let skips_out = !is_in_out(folder);
    let is_wanted = |entry: &walkdir::DirEntry| {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        entry.depth() == 0
            || !(is_hidden || (skips_out && entry.file_type().is_dir() && is_in_out(entry.path())))
    };
    let entries = WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_wanted);
    let entries = entries
        .collect::<Result<Vec<_>, _>>()
        .map_err(io::Error::from)
        .cannot("read", folder)?;
    Ok(entries
        .into_iter()
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
        .collect())
}

impl Log {
    pub fn open(&self) -> io::Result<Box<dyn Read>> {
        let raw: Box<dyn Read> = match &self.path {
            Some(path) => Box::new(Interruptible::any(path)?),
            None => Box::new(Interruptible::stdin()?),
        };
        let (mut head, mut reader) = peek(raw)?;
        if head.starts_with(GZIP) {
            (head, reader) = peek(Box::new(flate2::read::MultiGzDecoder::new(reader)))?;
        }
        if let Some((_, format)) = OTHER_ARCHIVES
            .iter()
            .find(|(magic, _)| head.starts_with(magic))
        {
            return Err(io::Error::other(format!("it is packed with {format}")));
        }
        let reader = Box::new(Limit::LOG.guard(reader));
        let encoding = encoding_rs::Encoding::for_bom(&head)
            .map(|(encoding, _)| encoding)
            .or_else(|| unmarked_utf16(&head));
        Ok(
            match encoding.filter(|&encoding| encoding != encoding_rs::UTF_8) {
                Some(encoding) => Box::new(
                    DecodeReaderBytesBuilder::new()
                        .encoding(Some(encoding))
                        .build(reader),
                ),
                None => reader,
            },
        )
    }
}

fn peek(mut reader: Box<dyn Read>) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let mut head = Vec::new();
    reader.by_ref().take(64).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(reader))))
}

/// The tail of a UTF-16 log has no byte-order mark, and would look clean too.
fn unmarked_utf16(head: &[u8]) -> Option<&'static encoding_rs::Encoding> {
    let zeros = |start: usize| {
        head.iter()
            .skip(start)
            .step_by(2)
            .filter(|&&byte| byte == 0)
            .count()
    };
    match (zeros(0), zeros(1)) {
        (0, 8..) => Some(encoding_rs::UTF_16LE),
        (8.., 0) => Some(encoding_rs::UTF_16BE),
        _ => None,
    }
}
