//! What is known about each program that ran in a test.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};

use super::attach::HookCalls;
use crate::leaks::Excusal;
use crate::parse::RuleRow;
use crate::protocol::{Allocator, Checkpoint};
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::suppressions::RuleId;
use crate::text;

/// One program in one process: from `exec` or `fork` to the next `exec` or the end.
#[derive(Clone, Debug, Default)]
pub struct Image {
    /// No other process of the test has this: one whose pid was taken goes by an alias.
    pub pid: u32,
    pub lineage: Lineage,
    pub executable: String,
    pub runtime: Option<Runtime>,
    pub has_mixed_runtimes: bool,
    pub reached_main: bool,
    /// True if it ended in a way that the probe saw.
    pub ended: bool,
    /// True if its runtime ended it.
    pub died: bool,
    /// True if TSan let it finish, and then replaced its status.
    pub has_reported_races: bool,
    pub checks: LeakChecks,
    pub setup: Setup,
    /// Where it stopped to ask harness, and got no answer.
    pub unanswered_checkpoints: Vec<Checkpoint>,
    /// True if it switched to a stack of its own making.
    pub has_switched_stacks: bool,
    /// The paths of the libraries that it loaded.
    pub modules: IndexSet<String>,
    /// What it asked `dlopen` for, with or without success.
    pub requested: IndexSet<String>,
    /// Those of `requested` for which it gave `RTLD_DEEPBIND`.
    pub deep_bound: IndexSet<String>,
    /// The options variables that a wrapper had changed.
    pub changed_options: IndexSet<String>,
    /// Where its standard error led when it reached `main`.
    pub output: String,
    /// The places outside the test's folder to which its runtime's reports went.
    pub foreign_logs: IndexSet<String>,
    /// Those of `foreign_logs` that harness cannot read.
    pub lost_logs: Vec<String>,
    /// The modules in which the probe found nothing to write a profile with.
    pub unflushed: IndexSet<String>,
    /// The calls of each tool's attach hooks, by the tool's path.
    pub hook_calls: IndexMap<String, HookCalls>,

    // The rest comes from the files themselves, and not from the probe.
    /// True for a program that the test merely uses, such as a shell.
    pub is_utility: bool,
    pub has_static_runtime: bool,
    pub instrumented: Vec<InstrumentedModule>,
    pub libraries_without_runtime: Vec<LibraryWithoutRuntime>,
}

impl Image {
    pub fn name(&self) -> &str {
        text::base_name(&self.executable)
    }

    pub fn has_runtime(&self, sanitizer: Sanitizer) -> bool {
        self.runtime
            .as_ref()
            .is_some_and(|runtime| runtime.kind == sanitizer)
    }

    /// True if its runtime has a leak check.
    pub fn checks_leaks(&self) -> bool {
        self.runtime
            .as_ref()
            .is_some_and(|runtime| runtime.kind.checks_leaks())
    }

    /// True if it may have allocated on a fiber. Boost switches stacks without libc's help.
    pub fn has_fibers(&self) -> bool {
        let is_boost_context =
            |path: &String| text::base_name(path).starts_with("libboost_context");
        self.has_switched_stacks || self.modules.iter().any(is_boost_context)
    }

    pub fn is_instrumented_for(&self, sanitizer: Sanitizer) -> bool {
        self.instrumented
            .iter()
            .any(|module| module.sanitizers.contains(sanitizer))
    }
}

/// How an image came to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lineage {
    #[default]
    Started,
    /// It shares its parent's past, and owes no proof.
    Forked,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Runtime {
    pub kind: Sanitizer,
    pub path: String,
    /// True if the program was linked without it.
    pub preloaded: bool,
}

/// A loaded program or library that was compiled with a sanitizer's checks.
#[derive(Clone, Debug)]
pub struct InstrumentedModule {
    pub path: String,
    pub sanitizers: Sanitizers,
}

/// A library that needs a runtime from its process's start, in a process that had none such.
#[derive(Clone, Debug)]
pub struct LibraryWithoutRuntime {
    pub path: PathBuf,
    pub needs: Sanitizer,
}

/// What was in effect in an image beyond harness's own choices, and how its trials went.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// The whole list of each variable whose options are not just harness's.
    pub options: BTreeMap<Sanitizer, String>,
    /// The lines of ASan's and TSan's rules that are compiled in.
    pub built_in_rules: Vec<String>,
    pub misses_use_after_return: bool,
    pub own_allocator: Option<Allocator>,
    /// The sanitizers that did not report their canaries.
    pub unreported: Vec<Sanitizer>,
    /// The sanitizers and allocators whose trials had no result.
    pub untried: Vec<String>,
}

/// How the leak checks of an image went. A check may have several rounds.
#[derive(Clone, Debug, Default)]
pub struct LeakChecks {
    /// The name of each round's log.
    pub logs: Vec<String>,
    /// True if a check has begun, and has not returned.
    pub is_under_way: bool,
    /// True if the latest check ran all its rounds.
    pub returned: bool,
    /// True if the latest round really scanned. One that is switched off returns too.
    pub scanned: bool,
    pub has_canary: bool,
    pub canary: CanaryFate,
    /// The grounds on which harness excused leaks of its process.
    pub excusals: BTreeSet<Excusal>,
    /// True if even the last round reached the runtime's cap on stacks.
    pub capped: bool,
    /// True if it never got the allocator's locks.
    pub stuck: bool,
    /// True if `malloc` is not the runtime's.
    pub not_intercepted: bool,
    /// True if `__lsan_disable` was left on, in a thread that could plant no canary.
    pub untracked: bool,
    /// The latest table of the rules that the runtime applied itself.
    pub rule_rows: Vec<RuleRow>,
    /// What `__lsan_default_suppressions` returns.
    pub built_in_rules: String,
    /// The source file of `main`.
    pub main_source: String,
}

/// What became of the canary in a check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CanaryFate {
    #[default]
    Unseen,
    Seen,
    /// It was listed, and this rule matches its allocator.
    HiddenBy(RuleId),
}

/// A program that was started and that the probe never got into: static, set-uid, or unloadable.
#[derive(Clone, Debug, Default)]
pub struct Unentered {
    pub path: String,
    pub is_sanitized: bool,
    /// False for a program that the test merely uses.
    pub is_workload: bool,
}
