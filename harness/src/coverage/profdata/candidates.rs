//! Finds the copies of `llvm-profdata` on this machine.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::PathBuf;
use std::{env, fs};

use super::{TOOL, TOOL_VARIABLE};
use crate::sys::helper;
use crate::toolchain::rocm;

/// Lists the tools to try, the likeliest first. One that the user has named is the only one.
pub fn find(compiler: &[OsString], clang_major: Option<u32>) -> Vec<PathBuf> {
    if let Some(named) = env::var_os(TOOL_VARIABLE)
        && !named.is_empty()
    {
        return vec![named.into()];
    }
    let mut tools = Vec::new();
    if let Some(tool) = tool_of_compiler(compiler) {
        tools.push(tool);
    }
    if let Some(major) = clang_major
        && let Ok(tool) = which::which(format!("{TOOL}-{major}"))
    {
        tools.push(tool);
    }
    if let Some(root) = rocm::root() {
        tools.push(root.join("llvm/bin").join(TOOL));
        tools.push(root.join("lib/llvm/bin").join(TOOL));
    }
    tools.extend(tools_on_path());
    tools.retain(|tool| tool.is_file());
    tools
}

/// The compiler is asked where its tool is, because its command may be a wrapper or a link.
fn tool_of_compiler(compiler: &[OsString]) -> Option<PathBuf> {
    let (program, flags) = compiler.split_first()?;
    let mut arguments = flags.to_vec();
    arguments.push(format!("-print-prog-name={TOOL}").into());
    let question = duct::cmd(program, arguments).stdin_null().stderr_null();
    let tool = PathBuf::from(helper::read(&question).ok()?);
    // A compiler that has no such tool just repeats the name.
    if tool.is_absolute() { Some(tool) } else { None }
}

/// Lists every `llvm-profdata*` on `PATH`, the newest first and those without a version last.
fn tools_on_path() -> Vec<PathBuf> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let mut tools = Vec::new();
    for folder in env::split_paths(&search_path) {
        let Ok(entries) = fs::read_dir(folder) else {
            continue;
        };
        for entry in entries.flatten() {
            if let Some(name) = entry.file_name().to_str()
                && let Some(suffix) = name.strip_prefix(TOOL)
            {
                let major: Option<u32> = suffix.trim_start_matches('-').parse().ok();
                tools.push((major, entry.path()));
            }
        }
    }
    tools.sort_by_key(|&(major, _)| Reverse(major));
    tools.into_iter().map(|(_, tool)| tool).collect()
}
