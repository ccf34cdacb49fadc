//! Reads a build tree: its tests from ctest, and the settings that the listing leaves out.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::listing::{self, Entry};
use crate::error::{Error, FileContext, Result};
use crate::suite::ProgramKind;
use crate::sys::files::{self, Limit};
use crate::sys::helper;
use crate::text;
use crate::toolchain::programs;

const SHELLS: &[&str] = &[
    "sh", "bash", "dash", "ash", "ksh", "zsh", "csh", "tcsh", "fish",
];
const CUSTOM_SETTINGS: &[&str] = &[
    "CTEST_CUSTOM_PRE_TEST",
    "CTEST_CUSTOM_POST_TEST",
    "CTEST_CUSTOM_PRE_MEMCHECK",
    "CTEST_CUSTOM_POST_MEMCHECK",
    "CTEST_CUSTOM_MEMCHECK_IGNORE",
];

pub struct Tree {
    /// Canonical.
    pub folder: PathBuf,
    pub config: Option<String>,
    pub entries: Vec<Entry>,
    /// In seconds, for tests with no TIMEOUT.
    pub default_timeout: Option<f64>,
    /// Settings of the whole tree that change what ctest does, and that we do not follow.
    pub ignored_settings: Vec<&'static str>,
}

pub fn locate(build_dir: &Path) -> Result<PathBuf> {
    build_dir.canonicalize().cannot("find", build_dir)
}

impl Tree {
    pub fn read(build_dir: &Path, config: Option<&str>) -> Result<Self> {
        let folder = locate(build_dir)?;
        let first_of = |names: [&str; 2]| -> Result<String> {
            let path = names
                .iter()
                .map(|name| folder.join(name))
                .find(|path| path.is_file() && File::open(path).is_ok());
            path.map_or(Ok(String::new()), |path| {
                files::read_text(&path, Limit::CTEST)
            })
        };
        // Asked about any other folder, ctest lists nothing and leaves a `Testing` folder in it.
        if !["CTestTestfile.cmake", "DartTestfile.txt"]
            .iter()
            .any(|name| folder.join(name).is_file())
        {
            return Err(Error::Usage(format!(
                "{} has no CTestTestfile.cmake: name the build folder of a project that calls enable_testing()",
                build_dir.display()
            )));
        }
        let entries = list(&folder, config)?;
        if entries.is_empty() {
            return Err(Error::Usage(format!(
                "ctest finds no tests in {}",
                build_dir.display()
            )));
        }
        let settings = first_of(["CTestConfiguration.ini", "DartConfiguration.tcl"])?;
        let setting = |name: &str| {
            settings
                .lines()
                .find_map(|line| line.strip_prefix(name))
                .map(str::trim)
        };
        let custom = first_of(["CTestCustom.cmake", "CTestCustom.ctest"])?;
        let memcheck = [
            "MemoryCheckSuppressionFile:",
            "MemoryCheckSanitizerOptions:",
        ]
        .into_iter()
        .filter(|name| setting(name).is_some_and(|value| !value.is_empty()))
        .map(|name| name.trim_end_matches(':'));
        let ignored_settings = CUSTOM_SETTINGS
            .iter()
            .copied()
            .filter(|name| custom.contains(name))
            .chain(memcheck)
            .collect();
        let default_timeout = setting("TimeOut:").and_then(|seconds| seconds.parse().ok());
        Ok(Self {
            folder,
            config: config.map(Into::into),
            entries,
            default_timeout,
            ignored_settings,
        })
    }

    pub fn kind_of(&self, program: &Path) -> ProgramKind {
        let Ok(real) = program.canonicalize() else {
            return ProgramKind::Native;
        };
        if !real.is_file() {
            return ProgramKind::Native;
        }
        let (path, mut start) = (real.to_string_lossy(), [0; 2]);
        if File::open(&real)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
            && start == *b"#!"
        {
            ProgramKind::Script
        } else if real.starts_with(&self.folder) {
            // The project's own, even if it is called `test` or `node`.
            ProgramKind::Native
        } else if programs::is_interpreter(&path) || SHELLS.contains(&text::base_name(&path)) {
            ProgramKind::Script
        } else if programs::is_launcher(&path) || programs::is_in_system_folder(&path) {
            ProgramKind::Utility
        } else {
            ProgramKind::Native
        }
    }
}

fn list(folder: &Path, config: Option<&str>) -> Result<Vec<Entry>> {
    let arguments = ["--show-only=json-v1"]
        .into_iter()
        .chain(config.into_iter().flat_map(|config| ["-C", config]));
    let command = duct::cmd("ctest", arguments)
        .dir(folder)
        .stdin_null()
        .stderr_capture()
        .unchecked();
    let ctest = helper::reader(&command).map_err(|error| {
        Error::Usage(format!("cannot run ctest, which must be on PATH: {error}"))
    })?;
    let failure = |cause: &str| {
        Error::Usage(format!(
            "ctest cannot list the tests in {}: {}",
            folder.display(),
            text::one_line(cause, 600)
        ))
    };
    let mut listed = Vec::new();
    if let Err(error) = Limit::CTEST.guard(&ctest).read_to_end(&mut listed) {
        _ = ctest.kill();
        return Err(failure(&format!("its listing cannot be read: {error}")));
    }
    // The reader has waited for ctest by the time it reports the end.
    let output = ctest
        .try_wait()
        .ok()
        .flatten()
        .ok_or_else(|| failure("it did not end"))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        return Err(failure(&format!("{said} ({})", output.status)));
    }
    listing::parse(&String::from_utf8_lossy(&listed)).map_err(|error| {
        failure(&format!(
            "{error}; harness needs the JSON of ctest 3.14 or later"
        ))
    })
}
