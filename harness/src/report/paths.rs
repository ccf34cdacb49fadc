//! Paths from stack traces, made relative by their text alone: they may come from another machine.

use std::path::{Component, Path, PathBuf};

/// `path` without the folder `here`, if it starts with it.
pub fn near<'a>(path: &'a str, here: &str) -> &'a str {
    path.strip_prefix(here)
        .filter(|_| !here.is_empty())
        .and_then(|rest| rest.strip_prefix('/'))
        .unwrap_or(path)
}

/// As `near`, but for programs, which do not find `build/../src/a.c` in a repository.
pub fn resolved(path: &str, here: &str) -> String {
    let mut direct = PathBuf::new();
    for component in Path::new(path).components() {
        match (component, direct.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(direct.pop()),
            _ => direct.push(component),
        }
    }
    near(&direct.to_string_lossy(), here.trim_end_matches('/')).into()
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("/repo/build/../src/a.c", "src/a.c")]
    #[case("/repository/a.c", "/repository/a.c")]
    #[case("/repo/../../a.c", "/a.c")]
    #[case("./../a.c", "../a.c")]
    fn detours_are_resolved_first(#[case] path: &str, #[case] expected: &str) {
        assert_eq!(super::resolved(path, "/repo"), expected);
    }
}
