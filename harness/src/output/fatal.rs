//! Finds the line with which glog, or Abseil's logging, explains why it aborts a process.
//!
//! A long stack follows that line, so the end of the output does not show it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::text;

/// This leaves room for the stacks of many processes, and for what a script prints after them.
const SEARCHED_BYTES: u64 = 4 << 20;
const MAX_MESSAGE_CHARACTERS: usize = 400;

/// The prefix is `F`, the date with or without its year, the time and the thread. It may follow a
/// line that another writer left unfinished.
static FATAL_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)F\d{4}(?:\d{4})? \d\d:\d\d:\d+\.\d+ +\w+ (\S+:\d+\] [^\r\n]*)").unwrap()
});

/// The source location and the words of the last fatal line near the end of a test's output.
pub fn fatal_message(path: &Path) -> Option<String> {
    // A test may have put something else in the file's place, such as a pipe that would block.
    let size = path.metadata().ok().filter(|file| file.is_file())?.len();
    let start = size.saturating_sub(SEARCHED_BYTES);
    let mut end = vec![0; (size - start) as usize];
    File::open(path).ok()?.read_exact_at(&mut end, start).ok()?;
    last_message(&end)
}

fn last_message(output: &[u8]) -> Option<String> {
    // Most tests log nothing, and should not pay for compiling the pattern.
    memchr::memmem::find(output, b"] ")?;
    let line = FATAL_LINE.captures_iter(output).last()?;
    let message = text::strip_escapes(&String::from_utf8_lossy(&line[1]));
    Some(text::one_line(message.trim_end(), MAX_MESSAGE_CHARACTERS))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("F20260102 03:04:05.000006 789 a.cpp:1] no tool\n    @ 0x1 abort\n")]
    #[case("F0102 03:04:05.000006      78 a.cpp:1] no tool\r\n")]
    #[case("F0000 00:00:1767323045.000006 789 a.cpp:1] no tool")]
    #[case("50% done\x1b[0;31mF20260102 03:04:05.000006 0x7f01 a.cpp:1] no tool\x1b[m\n")]
    #[case("F0102 03:04:05.1 7 b.cpp:2] expected\nF0102 03:04:06.1 8 a.cpp:1] no tool\n")]
    fn the_last_fatal_line_loses_its_prefix(#[case] output: &str) {
        assert_eq!(last_message(output.as_bytes()).unwrap(), "a.cpp:1] no tool");
    }

    #[rstest]
    #[case("E20260102 03:04:05.000006 789 a.cpp:1] Opened result file")]
    #[case("FAILED a.cpp:1] no tool")]
    #[case("")]
    fn other_lines_are_not_fatal(#[case] output: &str) {
        assert_eq!(last_message(output.as_bytes()), None);
    }
}
