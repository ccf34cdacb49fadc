//! Reads the source lines around each finding. No other part of the page reads files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::libc;
use serde::Serialize;

use super::findings;
use crate::finding::Frame;
use crate::report::Report;
use crate::text;

/// A snippet has this many lines on each side of the reported one.
const CONTEXT_LINES: usize = 3;
const MAX_LINE_CHARACTERS: usize = 200;
const MAX_FILE_BYTES: u64 = 4 << 20;
/// A saved log can name any path, and the page gets published, so nothing but source code may end
/// up in it.
const SOURCE_EXTENSIONS: &[&str] = &[
    "c", "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "h++", "inl", "ipp", "tcc", "tpp",
    "hip", "cu", "cuh", "cl", "rs", "f", "f90", "f95", "f03", "f08",
];

/// One line of a snippet.
#[derive(Serialize)]
pub struct SourceLine {
    number: usize,
    text: String,
    /// True for the line that the frame names.
    reported: bool,
}

/// The source lines that the page shows.
#[derive(Default)]
pub struct Snippets {
    by_file_and_line: HashMap<(String, u32), Vec<SourceLine>>,
}

impl Snippets {
    /// Reads the lines around the leading frame of each stack that the page shows. What cannot be
    /// read is left out.
    pub fn read(report: &Report) -> Self {
        // The frames are grouped first, so that each file is read once.
        let mut wanted: BTreeMap<&str, BTreeSet<u32>> = BTreeMap::new();
        for frame in findings::frames_with_source(report) {
            wanted.entry(&frame.file).or_default().insert(frame.line);
        }
        let mut by_file_and_line = HashMap::new();
        for (file, numbers) in wanted {
            let Some(source) = read_source(Path::new(file)) else {
                continue;
            };
            let lines: Vec<&str> = source.lines().collect();
            for number in numbers {
                by_file_and_line.insert((file.into(), number), snippet(&lines, number as usize));
            }
        }
        Self { by_file_and_line }
    }

    /// Returns the lines around `frame`, or none if they could not be read.
    pub(super) fn around(&self, frame: &Frame) -> &[SourceLine] {
        let key = (frame.file.clone(), frame.line);
        self.by_file_and_line.get(&key).map_or(&[], Vec::as_slice)
    }
}

fn read_source(path: &Path) -> Option<String> {
    // The name that counts is the one behind any link.
    let real_path = path.canonicalize().ok()?;
    let extension = real_path.extension()?.to_str()?.to_ascii_lowercase();
    if !SOURCE_EXTENSIONS.contains(&extension.as_str()) {
        return None;
    }
    let metadata = real_path.metadata().ok()?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return None;
    }
    // The flags are for a file that has become a link or a pipe since those checks.
    let file = File::options()
        .read(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(real_path)
        .ok()?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(text::decode(&bytes))
}

/// Cuts out the lines around the number `reported`, or none if the file has no such line.
fn snippet(lines: &[&str], reported: usize) -> Vec<SourceLine> {
    if reported == 0 || reported > lines.len() {
        return Vec::new();
    }
    let first = reported.saturating_sub(CONTEXT_LINES).max(1);
    let last = lines.len().min(reported + CONTEXT_LINES);
    let mut snippet = Vec::new();
    for number in first..=last {
        let without_tabs = lines[number - 1].replace('\t', "    ");
        snippet.push(SourceLine {
            number,
            text: text::one_line(&without_tabs, MAX_LINE_CHARACTERS),
            reported: number == reported,
        });
    }
    snippet
}

#[cfg(test)]
mod tests {
    use std::fs;

    use rstest::rstest;

    use super::*;

    #[test]
    fn only_regular_source_files_of_a_sane_size_are_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        fs::write(path("kernel.HIP"), "code").unwrap();
        fs::write(path("notes.txt"), "private").unwrap();
        std::os::unix::fs::symlink(path("notes.txt"), path("link.c")).unwrap();
        nix::unistd::mkfifo(&path("pipe.c"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        let huge = File::create(path("huge.c")).unwrap();
        huge.set_len(MAX_FILE_BYTES + 1).unwrap();

        assert_eq!(read_source(&path("kernel.HIP")).as_deref(), Some("code"));
        for name in ["notes.txt", "link.c", "pipe.c", "huge.c", "missing.c"] {
            assert_eq!(read_source(&path(name)), None, "{name}");
        }
    }

    #[rstest]
    #[case(0, &[])]
    #[case(1, &[1, 2, 3, 4])]
    #[case(5, &[2, 3, 4, 5])]
    #[case(6, &[])]
    fn a_snippet_stays_within_its_file(#[case] reported: usize, #[case] expected: &[usize]) {
        let lines = snippet(&["x"; 5], reported);
        let numbers: Vec<usize> = lines.iter().map(|line| line.number).collect();
        assert_eq!(numbers, expected);
    }
}
