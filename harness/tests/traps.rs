//! Every trap in traps.toml, on every toolchain.

use indexmap::IndexMap;
use rstest::rstest;
use serde::Deserialize;

use crate::support::{Cc, Sandbox, compile, has};

#[derive(Deserialize)]
struct Table {
    toolchains: IndexMap<String, Toolchain>,
    programs: IndexMap<String, String>,
    /// By the status that they must get.
    traps: IndexMap<String, IndexMap<String, Trap>>,
}

#[derive(Deserialize)]
struct Toolchain {
    cc: String,
    ask: String,
    flags: String,
    beside_ubsan: Option<String>,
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

#[rstest]
fn each_trap_gets_its_verdict(
    #[values(
        "gcc-lsan",
        "gcc-asan",
        "gcc-asan-static",
        "clang-lsan",
        "clang-asan-static",
        "clang-asan-shared"
    )]
    toolchain: &str,
) {
    let table: Table = toml::from_str(include_str!("traps.toml")).unwrap();
    let toolchain = &table.toolchains[toolchain];
    let Some(cc) = Cc::named(&toolchain.cc) else {
        return;
    };
    let sandbox = Sandbox::new();
    let beside_ubsan = toolchain.beside_ubsan.as_ref().unwrap_or(&toolchain.flags);
    let recipe = |name: &str| {
        table.programs[name]
            .replace("SANITIZE", &toolchain.flags)
            .replace("BESIDE_UBSAN", beside_ubsan)
    };
    let plugin = compile(&cc, &recipe("libplugin.so"), "libplugin.so");
    for name in table.programs.keys() {
        sandbox.add_program(
            name,
            &cc,
            &recipe(name).replace(
                "-L.",
                &format!("'-L{}'", plugin.parent().unwrap().display()),
            ),
        );
    }
    let asan_runtime = cc.runtime("asan").unwrap();

    let mut wrong = Vec::new();
    for (status, name, trap) in table
        .traps
        .iter()
        .flat_map(|(status, traps)| traps.iter().map(move |(name, trap)| (status, name, trap)))
    {
        if trap
            .under
            .as_ref()
            .is_some_and(|under| *under != toolchain.ask)
            || trap.needs.as_ref().is_some_and(|program| !has(program))
        {
            continue;
        }
        sandbox
            .write("rules.supp", &trap.rules)
            .write("own-file", "");
        let (ask, run) = (
            trap.ask.as_ref().unwrap_or(&toolchain.ask),
            trap.run.replace("ASAN_RUNTIME", &asan_runtime),
        );
        let options = ["ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS"]
            .map(|variable| (variable, trap.options.as_str()));
        let outcome = sandbox.harness_with(
            &format!(
                "exec --sanitizer {ask} --cc {} --timeout 60 --suppressions rules.supp -- {run}",
                cc.0
            ),
            &options,
        );

        let test = &outcome.report["tests"][0];
        let code = [("passed", 0), ("failed", 1), ("unchecked", 3)]
            .iter()
            .find(|(known, _)| known == status)
            .unwrap()
            .1;
        let is_right = test["status"] == **status
            && outcome.code == code
            && test["reason"].as_str().unwrap().contains(&trap.says);
        let shows_canary = outcome.report.to_string().contains("hrn_q7_cnry");
        if !is_right
            || shows_canary
            || (status == "passed" && test["checked"] != true)
            || !sandbox.read("own-file").is_empty()
        {
            wrong.push(format!(
                "=== {name}: expected {status} with `{}`, got {}\n{outcome}",
                trap.says, test["reason"]
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
