//! Reads a build tree: its tests from ctest, and the settings that the listing leaves out.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use nix::unistd::{AccessFlags, access};

use super::ImportError;
use super::environment::AfterUnset;
use super::listing::{self, Entry};
use crate::error::{FileContext, Result};
use crate::suite::ProgramKind;
use crate::sys::files::{self, Limit};
use crate::sys::helper;
use crate::text;
use crate::toolchain::programs;

// ctest has two names for each of its files.
const TEST_FILES: [&str; 2] = ["CTestTestfile.cmake", "DartTestfile.txt"];
const CONFIGURATION_FILES: [&str; 2] = ["CTestConfiguration.ini", "DartConfiguration.tcl"];
const CUSTOM_FILES: [&str; 2] = ["CTestCustom.cmake", "CTestCustom.ctest"];

/// The settings in a custom file that change what ctest does.
const CUSTOM_SETTINGS: &[&str] = &[
    "CTEST_CUSTOM_PRE_TEST",
    "CTEST_CUSTOM_POST_TEST",
    "CTEST_CUSTOM_PRE_MEMCHECK",
    "CTEST_CUSTOM_POST_MEMCHECK",
    "CTEST_CUSTOM_MEMCHECK_IGNORE",
];
/// The settings in a configuration file that change what `ctest -T memcheck` does.
const MEMCHECK_SETTINGS: &[&str] = &["MemoryCheckSuppressionFile", "MemoryCheckSanitizerOptions"];
const SHELLS: &[&str] = &[
    "sh", "bash", "dash", "ash", "ksh", "zsh", "csh", "tcsh", "fish",
];

/// All that harness needs to know of a build tree.
pub struct Tree {
    /// The canonical path of the build folder.
    pub folder: PathBuf,
    pub config: Option<String>,
    pub entries: Vec<Entry>,
    /// The limit in seconds for a test that has no TIMEOUT.
    pub default_timeout: Option<f64>,
    pub after_unset: AfterUnset,
    /// Settings of the whole tree that change what ctest does, and that we do not follow.
    pub ignored_settings: Vec<&'static str>,
}

/// The canonical path of a build folder.
pub fn locate(build_dir: &Path) -> Result<PathBuf> {
    build_dir.canonicalize().cannot("find", build_dir)
}

impl Tree {
    pub fn read(build_dir: &Path, config: Option<&str>) -> Result<Self, ImportError> {
        let folder = locate(build_dir)?;
        // Asked about any other folder, ctest lists nothing and leaves a `Testing` folder in it.
        if !TEST_FILES.iter().any(|name| folder.join(name).is_file()) {
            return Err(ImportError::NoTree(build_dir.into()));
        }
        let entries = list(&folder, config)?;
        if entries.is_empty() {
            return Err(ImportError::NoTests(build_dir.into()));
        }
        let configuration = read_either(&folder, CONFIGURATION_FILES)?;
        let custom = read_either(&folder, CUSTOM_FILES)?;
        let timeout = setting(&configuration, "TimeOut");
        Ok(Self {
            folder,
            config: config.map(Into::into),
            after_unset: after_unset(&entries)?,
            entries,
            default_timeout: timeout.and_then(|seconds| seconds.parse().ok()),
            ignored_settings: ignored_settings(&configuration, &custom),
        })
    }
}

/// Looks at the program that a test's command starts, in the tree at `build_folder`.
pub fn kind_of(program: &Path, build_folder: &Path) -> ProgramKind {
    let real = match program.canonicalize() {
        Ok(real) if real.is_file() => real,
        _ => return ProgramKind::Native,
    };
    let path = real.to_string_lossy();
    if first_bytes(&real).starts_with(b"#!") {
        ProgramKind::Script
    } else if real.starts_with(build_folder) {
        // The program is the project's own, even if it is called `test` or `node`.
        ProgramKind::Native
    } else if programs::is_interpreter(&path) || SHELLS.contains(&text::base_name(&path)) {
        ProgramKind::Script
    } else if programs::is_launcher(&path) || programs::is_in_system_folder(&path) {
        ProgramKind::Utility
    } else {
        ProgramKind::Native
    }
}

/// They are empty if the file cannot be read, which the start of its test then explains.
fn first_bytes(program: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    if program.is_file()
        && let Ok(file) = File::open(program)
    {
        _ = file.take(64).read_to_end(&mut start);
    }
    start
}

/// ctest starts a program with `execvp`, which hands such a script to the shell.
fn is_script_without_shebang(program: &Path) -> bool {
    let start = first_bytes(program);
    let is_text = !start.is_empty() && !start.contains(&0);
    is_text && !start.starts_with(b"#!") && access(program, AccessFlags::X_OK).is_ok()
}

/// The version is asked for only if some test depends on it.
fn after_unset(entries: &[Entry]) -> Result<AfterUnset, ImportError> {
    let mut modifications = entries
        .iter()
        .flat_map(|entry| &entry.properties.environment_modification);
    if !modifications.any(|modification| modification.contains("=unset:")) {
        return Ok(AfterUnset::Nothing);
    }
    let command = duct::cmd!("ctest", "--version").stdin_null();
    let banner = helper::read(&command).map_err(ImportError::NoCTest)?;
    Ok(AfterUnset::in_version(&banner))
}

/// The text of the first of these files that can be opened. A tree need not have either.
fn read_either(folder: &Path, names: [&str; 2]) -> Result<String> {
    for name in names {
        let path = folder.join(name);
        if path.is_file() && File::open(&path).is_ok() {
            return files::read_text(&path, Limit::CTEST);
        }
    }
    Ok(String::new())
}

/// The value on the line `NAME: VALUE` of a configuration file.
fn setting<'a>(configuration: &'a str, name: &str) -> Option<&'a str> {
    let mut lines = configuration.lines();
    let value = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    Some(value.trim())
}

fn ignored_settings(configuration: &str, custom: &str) -> Vec<&'static str> {
    let mut ignored = Vec::new();
    for &name in CUSTOM_SETTINGS {
        if custom.contains(name) {
            ignored.push(name);
        }
    }
    for &name in MEMCHECK_SETTINGS {
        if setting(configuration, name).is_some_and(|value| !value.is_empty()) {
            ignored.push(name);
        }
    }
    ignored
}

/// Why ctest, once started, gave no list of tests.
#[derive(Debug, thiserror::Error)]
pub enum ListingError {
    #[error("its listing cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("it did not end")]
    StillRunning,
    #[error("{said} ({status})")]
    Failed { said: String, status: ExitStatus },
    #[error("{0}; harness needs the JSON of ctest 3.14 or later")]
    NotJson(serde_json::Error),
}

/// Asks ctest for the tests in `folder`.
pub fn list(folder: &Path, config: Option<&str>) -> Result<Vec<Entry>, ImportError> {
    let mut arguments = vec!["--show-only=json-v1"];
    if let Some(config) = config {
        arguments.extend(["-C", config]);
    }
    let command = duct::cmd("ctest", arguments)
        .dir(folder)
        .stdin_null()
        .stderr_capture()
        .unchecked();
    let ctest = helper::reader(&command).map_err(ImportError::NoCTest)?;
    let mut entries = read_listing(&ctest).map_err(|source| ImportError::Listing {
        folder: folder.into(),
        source,
    })?;
    for Entry { command, .. } in &mut entries {
        if let Some(program) = command.first()
            && is_script_without_shebang(&folder.join(program))
        {
            command.insert(0, "/bin/sh".into());
        }
    }
    Ok(entries)
}

fn read_listing(ctest: &duct::ReaderHandle) -> Result<Vec<Entry>, ListingError> {
    let mut listed = Vec::new();
    if let Err(error) = Limit::CTEST.guard(ctest).read_to_end(&mut listed) {
        _ = ctest.kill();
        return Err(ListingError::Unreadable(error));
    }
    // The reader has waited for ctest by the time that it reports the end.
    let Ok(Some(output)) = ctest.try_wait() else {
        return Err(ListingError::StillRunning);
    };
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(ListingError::Failed {
            said: Vec::from_iter(stderr.split_whitespace()).join(" "),
            status: output.status,
        });
    }
    listing::parse(&String::from_utf8_lossy(&listed)).map_err(ListingError::NotJson)
}
