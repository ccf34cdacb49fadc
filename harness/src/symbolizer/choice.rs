//! Finds the symbolizer that a runtime would have started, had it not been given the stand-in.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::NAME;
use crate::binary::SymbolizerHabits;
use crate::sanitizer::{SYMBOLIZER_OPTION, Sanitizer, UserOptions};

type Environment = HashMap<OsString, OsString>;

/// Returns whether `path` is an llvm-symbolizer that exists.
///
/// addr2line speaks another protocol, and a wrong path is for the runtime to complain of.
pub fn can_stand_in_for(path: &Path) -> bool {
    has_name_starting(path, NAME) && path.is_file()
}

/// Finds the real symbolizer for the runtime in this process's parent.
pub fn of_parent(stand_in: &Path) -> Option<PathBuf> {
    let parent = PathBuf::from(format!("/proc/{}", std::os::unix::process::parent_id()));
    let chosen = candidates(&parent)
        .into_iter()
        .find(|path| path != stand_in && can_stand_in_for(path))?;
    std::path::absolute(chosen).ok()
}

/// Lists paths in the order in which a runtime tries them: the option, the variable, the path that
/// a distribution built in, and `PATH`. `process` is the runtime's folder in /proc.
fn candidates(process: &Path) -> Vec<PathBuf> {
    let environment = first_environment(process);
    let habits = SymbolizerHabits::of(&runtime_of(process)).unwrap_or_default();

    let mut paths = paths_in_options(&environment);
    if let Some(name) = &habits.variable
        && let Some(path) = environment.get(OsStr::new(name))
    {
        paths.push(path.into());
    }
    if let Some(path) = habits.built_in {
        paths.push(path);
    }
    if let Some(folders) = environment.get(OsStr::new("PATH")) {
        paths.extend(std::env::split_paths(folders).map(|folder| folder.join(NAME)));
    }
    paths
}

/// Lists the values of the symbolizer's option, beginning with the last, which is the one in force.
fn paths_in_options(environment: &Environment) -> Vec<PathBuf> {
    let mut options = UserOptions::default();
    for sanitizer in Sanitizer::ALL {
        if let Some(list) = environment.get(OsStr::new(sanitizer.options_variable())) {
            options.add(sanitizer, &list.to_string_lossy(), Path::new(""));
        }
    }
    options
        .values(SYMBOLIZER_OPTION)
        .rev()
        .map(PathBuf::from)
        .collect()
}

/// Returns the environment with which a process began, or this process's if that cannot be read.
///
/// The runtime made its choice at the start, and the process may have changed its variables since.
fn first_environment(process: &Path) -> Environment {
    let Ok(entries) = fs::read(process.join("environ")) else {
        return std::env::vars_os().collect();
    };
    let mut environment = Environment::new();
    for entry in entries.split(|&byte| byte == 0) {
        if let Some(index) = memchr::memchr(b'=', entry) {
            let name = OsStr::from_bytes(&entry[..index]);
            let value = OsStr::from_bytes(&entry[index + 1..]);
            // If a name occurs twice, the first one counts.
            environment.entry(name.into()).or_insert(value.into());
        }
    }
    environment
}

/// Returns the process's shared clang runtime or, if it has none, its program.
fn runtime_of(process: &Path) -> PathBuf {
    let maps = fs::read(process.join("maps")).unwrap_or_default();
    for line in maps.split(|&byte| byte == b'\n') {
        // A line ends with the mapped file's path, and nothing before that holds a slash.
        let Some(start) = memchr::memchr(b'/', line) else {
            continue;
        };
        let path = Path::new(OsStr::from_bytes(&line[start..]));
        if has_name_starting(path, "libclang_rt.") {
            return path.into();
        }
    }
    process.join("exe")
}

fn has_name_starting(path: &Path, start: &str) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_bytes().starts_with(start.as_bytes()))
}
