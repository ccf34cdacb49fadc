//! Which of a translation unit's code objects a GPU loads while XNACK is on.

use super::Unreadable;

const SPIRV: &str = "amdgcnspirv";

/// The targets whose code runs on a whole family, each with how its members' names begin.
const GENERIC_TARGETS: &[(&str, &[&str])] = &[
    (
        "gfx9-generic",
        &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"],
    ),
    ("gfx9-4-generic", &["gfx94", "gfx95"]),
    ("gfx10-1-generic", &["gfx101"]),
    ("gfx10-3-generic", &["gfx103"]),
    ("gfx11-generic", &["gfx11"]),
    ("gfx12-generic", &["gfx120"]),
    ("gfx12-5-generic", &["gfx125"]),
];

/// Lists the processors whose code runs on `gpu`, in the order in which HIP prefers them.
pub fn processors(gpu: &str) -> Vec<&str> {
    let mut processors = vec![gpu];
    for (generic, members) in GENERIC_TARGETS {
        if members.iter().any(|start| gpu.starts_with(start)) {
            processors.push(generic);
        }
    }
    processors
}

/// Keeps those of one unit's `entries` that `gpu` may load. Each comes with an id such as
/// `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+`, or with just the end of that.
///
/// Whether the GPU has SRAM ECC is not known, so the objects for both settings are kept.
pub fn loadable<T>(mut entries: Vec<(String, T)>, gpu: &str) -> Result<Vec<T>, Unreadable> {
    for processor in processors(gpu) {
        if entries.iter().any(|(id, _)| fits(id, processor)) {
            entries.retain(|(id, _)| fits(id, processor));
            return Ok(entries.into_iter().map(|(_, entry)| entry).collect());
        }
    }
    if entries.iter().any(|(id, _)| fits(id, SPIRV)) {
        return Err(Unreadable::CompiledLate);
    }
    Ok(Vec::new())
}

fn fits(id: &str, processor: &str) -> bool {
    let mut parts = id.split(':');
    // A bundler that does not know the processor takes it for a part of the triple, and adds `-`.
    let name = parts.next().unwrap_or_default().trim_end_matches('-');
    let before = name.strip_suffix(processor);
    before.is_some_and(|triple| triple.is_empty() || triple.ends_with('-'))
        && !parts.any(|feature| feature.starts_with("xnack-"))
}
