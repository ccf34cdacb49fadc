//! Reads the file that holds a test's own output, which may be far larger than memory.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::OutputPattern;
use crate::sys::Interruptible;
use crate::text;

/// The name of that file, in the test's log folder.
pub const OUTPUT_FILE: &str = "output.log";
const CHUNK_BYTES: usize = 64 << 10;

/// Says for each pattern whether it occurs in the file, which is read only once.
pub fn search_output(path: &Path, patterns: &[&OutputPattern]) -> io::Result<Vec<bool>> {
    if patterns.is_empty() {
        return Ok(Vec::new());
    }
    let mut searches: Vec<_> = patterns.iter().map(|pattern| pattern.search()).collect();
    let mut file = Interruptible::regular(path)?;
    let mut buffer = vec![0; CHUNK_BYTES];
    loop {
        let length = file.read(&mut buffer)?;
        if length == 0 {
            break;
        }
        for search in &mut searches {
            search.feed(&buffer[..length]);
        }
    }
    Ok(searches.iter().map(|search| search.has_matched()).collect())
}

/// The output's start and end as printable text, about `limit` bytes in all.
pub fn excerpt(path: &Path, limit: u64) -> io::Result<String> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size <= limit {
        return read_printable(&file, 0, size);
    }
    let head_bytes = limit / 4;
    let tail_bytes = limit - head_bytes;
    let head = read_printable(&file, 0, head_bytes)?;
    let tail = read_printable(&file, size - tail_bytes, tail_bytes)?;
    let left_out = size - limit;
    Ok(format!("{head}\n[… {left_out} bytes left out …]\n{tail}"))
}

fn read_printable(file: &File, start: u64, length: u64) -> io::Result<String> {
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, start)?;
    // Escapes are stripped line by line, so that an unfinished one cannot swallow the next line.
    let lines: Vec<String> = String::from_utf8_lossy(&bytes)
        .split('\n')
        .map(text::strip_escapes)
        .collect();
    Ok(text::printable(&lines.join("\n")).into_owned())
}
