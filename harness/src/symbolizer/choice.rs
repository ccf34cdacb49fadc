//! Finds the symbolizer that a runtime would have started, had it not been given the stand-in.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::NAME;
use crate::binary::SymbolizerHabits;
use crate::sanitizer::{SYMBOLIZER_OPTION, Sanitizer, UserOptions};

/// addr2line speaks otherwise, and a wrong path is for the runtime to complain of.
pub fn can_stand_in_for(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_bytes().starts_with(NAME.as_bytes()))
        && path.is_file()
}

/// In the runtimes' order: the option, the variable, the path that a distribution built in, and `PATH`.
pub fn of_parent(stand_in: &Path) -> Option<PathBuf> {
    let parent = PathBuf::from(format!("/proc/{}", std::os::unix::process::parent_id()));
    // The runtime chose when its process began, which may have changed its environment since.
    let environment = fs::read(parent.join("environ"))
        .map_or_else(|_| std::env::vars_os().collect(), |all| parse(&all));
    let variable = |name: &str| environment.get(OsStr::new(name));

    let mut options = UserOptions::default();
    for sanitizer in Sanitizer::ALL {
        let list = variable(sanitizer.options_variable())
            .cloned()
            .unwrap_or_default();
        options.add(sanitizer, &list.to_string_lossy(), Path::new(""));
    }
    let by_option = options.values(SYMBOLIZER_OPTION).rev().map(PathBuf::from);
    let SymbolizerHabits {
        variable: own_variable,
        built_in,
    } = SymbolizerHabits::of(&runtime_of(&parent)).unwrap_or_default();
    let by_variable = own_variable
        .and_then(|name| variable(&name))
        .map(PathBuf::from);
    let on_path = variable("PATH")
        .into_iter()
        .flat_map(std::env::split_paths)
        .map(|folder| folder.join(NAME));
    let mut candidates = by_option.chain(by_variable).chain(built_in).chain(on_path);
    std::path::absolute(candidates.find(|path| path != stand_in && can_stand_in_for(path))?).ok()
}

fn parse(environment: &[u8]) -> HashMap<OsString, OsString> {
    let entry = |entry: &[u8]| {
        let (name, value) = entry.split_at(memchr::memchr(b'=', entry)?);
        Some((
            OsStr::from_bytes(name).into(),
            OsStr::from_bytes(&value[1..]).into(),
        ))
    };
    environment
        .split(|&byte| byte == 0)
        .rev()
        .filter_map(entry)
        .collect()
}

/// The shared runtime of the process in this folder of /proc, or else its program.
fn runtime_of(process: &Path) -> PathBuf {
    let maps = fs::read(process.join("maps")).unwrap_or_default();
    let files = maps
        .split(|&byte| byte == b'\n')
        .filter_map(|line| Some(&line[memchr::memchr(b'/', line)?..]));
    let is_runtime = |path: &&Path| {
        path.file_name()
            .is_some_and(|name| name.as_bytes().starts_with(b"libclang_rt."))
    };
    files
        .map(|path| Path::new(OsStr::from_bytes(path)))
        .find(is_runtime)
        .map_or_else(|| process.join("exe"), Into::into)
}
