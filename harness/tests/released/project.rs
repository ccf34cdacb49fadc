//! A scratch copy of the project in which the released harness ran.

use serde_json::Value;

use crate::support::{Outcome, Sandbox, repository};

const FIXTURES: &str = "harness/tests/released/v1";

/// The text of a file among the fixtures.
pub fn stored(name: &str) -> String {
    std::fs::read_to_string(repository(&format!("{FIXTURES}/{name}"))).unwrap()
}

pub fn stored_json(name: &str) -> Value {
    serde_json::from_str(&stored(name)).unwrap()
}

/// The `report.json` of one of the released runs.
pub fn stored_report(run: &str) -> Value {
    stored_json(&format!("project/runs/{run}/report.json"))
}

/// A sandbox that holds the fixtures' `project` folder.
pub struct Project {
    pub sandbox: Sandbox,
}

impl Project {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        let original = repository(&format!("{FIXTURES}/project/."));
        duct::cmd!("cp", "-R", original, sandbox.path("."))
            .run()
            .unwrap();
        Self { sandbox }
    }

    /// Runs today's harness in the environment that the released one had.
    pub fn harness(&self, line: &str) -> Outcome {
        let mocks = self.sandbox.path("bin");
        let path = format!("{}:{}", mocks.display(), std::env::var("PATH").unwrap());
        let env = [
            ("PATH", path.as_str()),
            ("CC", "gcc"),
            ("ROCM_PATH", "."),
            ("HARNESS_KFD_TOPOLOGY", "kfd"),
        ];
        self.sandbox.harness_with(line, &env)
    }

    /// Runs `night.yaml` with the flags that all of its released runs had, and `flags`.
    pub fn run_night(&self, flags: &str) -> Outcome {
        self.harness(&format!(
            "run {flags} --rocm-version 7.1 --count-ubsan-rules --samples production.prof \
             night.yaml"
        ))
    }

    pub fn edit(&self, name: &str, change: impl Fn(&str) -> String) {
        self.sandbox.write(name, change(&self.sandbox.read(name)));
    }
}
