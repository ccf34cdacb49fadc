//! Every trap in traps.toml, on every toolchain. That file explains its keys.

use indexmap::IndexMap;
use rstest::rstest;
use serde::Deserialize;

use crate::support::{Cc, Outcome, Sandbox, compile, has, text};

/// The name of the function in which the probe plants its own leak.
const CANARY: &str = "hrn_q7_cnry";

#[derive(Deserialize)]
struct Table {
    toolchains: IndexMap<String, Toolchain>,
    /// The recipe of each program, by its name.
    programs: IndexMap<String, String>,
    /// The traps by the status that they must get, and then by name.
    traps: IndexMap<String, IndexMap<String, Trap>>,
}

#[derive(Deserialize)]
struct Toolchain {
    cc: String,
    ask: String,
    flags: String,
    beside_ubsan: Option<String>,
}

impl Toolchain {
    /// Puts this toolchain's flags into a recipe of the table.
    fn fill_in(&self, recipe: &str) -> String {
        let beside_ubsan = self.beside_ubsan.as_ref().unwrap_or(&self.flags);
        recipe
            .replace("SANITIZE", &self.flags)
            .replace("BESIDE_UBSAN", beside_ubsan)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Trap {
    run: String,
    says: String,
    rules: String,
    options: String,
    ask: Option<String>,
    under: Option<String>,
    needs: Option<String>,
}

impl Trap {
    fn can_run_on(&self, toolchain: &Toolchain) -> bool {
        let is_meant_for_it = self.under.as_ref().is_none_or(|ask| *ask == toolchain.ask);
        is_meant_for_it && self.needs.as_deref().is_none_or(has)
    }

    /// True if nothing but the compiler tells one toolchain's run of it from another's.
    fn depends_only_on_compiler(&self) -> bool {
        let marks_of_toolchain = ["./app", "libplugin.so", "call-hidden"];
        self.ask.is_some()
            && !marks_of_toolchain
                .iter()
                .any(|mark| self.run.contains(mark))
    }
}

/// A folder with all the programs of the table, built by one toolchain.
struct Bench<'a> {
    toolchain: &'a Toolchain,
    cc: Cc,
    asan_runtime: String,
    sandbox: Sandbox,
}

impl<'a> Bench<'a> {
    fn build(table: &Table, toolchain: &'a Toolchain, cc: Cc) -> Self {
        // Programs are not compiled in the sandbox, so `-L.` has to name the plugin's folder.
        let plugin_recipe = toolchain.fill_in(&table.programs["libplugin.so"]);
        let plugin = compile(&cc, &plugin_recipe, "libplugin.so");
        let plugin_folder = format!("'-L{}'", plugin.parent().unwrap().display());
        let sandbox = Sandbox::new();
        for (name, pattern) in &table.programs {
            let recipe = toolchain.fill_in(pattern).replace("-L.", &plugin_folder);
            sandbox.add_program(name, &cc, &recipe);
        }
        Self {
            toolchain,
            asan_runtime: cc.runtime("asan").unwrap(),
            cc,
            sandbox,
        }
    }

    fn run(&self, trap: &Trap) -> Outcome {
        let sanitizer = trap.ask.as_ref().unwrap_or(&self.toolchain.ask);
        let cc = &self.cc.0;
        let command = trap.run.replace("ASAN_RUNTIME", &self.asan_runtime);
        let line = format!(
            "exec --sanitizer {sanitizer} --cc {cc} --timeout 60 --suppressions rules.supp \
             -- {command}"
        );
        let env = ["ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS"]
            .map(|variable| (variable, trap.options.as_str()));
        self.sandbox
            .write("rules.supp", &trap.rules)
            .write("own-file", "")
            .harness_with(&line, &env)
    }

    /// Says what is wrong with the outcome of a trap that should get `status`, if anything is.
    fn what_is_wrong(&self, trap: &Trap, status: &str, run: &Outcome) -> Option<String> {
        let code = match status {
            "passed" => 0,
            "failed" => 1,
            "unchecked" => 3,
            _ => panic!("traps.toml has the unknown status `{status}`"),
        };
        let test = &run.report["tests"][0];
        let reason = &test["reason"];
        if test["status"] != status || run.code != code || !text(reason).contains(&trap.says) {
            return Some(format!(
                "expected {status} with `{}`, got {reason}",
                trap.says
            ));
        }
        if status == "passed" && test["checked"] != true {
            return Some("it passed without a check".into());
        }
        if run.report.to_string().contains(CANARY) {
            return Some("the report shows the canary".into());
        }
        // A program that closes all descriptors opens this file under their numbers.
        if !self.sandbox.read("own-file").is_empty() {
            return Some("a log was written into the program's own file".into());
        }
        None
    }
}

#[rstest]
#[case::gcc_lsan("gcc-lsan")]
#[case::gcc_asan("gcc-asan")]
#[case::gcc_asan_static("gcc-asan-static")]
#[case::clang_lsan("clang-lsan")]
#[case::clang_asan_static("clang-asan-static")]
#[case::clang_asan_shared("clang-asan-shared")]
fn each_trap_gets_its_verdict(#[case] toolchain_name: &str) {
    let table: Table = toml::from_str(include_str!("traps.toml")).unwrap();
    let toolchain = &table.toolchains[toolchain_name];
    let Some(cc) = Cc::named(&toolchain.cc) else {
        return;
    };
    let bench = Bench::build(&table, toolchain, cc);

    let is_first_of_its_compiler = table
        .toolchains
        .iter()
        .find(|(_, other)| other.cc == toolchain.cc)
        .is_some_and(|(name, _)| name == toolchain_name);

    let mut failures = Vec::new();
    for (status, traps) in &table.traps {
        for (name, trap) in traps {
            let is_repeat = trap.depends_only_on_compiler() && !is_first_of_its_compiler;
            if is_repeat || !trap.can_run_on(toolchain) {
                continue;
            }
            let run = bench.run(trap);
            if let Some(wrong) = bench.what_is_wrong(trap, status, &run) {
                failures.push(format!("=== {name}: {wrong}\n{run}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
