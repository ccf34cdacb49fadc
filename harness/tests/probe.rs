//! The probe as C code: the unit tests of its lowest layer, and the order of its layers.
//!
//! docs/probe.md describes the layers. All of this needs only gcc.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::{Object, ObjectSymbol, SymbolScope};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use regex::Regex;

use crate::support::{Sandbox, repository};

/// A file may use only its own layer and the ones before it.
const LAYERS: [&str; 3] = ["base", "leak", "hooks"];
const PROTOCOL_HEADER: &str = include_str!(concat!(env!("OUT_DIR"), "/protocol.h"));

/// A C file together with its header, named like `base/text`.
type Unit = String;

/// One unit's use of another.
#[derive(Debug)]
struct Dependency {
    user: Unit,
    used: Unit,
    /// The header or the symbol that it uses.
    through: String,
}

/// The global symbols of one compiled unit.
#[derive(Default)]
struct Symbols {
    /// What it defines for the rest of the probe. What it exports is left out, since a lower layer
    /// that calls a libc function is not calling the hook that interposes it.
    hidden: Vec<String>,
    undefined: Vec<String>,
}

fn probe_folder() -> PathBuf {
    PathBuf::from(repository("harness/probe"))
}

/// The files with `extension` in the probe's `folders`, as paths like `base/text.c`.
fn files_in(folders: &[&str], extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for folder in folders {
        for entry in fs::read_dir(probe_folder().join(folder)).unwrap() {
            let file = Path::new(folder).join(entry.unwrap().file_name());
            if file.extension().is_some_and(|found| found == extension) {
                files.push(file);
            }
        }
    }
    files.sort();
    files
}

fn sources_and_headers() -> Vec<PathBuf> {
    [files_in(&LAYERS, "c"), files_in(&LAYERS, "h")].concat()
}

fn read_source(file: &Path) -> String {
    fs::read_to_string(probe_folder().join(file)).unwrap()
}

fn unit_of(file: &Path) -> Unit {
    file.with_extension("").to_str().unwrap().to_owned()
}

fn layer_of(unit: &str) -> usize {
    let folder = unit.split('/').next().unwrap();
    LAYERS
        .iter()
        .position(|layer| *layer == folder)
        .unwrap_or_else(|| panic!("`{unit}` is in no layer"))
}

/// gcc with the flags of the real build, and with every warning an error.
fn gcc() -> Command {
    let mut command = Command::new("gcc");
    command
        .current_dir(probe_folder())
        .args(env!("PROBE_FLAGS").split(' '))
        .args(["-Werror", "-I", ".", "-I", env!("OUT_DIR")]);
    command
}

fn expect_success(command: &mut Command) {
    let output = command.output().unwrap();
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed:\n{messages}");
}

fn compile_and_read_symbols(source: &Path, sandbox: &Sandbox) -> Symbols {
    let object_path = sandbox.path("unit.o");
    expect_success(gcc().arg("-c").arg(source).arg("-o").arg(&object_path));
    let bytes = fs::read(object_path).unwrap();
    let mut symbols = Symbols::default();
    for symbol in object::File::parse(&*bytes).unwrap().symbols() {
        let name = symbol.name().unwrap().to_owned();
        if symbol.is_undefined() {
            symbols.undefined.push(name);
        } else if symbol.scope() == SymbolScope::Linkage {
            symbols.hidden.push(name);
        }
    }
    symbols
}

fn dependencies_by_symbol() -> Vec<Dependency> {
    let sandbox = Sandbox::new();
    let mut definers = BTreeMap::new();
    let mut uses = Vec::new();
    for source in files_in(&LAYERS, "c") {
        let symbols = compile_and_read_symbols(&source, &sandbox);
        for name in symbols.hidden {
            definers.insert(name, unit_of(&source));
        }
        for name in symbols.undefined {
            uses.push((unit_of(&source), name));
        }
    }

    let mut dependencies = Vec::new();
    for (user, name) in uses {
        if let Some(definer) = definers.get(&name) {
            dependencies.push(Dependency {
                user,
                used: definer.clone(),
                through: name,
            });
        }
    }
    dependencies
}

fn dependencies_by_include() -> Vec<Dependency> {
    let includes = Regex::new(r#"(?m)^\s*#\s*include\s*"([^"]+)""#).unwrap();
    let headers = files_in(&LAYERS, "h");
    let mut dependencies = Vec::new();
    for file in sources_and_headers() {
        for found in includes.captures_iter(&read_source(&file)) {
            let header = &found[1];
            if header == "protocol.h" {
                continue;
            }
            assert!(
                headers.contains(&PathBuf::from(header)),
                "{} must name `{header}` as LAYER/FILE.h",
                file.display()
            );
            dependencies.push(Dependency {
                user: unit_of(&file),
                used: unit_of(Path::new(header)),
                through: header.to_owned(),
            });
        }
    }
    dependencies
}

/// The groups of units that use each other in a circle.
fn cycles(dependencies: &[Dependency]) -> Vec<BTreeSet<&str>> {
    let mut graph = DiGraph::<&str, ()>::new();
    let mut nodes = BTreeMap::new();
    for dependency in dependencies {
        let [user, used] = [&dependency.user, &dependency.used]
            .map(|unit| *nodes.entry(unit).or_insert_with(|| graph.add_node(unit)));
        graph.add_edge(user, used, ());
    }
    let mut cycles = Vec::new();
    for group in kosaraju_scc(&graph) {
        if group.len() > 1 {
            cycles.push(group.iter().map(|&node| graph[node]).collect());
        }
    }
    cycles
}

fn has_dependency(dependencies: &[Dependency], user: &str, through: &str) -> bool {
    dependencies
        .iter()
        .any(|dependency| dependency.user == user && dependency.through == through)
}

#[test]
fn the_probe_compiles_without_warnings_and_depends_only_downward() {
    let mut dependencies = dependencies_by_symbol();
    dependencies.extend(dependencies_by_include());
    // An include, a variable, a function, and a function that is defined in assembly.
    for through in ["leak/wipe.h", "process", "record", "wipe_stack"] {
        assert!(has_dependency(&dependencies, "leak/check", through));
    }

    let upward: Vec<_> = dependencies
        .iter()
        .filter(|dependency| layer_of(&dependency.used) > layer_of(&dependency.user))
        .collect();
    assert!(upward.is_empty(), "these use a higher layer: {upward:#?}");
    let cycles = cycles(&dependencies);
    assert!(cycles.is_empty(), "these use each other: {cycles:#?}");
}

#[test]
fn a_cycle_of_any_length_is_found() {
    let edges = [("a", "b"), ("b", "c"), ("c", "a"), ("c", "d"), ("d", "d")];
    let dependencies = edges.map(|(user, used)| Dependency {
        user: user.into(),
        used: used.into(),
        through: String::new(),
    });
    assert_eq!(cycles(&dependencies), [BTreeSet::from(["a", "b", "c"])]);
}

/// The compiler keeps the probe from using a name that Rust lacks. This is the other direction.
#[test]
fn the_probe_uses_every_name_of_the_protocol() {
    let definitions = Regex::new(r"(?m)^(?:#define |  )([A-Z_]+)").unwrap();
    let mut unused = BTreeSet::new();
    for found in definitions.captures_iter(PROTOCOL_HEADER) {
        unused.insert(found[1].to_owned());
    }
    assert!(unused.contains("EVENT_START") && unused.contains("EVENTS_FILE"));

    let constants = Regex::new("[A-Z_]+").unwrap();
    let shims_side = PathBuf::from("../shim/list.c");
    for file in sources_and_headers().into_iter().chain([shims_side]) {
        for found in constants.find_iter(&read_source(&file)) {
            unused.remove(found.as_str());
        }
    }
    assert!(unused.is_empty(), "the probe never uses {unused:?}");
}

#[test]
fn the_unit_tests_of_the_base_layer_pass() {
    let sandbox = Sandbox::new();
    let runner = sandbox.path("runner");
    expect_success(
        gcc()
            .args(files_in(&["base", "tests"], "c"))
            .arg("-o")
            .arg(&runner)
            .args(["-ldl", "-lpthread"]),
    );
    expect_success(Command::new(&runner).current_dir(sandbox.path("")));
}

/// This reads the libraries that harness embeds, which are the same in a release.
#[test]
#[cfg(target_arch = "x86_64")]
fn the_probe_and_the_shim_ask_only_for_what_glibc_2_28_has() {
    let versioned = Regex::new(r" UND (\w+)@GLIBC_2\.(\d+)").unwrap();
    for library in ["probe.so", "shim.so"] {
        let path = Path::new(env!("OUT_DIR")).join(library);
        let listing = duct::cmd!("readelf", "--wide", "--dynamic", "--dyn-syms", path);
        let listing = listing.env("LC_ALL", "C").read().unwrap();
        assert!(versioned.is_match(&listing), "{listing}");
        for line in listing.lines() {
            if let Some(found) = versioned.captures(line) {
                assert!(found[2].parse::<u32>().unwrap() <= 28, "{library}: {line}");
            } else {
                let is_needed = line.contains(" UND ") && line.contains(" GLOBAL ");
                assert!(!is_needed, "{library}: {line}");
            }
        }
        // Before 2.34, a program that names neither of these does not load them.
        for split_off in ["[libdl.so.2]", "[libpthread.so.0]"] {
            assert_eq!(listing.contains(split_off), library == "probe.so");
        }
    }
}
