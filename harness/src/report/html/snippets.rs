//! The source lines around a finding. This is the only part of the page that reads files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::Serialize;

use super::findings;
use crate::finding::{Frame, leading_frame};
use crate::report::Report;
use crate::text;

const CONTEXT_LINES: usize = 3;
const MAX_LINE_CHARACTERS: usize = 200;
const MAX_FILE_BYTES: u64 = 4 << 20;
/// A saved log can name any path, and the page gets published: nothing but source code may end up in it.
#[rustfmt::skip]
const SOURCE_EXTENSIONS: &[&str] = &[
    "c", "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "h++", "inl", "ipp", "tcc", "tpp", "hip", "cu", "cuh",
    "cl", "rs", "f", "f90", "f95", "f03", "f08",
];

#[derive(Serialize)]
pub struct Line {
    number: usize,
    text: String,
    reported: bool,
}

#[derive(Default)]
pub struct Snippets(HashMap<(String, u32), Vec<Line>>);

impl Snippets {
    /// For the leading frame of each stack that the page shows. What cannot be read is left out.
    pub fn read(report: &Report) -> Self {
        let mut wanted: BTreeMap<&str, BTreeSet<u32>> = BTreeMap::new();
        for frame in
            findings::stacks_with_source(report).filter_map(|stack| leading_frame(&stack.frames))
        {
            wanted.entry(&frame.file).or_default().insert(frame.line);
        }
        let mut snippets = HashMap::new();
        for (file, numbers) in wanted {
            let Some(source) = read_source(Path::new(file)) else {
                continue;
            };
            let lines: Vec<&str> = source.lines().collect();
            let found = numbers
                .into_iter()
                .filter_map(|at| Some(((file.into(), at), around(&lines, at as usize)?)));
            snippets.extend(found);
        }
        Self(snippets)
    }

    pub(super) fn at(&self, frame: &Frame) -> &[Line] {
        self.0
            .get(&(frame.file.clone(), frame.line))
            .map_or(&[], Vec::as_slice)
    }
}

fn read_source(path: &Path) -> Option<String> {
    // The name that counts is the one behind any link.
    let path = path.canonicalize().ok()?;
    let extension = path.extension()?.to_str()?.to_ascii_lowercase();
    let metadata = path.metadata().ok()?;
    if !SOURCE_EXTENSIONS.contains(&&*extension)
        || !metadata.is_file()
        || metadata.len() > MAX_FILE_BYTES
    {
        return None;
    }
    // It may have become a link or a pipe since.
    let file = File::options()
        .read(true)
        .custom_flags(nix::libc::O_NOFOLLOW | nix::libc::O_NONBLOCK)
        .open(path)
        .ok()?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(text::decode(&bytes))
}

fn around(lines: &[&str], reported: usize) -> Option<Vec<Line>> {
    lines.get(reported.checked_sub(1)?)?;
    let numbers =
        reported.saturating_sub(CONTEXT_LINES).max(1)..=lines.len().min(reported + CONTEXT_LINES);
    let line = |number: usize| Line {
        number,
        text: text::one_line(
            &lines[number - 1].replace('\t', "    "),
            MAX_LINE_CHARACTERS,
        ),
        reported: number == reported,
    };
    Some(numbers.map(line).collect())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_regular_source_files_of_a_sane_size_are_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        fs::write(path("kernel.HIP"), "code").unwrap();
        fs::write(path("notes.txt"), "private").unwrap();
        std::os::unix::fs::symlink(path("notes.txt"), path("link.c")).unwrap();
        nix::unistd::mkfifo(&path("pipe.c"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        File::create(path("huge.c"))
            .unwrap()
            .set_len(MAX_FILE_BYTES + 1)
            .unwrap();

        assert_eq!(read_source(&path("kernel.HIP")).as_deref(), Some("code"));
        for name in ["notes.txt", "link.c", "pipe.c", "huge.c", "missing.c"] {
            assert_eq!(read_source(&path(name)), None, "{name}");
        }
    }

    #[test]
    fn a_snippet_stays_within_its_file() {
        let numbers = |at| {
            around(&["x"; 5], at)
                .map(|lines| lines.iter().map(|line| line.number).collect::<Vec<_>>())
        };
        assert_eq!(
            [0, 1, 5, 6].map(numbers),
            [None, Some(vec![1, 2, 3, 4]), Some(vec![2, 3, 4, 5]), None]
        );
    }
}
