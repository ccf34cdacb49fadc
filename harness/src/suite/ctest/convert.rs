//! From ctest's entries to our tests.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};

use super::listing::{Entry, Properties, ResourceGroup};
use super::tree::Tree;
use super::{Import, environment, order, regex};
use crate::output::OutputPattern;
use crate::suite::{CTestTerms, CommandLine, NotRun, ProgramKind, Template, Test};
use crate::text;

/// What ctest takes for no limit.
const NO_TIMEOUT: Duration = Duration::from_secs(10_000_000);
/// They change what a dashboard shows, or which of several ready tests goes first.
const HARMLESS: &[&str] = &[
    "ATTACHED_FILES",
    "ATTACHED_FILES_ON_FAIL",
    "COST",
    "DEF_SOURCE_LINE",
    "MEASUREMENT",
];

pub struct Surroundings<'a> {
    pub defaults: &'a dyn Fn(&mut Test),
    pub inherited: &'a dyn Fn(&str) -> Option<OsString>,
    pub kind_of: &'a dyn Fn(&Path) -> ProgramKind,
}

struct Converter<'a> {
    tree: &'a Tree,
    surroundings: &'a Surroundings<'a>,
    /// Each warning, with the tests that it is about.
    warnings: IndexMap<String, IndexSet<String>>,
    /// Hundreds of tests share one pattern.
    patterns: IndexMap<String, OutputPattern>,
}

pub fn convert(tree: &Tree, surroundings: &Surroundings<'_>) -> Result<Import, String> {
    let mut converter = Converter {
        tree,
        surroundings,
        warnings: IndexMap::new(),
        patterns: IndexMap::new(),
    };
    let named = tree.entries.iter().zip(order::unique_names(&tree.entries));
    let mut tests: Vec<Test> = named
        .map(|(entry, name)| converter.test(entry, name))
        .collect();
    order::link(&tree.entries, &mut tests)?;
    let of_tests = converter.warnings.iter().map(|(warning, names)| {
        text::one_line(&format!("{warning} (in {})", text::listing(names, 3)), 600)
    });
    let of_tree = tree
        .ignored_settings
        .iter()
        .map(|name| format!("CTest's setting {name} is ignored"));
    Ok(Import {
        tests,
        notices: of_tests.chain(of_tree).collect(),
    })
}

fn timeout(seconds: f64) -> Duration {
    let limit = Duration::try_from_secs_f64(seconds)
        .ok()
        .filter(|limit| !limit.is_zero());
    limit.map_or(NO_TIMEOUT, |limit| limit.min(NO_TIMEOUT))
}

impl Converter<'_> {
    fn warn(&mut self, test: &str, warning: String) {
        self.warnings
            .entry(warning)
            .or_default()
            .insert(test.into());
    }

    fn test(&mut self, entry: &Entry, name: String) -> Test {
        let properties = &entry.properties;
        let mut test = Test::new(
            name,
            CommandLine::Words(entry.command.iter().map(Template::literal).collect()),
        );
        test.timeout = self.tree.default_timeout.map_or(NO_TIMEOUT, timeout);
        (self.surroundings.defaults)(&mut test);
        test.labels.extend(properties.labels.iter().cloned());
        if properties.disabled {
            // Nothing else about it may stop the run, such as a rule file that does not exist.
            return Test {
                not_run: Some(NotRun::Disabled),
                ..test
            };
        }
        if let Err(cause) = self.apply(entry, &mut test) {
            test.not_run = Some(NotRun::Invalid(cause));
        } else if entry.command.is_empty() {
            test.not_run = Some(NotRun::Unbuilt);
        }
        for name in properties
            .others
            .keys()
            .filter(|name| !HARMLESS.contains(&name.as_str()))
        {
            self.warn(&test.name, format!("CTest's property {name} is ignored"));
        }
        test
    }

    fn apply(&mut self, entry: &Entry, test: &mut Test) -> Result<(), String> {
        let properties = &entry.properties;
        let cwd = self.tree.folder.join(&properties.working_directory);
        test.timeout = properties.timeout.map_or(test.timeout, timeout);
        test.serial |= properties.run_serial;
        test.locks.extend(properties.resource_lock.iter().cloned());
        test.processors = usize::try_from(properties.processors).unwrap_or(1).max(1);
        self.ask_for_gpus(&properties.resource_groups, test);
        if let Some(config) = &self.tree.config {
            test.env.insert(
                "CTEST_CONFIGURATION_TYPE".into(),
                Some(Template::literal(config)),
            );
        }
        let changes = environment::changes(properties, self.surroundings.inherited)?;
        test.env.extend(
            changes
                .into_iter()
                .map(|(name, value)| (name, value.map(Template::literal))),
        );
        let Properties {
            pass_regular_expression,
            fail_regular_expression,
            skip_regular_expression,
            ..
        } = properties;
        test.ctest = Some(CTestTerms {
            program: entry.command.first().map_or(ProgramKind::Native, |name| {
                (self.surroundings.kind_of)(&cwd.join(name))
            }),
            pass: self.patterns(&test.name, pass_regular_expression)?,
            fail: self.patterns(&test.name, fail_regular_expression)?,
            skip: self.patterns(&test.name, skip_regular_expression)?,
            skip_status: properties.skip_return_code,
            ignores_status: !pass_regular_expression.is_empty(),
            will_fail: properties.will_fail,
            required_files: properties
                .required_files
                .iter()
                .map(|file| cwd.join(file))
                .collect(),
        });
        test.cwd = Some(Template::literal(cwd));
        Ok(())
    }

    /// A project names its resource types itself. ROCm's libraries name them after gfx targets.
    fn ask_for_gpus(&mut self, groups: &[ResourceGroup], test: &mut Test) {
        let mut gpus = Vec::new();
        for group in groups {
            let kinds = group
                .requirements
                .iter()
                .map(|resource| resource.kind.clone());
            let (ours, others): (Vec<_>, Vec<_>) =
                kinds.partition(|kind| kind.contains("gpu") || kind.starts_with("gfx"));
            for kind in others {
                self.warn(
                    &test.name,
                    format!("RESOURCE_GROUPS of the type `{kind}` are ignored: it names no GPU"),
                );
            }
            gpus.push(ours);
        }
        let count = gpus.iter().flatten().count();
        if count > 0 {
            let is_target = |kind: &&String| {
                kind.strip_prefix("gfx")
                    .is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
            };
            test.gpus.targets.extend(
                gpus.iter()
                    .flatten()
                    .filter(is_target)
                    .cloned()
                    .collect::<IndexSet<_>>(),
            );
            (test.gpus.count, test.gpus.groups) = (count, gpus);
        }
    }

    fn patterns(&mut self, test: &str, written: &[String]) -> Result<Vec<OutputPattern>, String> {
        let pattern = |written: &String| {
            let translated = regex::translate(written).unwrap_or_else(|flaw| {
                self.warn(
                    test,
                    format!("the pattern `{written}` has {flaw}, so it never matches, as in ctest"),
                );
                regex::NEVER.into()
            });
            if !self.patterns.contains_key(written) {
                let pattern = OutputPattern::translated(written, &translated).map_err(|cause| {
                    format!("its pattern `{written}` cannot be searched for: {cause}")
                })?;
                self.patterns
                    .insert(written.clone(), pattern.with_plain_line_ends());
            }
            Ok(self.patterns[written].clone())
        };
        written.iter().map(pattern).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn converted(tests: &[(&str, Value)]) -> Result<Import, String> {
        let entry = |(name, properties): &(&str, Value)| Entry {
            name: (*name).into(),
            command: vec!["app".into()],
            properties: serde_json::from_value(properties.clone()).unwrap(),
        };
        let entries = tests.iter().map(entry).collect();
        let tree = Tree {
            folder: "/b".into(),
            config: None,
            entries,
            default_timeout: Some(9.0),
            ignored_settings: vec![],
        };
        convert(
            &tree,
            &Surroundings {
                defaults: &|_| {},
                inherited: &|_| None,
                kind_of: &|_| ProgramKind::Native,
            },
        )
    }

    #[test]
    fn scheduling_properties_reach_the_test() {
        let group = json!({"requirements": [{".type": "gfx90a", "slots": 4}, {".type": "ports", "slots": 1}]});
        let properties = json!({
            "RESOURCE_GROUPS": [group, group], "RUN_SERIAL": true, "RESOURCE_LOCK": ["db"], "PROCESSORS": 3, "TIMEOUT": 0.0
        });
        let Import { tests, notices } = converted(&[("a", properties), ("b", json!({}))]).unwrap();
        let a = &tests[0];
        assert_eq!(
            (a.gpus.count, &a.gpus.groups),
            (2, &vec![vec!["gfx90a".to_owned()]; 2])
        );
        assert!(a.gpus.targets == ["gfx90a"] && a.serial && a.locks == ["db"] && a.processors == 3);
        assert_eq!(
            (a.timeout, tests[1].timeout),
            (NO_TIMEOUT, Duration::from_secs(9))
        );
        assert!(
            notices.len() == 1 && notices[0].contains("`ports`"),
            "{notices:?}"
        );
    }

    #[test]
    fn references_reach_all_namesakes_unless_that_makes_a_cycle() {
        let (none, after) = (json!({}), |name: &str| json!({"DEPENDS": [name]}));
        let listed = [
            ("z", after("a")),
            ("a", none.clone()),
            ("a", none.clone()),
            ("a#2", none.clone()),
        ];
        assert_eq!(converted(&listed).unwrap().tests[0].after, ["a", "a#3"]);
        let crossed = [
            ("a", none.clone()),
            ("b", after("a")),
            ("b", none),
            ("a", after("b")),
        ];
        assert_eq!(converted(&crossed).unwrap().tests[1].after, ["a"]);
        assert!(
            converted(&[("a", after("b")), ("b", after("a"))])
                .is_err_and(|cycle| cycle.contains("`a` -> `b` -> `a`"))
        );
    }

    #[test]
    fn a_cleanup_follows_the_setup_and_the_users() {
        let fixture = |role: &str| json!({format!("FIXTURES_{role}"): ["f"]});
        let listed = [
            ("down", fixture("CLEANUP")),
            ("use", fixture("REQUIRED")),
            ("up", fixture("SETUP")),
        ];
        let tests = converted(&listed).unwrap().tests;
        assert!(tests[0].after == ["up", "use"] && tests[0].depends_on.is_empty());
        assert!(tests[1].depends_on == ["up"] && tests[1].brings == ["down"]);
    }
}
