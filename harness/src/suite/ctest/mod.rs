//! CTest build trees as a source of tests.
//!
//! `tree` asks ctest and the file system, and `convert` makes our tests of the answers.

mod convert;
mod environment;
mod late_programs;
mod listing;
mod order;
mod regex;
mod tree;

use std::io;
use std::path::{Path, PathBuf};

pub use late_programs::LatePrograms;
pub use order::{Cycle, find_cycle};

use super::{DisabledTests, NamePattern, Suite, Test};
use crate::error::Error;
use crate::text;

/// A tree's tests, in ctest's order.
#[derive(Default)]
pub struct Import {
    pub tests: Vec<Test>,
    /// What the tree asks for and harness does not do.
    pub notices: Vec<String>,
}

/// Which tests are disabled, where that is to differ from what the tree says.
pub struct Disabling {
    pub marked: DisabledTests,
    /// The `match` and `disabled` of each override that has both. Later ones win.
    pub overrides: Vec<(NamePattern, bool)>,
}

impl Disabling {
    /// This comes before the conversion, which reads no other property of a disabled test, and
    /// lets a fixture's users run without a disabled setup.
    fn apply(&self, entries: &mut [listing::Entry]) {
        let names = order::unique_names(entries);
        for (entry, name) in entries.iter_mut().zip(names) {
            if self.marked == DisabledTests::Run {
                entry.properties.disabled = false;
            }
            for (pattern, is_disabled) in &self.overrides {
                if pattern.matches(&name) {
                    entry.properties.disabled = *is_disabled;
                }
            }
        }
    }
}

/// Why a tree gives no tests.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error(transparent)]
    File(#[from] Error),
    #[error(
        "{} has no CTestTestfile.cmake: name the build folder of a project that calls \
         enable_testing()",
        .0.display()
    )]
    NoTree(PathBuf),
    #[error("cannot run ctest, which must be on PATH: {0}")]
    NoCTest(io::Error),
    #[error(
        "ctest cannot list the tests in {}: {}",
        folder.display(),
        text::one_line(&source.to_string(), 600)
    )]
    Listing {
        folder: PathBuf,
        source: tree::ListingError,
    },
    #[error("ctest finds no tests in {}", .0.display())]
    NoTests(PathBuf),
    #[error(transparent)]
    Cycle(#[from] Cycle),
}

/// Reads the tests of a tree. `defaults` is applied to each test before its properties are.
pub fn import(
    build_dir: &Path,
    config: Option<&str>,
    disabling: &Disabling,
    defaults: &mut dyn FnMut(&mut Test),
) -> Result<Import, ImportError> {
    let mut tree = tree::Tree::read(build_dir, config)?;
    disabling.apply(&mut tree.entries);
    let surroundings = convert::Surroundings {
        defaults,
        inherited: &|name| std::env::var_os(name),
        kind_of: &|program| tree::kind_of(program, &tree.folder),
    };
    Ok(convert::convert(&tree, surroundings)?)
}

/// Reads a tree as a suite of its own.
pub fn load(build_dir: &Path, config: Option<&str>, marked: DisabledTests) -> Result<Suite, Error> {
    let disabling = Disabling {
        marked,
        overrides: Vec::new(),
    };
    let import = import(build_dir, config, &disabling, &mut |_| {}).map_err(Error::unusable)?;
    // The suite is not named after the folder, which differs between the machines of one run.
    Ok(Suite {
        prefers_one_job: true,
        notices: import.notices,
        ..Suite::of_tests("ctest", tree::locate(build_dir)?, import.tests)
    })
}
