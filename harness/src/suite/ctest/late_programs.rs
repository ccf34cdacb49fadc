//! Finds the programs that do not exist when a run starts, because an earlier test builds them.
//!
//! ctest lists no command for such a test, so it has to be asked again.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use super::{ImportError, order, tree};
use crate::suite::{CommandLine, ProgramKind, Template, Test};

/// How often ctest is asked for the sake of tests that wait for no other. In a large tree that is
/// only half built, a listing for each of them would take longer than the run.
const MAX_LISTINGS_ON_CHANCE: usize = 20;

/// The commands of one tree, which all its tests share.
#[derive(Debug)]
pub struct LatePrograms {
    folder: PathBuf,
    config: Option<String>,
    /// True if a test has run since the latest listing began.
    is_stale: AtomicBool,
    latest: Mutex<Listing>,
}

#[derive(Debug, Default)]
struct Listing {
    /// The command of each test whose program ctest found, by the test's unique name.
    commands: HashMap<String, Vec<String>>,
    count_on_chance: usize,
}

impl LatePrograms {
    pub(super) fn of(tree: &tree::Tree) -> Self {
        Self {
            folder: tree.folder.clone(),
            config: tree.config.clone(),
            is_stale: AtomicBool::new(false),
            latest: Mutex::default(),
        }
    }

    /// Any test may have built another's program.
    pub fn note_that_a_test_ran(&self) {
        self.is_stale.store(true, Ordering::SeqCst);
    }

    /// Returns the test with its command, if its program exists by now.
    pub fn complete(&self, unbuilt: &Test) -> Result<Option<Test>, ImportError> {
        let Some(command) = self.command_of(unbuilt)? else {
            return Ok(None);
        };
        let mut test = unbuilt.clone();
        test.not_run = None;
        test.command = CommandLine::Words(command.iter().map(Template::literal).collect());
        if let Some(terms) = &mut test.ctest
            && terms.program == ProgramKind::Unbuilt
        {
            terms.program = tree::kind_of(&self.folder.join(&command[0]), &self.folder);
        }
        Ok(Some(test))
    }

    fn command_of(&self, test: &Test) -> Result<Option<Vec<String>>, ImportError> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let is_on_chance = test.depends_on.is_empty() && test.after.is_empty();
        let may_list = !is_on_chance || latest.count_on_chance < MAX_LISTINGS_ON_CHANCE;
        if may_list
            && !latest.commands.contains_key(&test.name)
            && self.is_stale.swap(false, Ordering::SeqCst)
        {
            latest.count_on_chance += usize::from(is_on_chance);
            let entries = tree::list(&self.folder, self.config.as_deref())?;
            latest.commands.clear();
            for (name, entry) in order::unique_names(&entries).into_iter().zip(entries) {
                if !entry.command.is_empty() {
                    latest.commands.insert(name, entry.command);
                }
            }
        }
        Ok(latest.commands.get(&test.name).cloned())
    }
}
