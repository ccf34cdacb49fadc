//! Turns ctest's entries into our tests.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};

use super::environment::{self, InvalidModification};
use super::listing::{Entry, Properties, ResourceGroup};
use super::tree::Tree;
use super::{Cycle, Import, LatePrograms, order, regex};
use crate::output::{InvalidPattern, OutputPattern};
use crate::suite::{
    CTestTerms, CommandLine, NotRun, ProgramKind, Template, Test, TimeoutAfterMatch, TimeoutSignal,
};
use crate::text;

/// What ctest takes for no limit.
const NO_TIMEOUT: Duration = Duration::from_secs(10_000_000);
/// ctest's own default for TIMEOUT_SIGNAL_GRACE_PERIOD.
const DEFAULT_SIGNAL_GRACE: Duration = Duration::from_secs(1);
/// These properties only change what a dashboard shows, or which of the ready tests goes first.
const HARMLESS: &[&str] = &[
    "ATTACHED_FILES",
    "ATTACHED_FILES_ON_FAIL",
    "COST",
    "DEF_SOURCE_LINE",
    "MEASUREMENT",
];

/// What the conversion needs from outside the tree, so that it touches no system itself.
pub struct Surroundings<'a> {
    /// Applies the suite's defaults to a test.
    pub defaults: &'a mut dyn FnMut(&mut Test),
    /// Looks up a variable in harness's own environment.
    pub inherited: &'a dyn Fn(&str) -> Option<OsString>,
    pub kind_of: &'a dyn Fn(&Path) -> ProgramKind,
}

/// Why one test cannot be started. The tree's other tests still run.
#[derive(Debug, thiserror::Error)]
enum PropertyError {
    #[error(transparent)]
    Environment(#[from] InvalidModification),
    #[error("its pattern `{written}` cannot be searched for: {source}")]
    Pattern {
        written: String,
        source: InvalidPattern,
    },
}

pub fn convert<'a>(tree: &'a Tree, surroundings: Surroundings<'a>) -> Result<Import, Cycle> {
    let mut converter = Converter {
        tree,
        surroundings,
        warnings: IndexMap::new(),
        patterns: HashMap::new(),
        late_programs: Arc::new(LatePrograms::of(tree)),
    };
    let mut tests = Vec::with_capacity(tree.entries.len());
    for (entry, name) in tree.entries.iter().zip(order::unique_names(&tree.entries)) {
        tests.push(converter.test(entry, name));
    }
    order::link(&tree.entries, &mut tests)?;
    let notices = converter.notices();
    Ok(Import { tests, notices })
}

struct Converter<'a> {
    tree: &'a Tree,
    surroundings: Surroundings<'a>,
    /// Each warning, with the tests that it is about.
    warnings: IndexMap<String, IndexSet<String>>,
    /// Each pattern is compiled once, since hundreds of tests may share it.
    patterns: HashMap<String, OutputPattern>,
    late_programs: Arc<LatePrograms>,
}

impl Converter<'_> {
    fn test(&mut self, entry: &Entry, name: String) -> Test {
        let properties = &entry.properties;
        let words = entry.command.iter().map(Template::literal).collect();
        let mut test = Test::new(name, CommandLine::Words(words));
        test.timeout = self.tree.default_timeout.map_or(NO_TIMEOUT, timeout);
        (self.surroundings.defaults)(&mut test);
        test.labels.extend_from_slice(&properties.labels);
        if properties.disabled {
            // Nothing else about it may stop the run, such as a rule file that does not exist.
            test.not_run = Some(NotRun::Disabled);
            return test;
        }
        if let Err(error) = self.apply_properties(entry, &mut test) {
            test.not_run = Some(NotRun::Invalid(error.to_string()));
        } else if entry.command.is_empty() {
            test.not_run = Some(NotRun::Unbuilt);
        }
        for property in properties.others.keys() {
            if !HARMLESS.contains(&property.as_str()) {
                let warning = format!("CTest's property {property} is ignored");
                self.warn(&test.name, warning);
            }
        }
        test
    }

    fn apply_properties(&mut self, entry: &Entry, test: &mut Test) -> Result<(), PropertyError> {
        let properties = &entry.properties;
        if let Some(seconds) = properties.timeout {
            test.timeout = timeout(seconds);
        }
        test.serial |= properties.run_serial;
        test.locks.extend_from_slice(&properties.resource_lock);
        test.processors = usize::try_from(properties.processors).unwrap_or(1).max(1);
        self.ask_for_gpus(&properties.resource_groups, test);
        self.set_environment(properties, test)?;

        let cwd = self.tree.folder.join(&properties.working_directory);
        test.ctest = Some(self.terms(entry, &test.name, &cwd)?);
        test.cwd = Some(Template::literal(cwd));
        Ok(())
    }

    fn set_environment(
        &self,
        properties: &Properties,
        test: &mut Test,
    ) -> Result<(), InvalidModification> {
        if let Some(config) = &self.tree.config {
            let value = Some(Template::literal(config));
            test.env.insert("CTEST_CONFIGURATION_TYPE".into(), value);
        }
        let inherited = self.surroundings.inherited;
        for (name, value) in environment::changes(properties, self.tree.after_unset, inherited)? {
            test.env.insert(name, value.map(Template::literal));
        }
        Ok(())
    }

    fn terms(
        &mut self,
        entry: &Entry,
        test: &str,
        cwd: &Path,
    ) -> Result<CTestTerms, PropertyError> {
        let properties = &entry.properties;
        let program = match entry.command.first() {
            Some(program) => (self.surroundings.kind_of)(&cwd.join(program)),
            None => ProgramKind::Unbuilt,
        };
        let required_files = properties.required_files.iter();
        Ok(CTestTerms {
            digest: digest(entry),
            program,
            pass: self.patterns(test, &properties.pass_regular_expression)?,
            fail: self.patterns(test, &properties.fail_regular_expression)?,
            skip: self.patterns(test, &properties.skip_regular_expression)?,
            skip_status: properties.skip_return_code,
            ignores_status: !properties.pass_regular_expression.is_empty(),
            will_fail: properties.will_fail,
            required_files: required_files.map(|file| cwd.join(file)).collect(),
            timeout_after_match: self.timeout_after_match(test, properties)?,
            timeout_signal: timeout_signal(properties),
            late_programs: Arc::clone(&self.late_programs),
        })
    }

    fn timeout_after_match(
        &mut self,
        test: &str,
        properties: &Properties,
    ) -> Result<Option<TimeoutAfterMatch>, PropertyError> {
        let Some(after_match) = &properties.timeout_after_match else {
            return Ok(None);
        };
        let mut alternatives = vec![regex::NEVER.to_owned()];
        for written in &after_match.regex {
            // A pattern that cannot be searched for is refused now, and not when the test starts.
            self.pattern(test, written)?;
            alternatives.push(self.translation(test, written));
        }
        // Here ctest takes 0 for no time at all.
        let seconds = after_match.timeout.clamp(0.0, NO_TIMEOUT.as_secs_f64());
        Ok(Some(TimeoutAfterMatch {
            pattern: format!("(?:{})", alternatives.join(")|(?:")),
            limit: Duration::from_secs_f64(seconds),
        }))
    }

    fn ask_for_gpus(&mut self, groups: &[ResourceGroup], test: &mut Test) {
        let mut gpus_by_group = Vec::new();
        let mut targets = IndexSet::new();
        for group in groups {
            let mut gpus = Vec::new();
            for resource in &group.requirements {
                let kind = &resource.kind;
                if is_gfx_target(kind) {
                    targets.insert(kind.clone());
                }
                if names_gpu(kind) {
                    gpus.push(kind.clone());
                } else {
                    let warning = format!(
                        "RESOURCE_GROUPS of the type `{kind}` are ignored: it names no GPU"
                    );
                    self.warn(&test.name, warning);
                }
            }
            gpus_by_group.push(gpus);
        }
        let count = gpus_by_group.iter().flatten().count();
        if count > 0 {
            test.gpus.count = count;
            test.gpus.targets.extend(targets);
            test.gpus.groups = gpus_by_group;
        }
    }

    fn patterns(
        &mut self,
        test: &str,
        written: &[String],
    ) -> Result<Vec<OutputPattern>, PropertyError> {
        written.iter().map(|one| self.pattern(test, one)).collect()
    }

    fn translation(&mut self, test: &str, written: &str) -> String {
        match regex::translate(written) {
            Ok(translation) => translation,
            Err(error) => {
                let warning = format!(
                    "the pattern `{written}` has {error}, so it never matches, as in ctest"
                );
                self.warn(test, warning);
                regex::NEVER.into()
            }
        }
    }

    fn pattern(&mut self, test: &str, written: &str) -> Result<OutputPattern, PropertyError> {
        // A known pattern is translated again, so that a warning names every test that has it.
        let translation = self.translation(test, written);
        if let Some(known) = self.patterns.get(written) {
            return Ok(known.clone());
        }
        let pattern = OutputPattern::translated(written, &translation)
            .map_err(|source| PropertyError::Pattern {
                written: written.into(),
                source,
            })?
            .with_plain_line_ends();
        self.patterns.insert(written.into(), pattern.clone());
        Ok(pattern)
    }

    fn warn(&mut self, test: &str, warning: String) {
        let tests = self.warnings.entry(warning).or_default();
        tests.insert(test.into());
    }

    fn notices(&self) -> Vec<String> {
        let mut notices = Vec::new();
        for (warning, tests) in &self.warnings {
            let notice = format!("{warning} (in {})", text::listing(tests, 3));
            notices.push(text::one_line(&notice, 600));
        }
        for setting in &self.tree.ignored_settings {
            notices.push(format!("CTest's setting {setting} is ignored"));
        }
        notices
    }
}

fn digest(entry: &Entry) -> String {
    let mut digest = text::sha256(format!("{:?}", entry.properties).as_bytes());
    if !entry.command.is_empty() {
        digest += &text::sha256(format!("{:?}", entry.command).as_bytes());
    }
    digest
}

/// ctest lists only the names and periods that it accepts.
fn timeout_signal(properties: &Properties) -> Option<TimeoutSignal> {
    let signal = properties.timeout_signal_name.as_ref()?.parse().ok()?;
    let seconds = properties.timeout_signal_grace_period;
    let grace = seconds.map_or(DEFAULT_SIGNAL_GRACE, timeout);
    Some(TimeoutSignal { signal, grace })
}

/// To ctest, a time of 0 or less means no limit.
fn timeout(seconds: f64) -> Duration {
    match Duration::try_from_secs_f64(seconds) {
        Ok(limit) if !limit.is_zero() => limit.min(NO_TIMEOUT),
        _ => NO_TIMEOUT,
    }
}

/// A project names its resource types itself. ROCm's libraries name them after gfx targets.
fn names_gpu(kind: &str) -> bool {
    kind.contains("gpu") || kind.starts_with("gfx")
}

fn is_gfx_target(kind: &str) -> bool {
    kind.strip_prefix("gfx")
        .is_some_and(|number| number.starts_with(|first: char| first.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Converts tests that are given by their names and properties.
    fn converted(tests: &[(&str, Value)]) -> Result<Import, Cycle> {
        let mut entries = Vec::new();
        for (name, properties) in tests {
            entries.push(Entry {
                name: name.to_string(),
                command: vec!["app".into()],
                properties: serde_json::from_value(properties.clone()).unwrap(),
            });
        }
        let tree = Tree {
            folder: "/b".into(),
            config: None,
            entries,
            default_timeout: Some(9.0),
            after_unset: environment::AfterUnset::Nothing,
            ignored_settings: vec![],
        };
        let surroundings = Surroundings {
            defaults: &mut |_| {},
            inherited: &|_| None,
            kind_of: &|_| ProgramKind::Native,
        };
        convert(&tree, surroundings)
    }

    fn after(name: &str) -> Value {
        json!({"DEPENDS": [name]})
    }

    #[test]
    fn scheduling_properties_reach_the_test() {
        let group = json!({
            "requirements": [{".type": "gfx90a", "slots": 4}, {".type": "ports", "slots": 1}],
        });
        let properties = json!({
            "RESOURCE_GROUPS": [group, group],
            "RUN_SERIAL": true,
            "RESOURCE_LOCK": ["db"],
            "PROCESSORS": 3,
            "TIMEOUT": 0.0,
        });
        let Import { tests, notices } = converted(&[("a", properties), ("b", json!({}))]).unwrap();
        let test = &tests[0];
        assert_eq!(test.gpus.count, 2);
        assert_eq!(test.gpus.groups, [["gfx90a"], ["gfx90a"]]);
        assert_eq!(test.gpus.targets, ["gfx90a"]);
        assert!(test.serial);
        assert_eq!(test.locks, ["db"]);
        assert_eq!(test.processors, 3);
        assert_eq!(test.timeout, NO_TIMEOUT);
        assert_eq!(tests[1].timeout, Duration::from_secs(9));
        assert_eq!(notices.len(), 1, "{notices:?}");
        assert!(notices[0].contains("`ports`"));
    }

    #[test]
    fn references_reach_all_namesakes_unless_that_makes_a_cycle() {
        let namesakes = [
            ("z", after("a")),
            ("a", json!({})),
            ("a", json!({})),
            ("a#2", json!({})),
        ];
        assert_eq!(converted(&namesakes).unwrap().tests[0].after, ["a", "a#3"]);
        let crossed = [
            ("a", json!({})),
            ("b", after("a")),
            ("b", json!({})),
            ("a", after("b")),
        ];
        assert_eq!(converted(&crossed).unwrap().tests[1].after, ["a"]);
    }

    #[test]
    fn a_cycle_is_told_without_the_tests_that_only_wait_for_it() {
        let listed = [("z", after("a")), ("a", after("b")), ("b", after("a"))];
        let said = converted(&listed).err().unwrap().to_string();
        assert_eq!(said, "these tests wait for each other: `a` -> `b` -> `a`");
    }

    #[test]
    fn a_cleanup_follows_the_setup_and_the_users() {
        let listed = [
            ("down", json!({"FIXTURES_CLEANUP": ["f"]})),
            ("use", json!({"FIXTURES_REQUIRED": ["f"]})),
            ("up", json!({"FIXTURES_SETUP": ["f"]})),
        ];
        let tests = converted(&listed).unwrap().tests;
        assert_eq!(tests[0].after, ["up", "use"]);
        assert!(tests[0].depends_on.is_empty());
        assert_eq!(tests[1].depends_on, ["up"]);
        assert_eq!(tests[1].brings, ["down"]);
    }
}
