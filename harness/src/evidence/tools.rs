//! What became of the tool libraries that a test was to load.

use std::fs;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use super::{Image, Launched};
use crate::binary::Binaries;
use crate::output::{self, OUTPUT_FILE};
use crate::sanitizer::Sanitizers;
use crate::tool::{HOST_REPORT_FILE, HostReport};

#[derive(Debug, Default)]
pub struct ToolEvidence {
    /// True if some process was to load a tool library.
    pub is_expected: bool,
    /// The tool libraries that were to load and did not.
    pub absent: Vec<String>,
    /// The path of each tool library that was loaded, with the sanitizers whose checks it has.
    pub loaded: IndexMap<String, Sanitizers>,
    pub host: Option<HostReport>,
    /// What the SDK, or anything else that logs as it does, said before it aborted.
    pub fatal_message: Option<String>,
}

impl ToolEvidence {
    pub fn of(launched: &Launched<'_>, images: &[Image]) -> Self {
        let host_report = fs::read(launched.folder.join(HOST_REPORT_FILE)).ok();
        Self {
            is_expected: launched.is_under_rocprofv3 || !launched.tools.is_empty(),
            absent: absent_tools(launched, launched.binaries, images),
            loaded: loaded_tools(launched.binaries, images),
            fatal_message: output::fatal_message(&launched.folder.join(OUTPUT_FILE)),
            host: host_report.and_then(|json| serde_json::from_slice(&json).ok()),
        }
    }
}

fn loaded_tools(binaries: &Binaries, images: &[Image]) -> IndexMap<String, Sanitizers> {
    let modules: IndexSet<&String> = images.iter().flat_map(|image| &image.modules).collect();
    let mut tools = IndexMap::new();
    for module in modules {
        if let Some(binary) = binaries.get(module)
            && binary.is_tool
        {
            tools.insert(module.clone(), binary.instrumented.clone());
        }
    }
    tools
}

fn absent_tools(launched: &Launched<'_>, binaries: &Binaries, images: &[Image]) -> Vec<String> {
    let modules = || images.iter().flat_map(|image| &image.modules);
    let mut absent = Vec::new();
    for tool in launched.tools.iter().map(Path::new) {
        // A file that is gone or unreadable by now gets the benefit of the doubt.
        let may_be_tool =
            |module: &String| binaries.get(module).is_none_or(|binary| binary.is_tool);
        if !modules().any(|module| is_same_library(tool, Path::new(module)) && may_be_tool(module))
        {
            let name = tool.file_name().unwrap_or_default();
            absent.push(format!("{} as a tool library", name.display()));
        }
    }
    let is_tool = |module: &String| {
        module.contains("librocprofiler-sdk-tool")
            || binaries.get(module).is_some_and(|binary| binary.is_tool)
    };
    if launched.is_under_rocprofv3 && !modules().any(is_tool) {
        absent.push("rocprofv3's tool library".into());
    }
    absent
}

/// `named` is a path, or a bare name that the loader was to find.
fn is_same_library(named: &Path, loaded: &Path) -> bool {
    if !named.is_absolute() {
        return loaded.ends_with(named);
    }
    match (named.canonicalize(), loaded.canonicalize()) {
        (Ok(named), Ok(loaded)) => named == loaded,
        _ => false,
    }
}
