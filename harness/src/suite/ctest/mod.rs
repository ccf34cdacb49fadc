//! CTest build trees as a source of tests. `tree` asks the system; the rest is pure.

mod convert;
mod environment;
mod listing;
mod order;
mod regex;
mod tree;

use std::path::Path;

pub use order::find_cycle;

use super::{Suite, Test};
use crate::error::{Error, Result};

/// A tree's tests, in ctest's order.
pub struct Import {
    pub tests: Vec<Test>,
    pub notices: Vec<String>,
}

/// `defaults` is applied to each test before its properties are.
pub fn import(
    build_dir: &Path,
    config: Option<&str>,
    defaults: &dyn Fn(&mut Test),
) -> Result<Import> {
    let tree = tree::Tree::read(build_dir, config)?;
    let surroundings = convert::Surroundings {
        defaults,
        inherited: &|name| std::env::var_os(name),
        kind_of: &|program| tree.kind_of(program),
    };
    convert::convert(&tree, &surroundings).map_err(Error::Usage)
}

pub fn load(build_dir: &Path, config: Option<&str>) -> Result<Suite> {
    let Import { tests, notices } = import(build_dir, config, &|_| {})?;
    // Not named after the folder, which differs between the machines of one run.
    Ok(Suite {
        prefers_one_job: true,
        notices,
        ..Suite::of_tests("ctest", tree::locate(build_dir)?, tests)
    })
}
