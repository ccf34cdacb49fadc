//! What became of the tools in the target of an `attach:` test.

use std::fs::File;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use object::{Object, ObjectSymbol, ReadCache};

use super::Image;
use crate::binary::Binaries;
use crate::process::Outcome;
use crate::protocol::HookEvent;
use crate::text;

const CONFIGURE_ATTACH: &[u8] = b"rocprofiler_configure_attach";

/// What the probe saw of one tool's attach hooks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HookCalls {
    pub has_detach: bool,
    pub attaches: u32,
    pub detaches_begun: u32,
    pub detaches_ended: u32,
}

impl HookCalls {
    pub(super) fn add(&mut self, event: HookEvent) {
        match event {
            HookEvent::Configured { has_detach } => self.has_detach |= has_detach,
            HookEvent::Attaching => self.attaches = self.attaches.saturating_add(1),
            HookEvent::Detaching => self.detaches_begun = self.detaches_begun.saturating_add(1),
            HookEvent::Detached => self.detaches_ended = self.detaches_ended.saturating_add(1),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttachedTool {
    pub name: String,
    pub hooks: Hooks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hooks {
    /// It does not export `rocprofiler_configure_attach`.
    Absent,
    /// It exports that function, and nothing was seen to call it.
    NotAskedFor,
    Watched(HookCalls),
}

/// The tools that entered the target.
///
/// An attacher may choose other processes of the test too, so any counts in which a hook ran.
pub(super) fn tools_of(
    outcome: &Outcome,
    images: &[Image],
    binaries: &Binaries,
) -> Vec<AttachedTool> {
    let is_target = |image: &Image| Some(image.pid) == outcome.target;
    let mut tools = Vec::new();
    for image in images {
        tools.extend(watched_tools(&image.hook_calls, is_target(image)));
    }
    if !tools.is_empty() {
        return tools;
    }

    let mut modules: IndexSet<PathBuf> = outcome.code_of_target.iter().map(PathBuf::from).collect();
    // What a wrapper had loaded went with its `exec`.
    if let Some(target) = images.iter().rfind(|image| is_target(image)) {
        for module in &target.modules {
            modules.extend(Path::new(module).canonicalize());
        }
    }
    for module in modules {
        if binaries.get(&module).is_some_and(|binary| binary.is_tool) {
            let hooks = match exports_configure_attach(&module) {
                Some(false) => Hooks::Absent,
                Some(true) | None => Hooks::NotAskedFor,
            };
            let name = text::base_name(&module.to_string_lossy()).into();
            tools.push(AttachedTool { name, hooks });
        }
    }
    tools
}

fn watched_tools(
    calls_by_path: &IndexMap<String, HookCalls>,
    in_target: bool,
) -> Vec<AttachedTool> {
    let mut tools = Vec::new();
    for (path, &calls) in calls_by_path {
        if in_target || calls.attaches > 0 || calls.detaches_begun > 0 {
            tools.push(AttachedTool {
                name: text::base_name(path).into(),
                hooks: Hooks::Watched(calls),
            });
        }
    }
    tools
}

/// Returns `None` if the file cannot be read.
fn exports_configure_attach(path: &Path) -> Option<bool> {
    let cache = ReadCache::new(File::open(path).ok()?);
    let file = object::File::parse(&cache).ok()?;
    let mut symbols = file.dynamic_symbols();
    Some(
        symbols.any(|symbol| symbol.is_definition() && symbol.name_bytes() == Ok(CONFIGURE_ATTACH)),
    )
}
