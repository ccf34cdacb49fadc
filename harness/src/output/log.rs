//! A test's own output, which may be far larger than memory.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::OutputPattern;
use crate::sys::Interruptible;
use crate::text::{self, strip_escapes};

pub const OUTPUT_FILE: &str = "output.log";

/// Whether each pattern occurs.
pub fn search_output(path: &Path, patterns: &[&OutputPattern]) -> io::Result<Vec<bool>> {
    if patterns.is_empty() {
        return Ok(Vec::new());
    }
    let mut searches: Vec<_> = patterns.iter().map(|pattern| pattern.search()).collect();
    let (mut file, mut buffer) = (Interruptible::regular(path)?, vec![0; 64 << 10]);
    while let length @ 1.. = file.read(&mut buffer)? {
        searches
            .iter_mut()
            .for_each(|search| search.feed(&buffer[..length]));
    }
    Ok(searches.iter().map(|search| search.has_matched()).collect())
}

/// The output's start and end, about `limit` bytes in all.
pub fn excerpt(path: &Path, limit: u64) -> io::Result<String> {
    let file = File::open(path)?;
    let read = |start: u64, length: u64| {
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, start)?;
        let lines: Vec<String> = String::from_utf8_lossy(&bytes)
            .split('\n')
            .map(strip_escapes)
            .collect();
        io::Result::Ok(text::printable(&lines.join("\n")).into_owned())
    };
    let (size, head) = (file.metadata()?.len(), limit / 4);
    if size <= limit {
        return read(0, size);
    }
    let tail = limit - head;
    Ok(format!(
        "{}\n[… {} bytes left out …]\n{}",
        read(0, head)?,
        size - limit,
        read(size - tail, tail)?
    ))
}
