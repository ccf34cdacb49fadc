//! Finds out which files a compiler read, from the make rules that its `-MD` flag writes.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// Returns where the object file of a build's source goes. Its leading dot keeps it out of the
/// cache.
pub fn object_file(workspace: &Path, index: usize) -> PathBuf {
    workspace.join(format!(".{index}.o"))
}

/// Lists the sources and headers of all the object files in a workspace.
pub fn files_read(workspace: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for index in 0.. {
        let Ok(rule) = std::fs::read(object_file(workspace, index).with_extension("d")) else {
            break;
        };
        for word in words_of(&rule) {
            let is_target = word.ends_with(b".o:");
            if !is_target {
                files.push(OsString::from_vec(word).into());
            }
        }
    }
    files
}

/// Splits a make rule into words, and undoes the escapes in them.
fn words_of(rule: &[u8]) -> Vec<Vec<u8>> {
    let mut words = Vec::new();
    let mut word = Vec::new();
    let mut rest = rule;
    loop {
        rest = match rest {
            [b'\\', escaped @ (b' ' | b'#' | b':'), tail @ ..]
            | [b'$', escaped @ b'$', tail @ ..] => {
                word.push(*escaped);
                tail
            }
            [b'\\', b'\n', tail @ ..] | [b' ' | b'\n', tail @ ..] => {
                words.push(std::mem::take(&mut word));
                tail
            }
            [byte, tail @ ..] => {
                word.push(*byte);
                tail
            }
            [] => break,
        };
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_headers_in_a_make_rule_are_read_back(
            paths in prop::collection::vec("/[a #$:é]{0,5}\\.h", 0..5),
            gap in " | \\\\\n ",
        ) {
            let mut rule = String::from("a.o:");
            for path in &paths {
                rule += &gap;
                rule += &path.replace('$', "$$").replace(' ', "\\ ").replace('#', "\\#");
            }
            let folder = tempfile::tempdir()?;
            std::fs::write(folder.path().join(".0.d"), rule + "\n")?;
            let expected: Vec<PathBuf> = paths.iter().map(PathBuf::from).collect();
            prop_assert_eq!(files_read(folder.path()), expected);
        }
    }
}
