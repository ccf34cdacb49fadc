//! Makes the paths in stack traces relative.
//!
//! Only their text is used, and never the file system, because they may come from another machine.

use std::path::{Component, Path, PathBuf};

/// Returns `path` relative to `folder` if it starts with that, and as it is otherwise.
pub fn relative<'a>(path: &'a str, folder: &str) -> &'a str {
    if !folder.is_empty()
        && let Some(after_folder) = path.strip_prefix(folder)
        && let Some(inside) = after_folder.strip_prefix('/')
    {
        return inside;
    }
    path
}

/// Works like [`relative`], but first resolves `.` and `..`. This is for programs, which do not
/// find `build/../src/a.c` in a repository.
pub fn resolved_relative(path: &str, folder: &str) -> String {
    let direct = without_detours(Path::new(path));
    relative(&direct.to_string_lossy(), folder.trim_end_matches('/')).into()
}

fn without_detours(path: &Path) -> PathBuf {
    let mut direct = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => match direct.components().next_back() {
                Some(Component::Normal(_)) => {
                    direct.pop();
                }
                // The root is its own parent.
                Some(Component::RootDir) => {}
                _ => direct.push(component),
            },
            _ => direct.push(component),
        }
    }
    direct
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("/repo/build/../src/a.c", "src/a.c")]
    #[case("/repository/a.c", "/repository/a.c")]
    #[case("/repo/../../a.c", "/a.c")]
    #[case("./../a.c", "../a.c")]
    fn detours_are_resolved_first(#[case] path: &str, #[case] expected: &str) {
        assert_eq!(resolved_relative(path, "/repo"), expected);
    }
}
