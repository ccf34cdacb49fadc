//! Holds the source against the layers that docs/architecture.md describes.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use walkdir::WalkDir;

use crate::support::repository;

/// A module may import only from the layers before its own, so no cycle can form.
const RUST_LAYERS: &[&[&str]] = &[
    &["text"],
    &["error", "id"],
    &["sys"],
    &["finding", "output", "sanitizer"],
    &["binary", "hang", "parse", "tool", "toolchain"],
    &[
        "coverage",
        "gpu",
        "names",
        "process",
        "protocol",
        "suite",
        "suppressions",
    ],
    &["leaks"],
    &["build", "evidence", "launch"],
    &["verdict"],
    &["record"],
    &["report"],
    &["doctor", "history", "run", "triage"],
    &["cli"],
];

fn layer_of(module: &str) -> Option<usize> {
    RUST_LAYERS.iter().position(|layer| layer.contains(&module))
}

/// The Rust files of the crate, each with its path below `src/`.
fn source_files() -> Vec<(PathBuf, String)> {
    let root = PathBuf::from(repository("harness/src"));
    let mut files = Vec::new();
    for entry in WalkDir::new(&root) {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let source = fs::read_to_string(&path).unwrap();
            files.push((path.strip_prefix(&root).unwrap().to_owned(), source));
        }
    }
    files
}

fn top_module(file: &Path) -> String {
    let first = Path::new(file.iter().next().unwrap());
    first.file_stem().unwrap().to_str().unwrap().to_owned()
}

/// The top-level modules that `source` names through `crate::`, in an import or inline.
fn modules_named_in(source: &str) -> BTreeSet<String> {
    let paths = Regex::new(r"\bcrate::(\w+|\{[^;]*\};)").unwrap();
    let inner_group = Regex::new(r"::\{[^{}]*\}").unwrap();
    let mut modules = BTreeSet::new();
    for found in paths.captures_iter(source) {
        let mut group = found[1].to_owned();
        while inner_group.is_match(&group) {
            group = inner_group.replace_all(&group, "").into_owned();
        }
        for path in group.trim_matches(['{', '}', ';']).split(',') {
            let module = path.split("::").next().unwrap().trim();
            if !module.is_empty() {
                modules.insert(module.to_owned());
            }
        }
    }
    modules
}

#[test]
fn imports_are_found_in_every_form() {
    let source =
        "use crate::a::B;\nuse crate::{c, d::{E, f::{G}},\n h::I};\nfn j() { crate::k::l() }";
    let found = Vec::from_iter(modules_named_in(source));
    assert_eq!(found, ["a", "c", "d", "h", "k"]);
}

#[test]
fn a_module_imports_only_from_lower_layers() {
    let mut offences = Vec::new();
    for (file, source) in source_files() {
        let module = top_module(&file);
        if module == "lib" || module == "main" {
            continue;
        }
        let layer = layer_of(&module).unwrap_or_else(|| panic!("`{module}` is in no layer"));
        for imported in modules_named_in(&source) {
            // `seeded` is the configuration that all property tests share.
            let is_allowed = imported == module
                || imported == "seeded"
                || layer_of(&imported).is_some_and(|other| other < layer);
            if !is_allowed {
                offences.push(format!("{} imports `{imported}`", file.display()));
            }
        }
    }
    assert_eq!(offences, [""; 0]);
}

#[test]
fn no_import_reaches_the_crate_root_through_super() {
    let imports = Regex::new(r"(?m)^(?:pub )?use ((?:super::)+)").unwrap();
    for (file, source) in source_files() {
        let depth = file.iter().count() - usize::from(file.ends_with("mod.rs"));
        for found in imports.captures_iter(&source) {
            let steps = found[1].matches("super").count();
            assert!(steps < depth, "{} hides an import", file.display());
        }
    }
}
