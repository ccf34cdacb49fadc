//! Names the gtest or Catch2 case in which a report came, from its frames and the framework's output.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Block, Frame};
use crate::text::base_name;

/// A finding lists no more cases than this.
pub const MAX_CASES: usize = 50;
/// The names of this many cases are remembered from one output.
const MAX_STARTED: usize = 200_000;
/// gtest has one of these on the stack while it runs a case or its fixture.
const GTEST_CALLERS: [&str; 3] = [
    "testing::TestInfo::Run",
    "testing::Test::Run",
    "InMethodIfSupported<testing::Test,",
];
/// The functions that Catch2 2 and 3 make of cases have one of these in their names.
const CATCH2_MARKS: [&str; 4] = [
    "C_A_T_C_H_T_E_",
    "C_A_T_C_H____T_E_",
    "CATCH2_INTERNAL_TEST_",
    "CATCH2_INTERNAL_TEMPLATE_TEST_",
];

/// A case of a gtest or Catch2 program.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
pub struct TestCase {
    /// Its name or, if the evidence does not show that, its class or a `file:line` in its body.
    pub name: String,
    /// True if it only started the thread that reported, and may itself have ended by then.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_started_thread: bool,
}

impl fmt::Display for TestCase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if self.only_started_thread {
            f.write_str(" (started the thread)")?;
        }
        Ok(())
    }
}

/// Adds cases to a finding's. Which of too many are kept does not depend on their order.
pub(super) fn add_cases(cases: &mut BTreeSet<TestCase>, more: impl IntoIterator<Item = TestCase>) {
    for case in more {
        cases.insert(case);
        if cases.len() > MAX_CASES {
            cases.pop_last();
        }
    }
}

/// What gtest's output says of one case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CaseMark {
    Started(String),
    /// The output ended without this case's result.
    Unfinished(String),
}

/// What is known of the cases of one test, apart from the frames of its reports.
#[derive(Debug, Default)]
pub struct CaseLog {
    /// The names of the cases that started, by the class that gtest makes of each.
    by_class: HashMap<String, BTreeSet<String>>,
    started: usize,
    unfinished: Vec<String>,
    /// The name that the source gives the case around a frame, by that frame's place.
    declared: HashMap<String, String>,
}

impl CaseLog {
    pub fn add(&mut self, mark: CaseMark) {
        match mark {
            CaseMark::Started(name) if self.started < MAX_STARTED => {
                for class in classes_of(&name) {
                    self.by_class.entry(class).or_default().insert(name.clone());
                }
                self.started += 1;
            }
            CaseMark::Started(_) => {}
            CaseMark::Unfinished(name) => self.unfinished.push(name),
        }
    }

    pub fn declare(&mut self, frame: &Frame, name: String) {
        self.declared.insert(frame.place(), name);
    }

    /// The case that started and never ended, if there is just one.
    pub fn only_unfinished(&self) -> Option<&str> {
        match self.unfinished.as_slice() {
            [name] => Some(name),
            _ => None,
        }
    }

    /// The case that was running when the error happened, or when the leak was allocated.
    pub fn case_of(&self, block: &Block) -> Option<TestCase> {
        let frames = block.frames();
        let running = block.running_case.as_deref();
        let found = |name, only_started_thread| {
            Some(TestCase {
                name,
                only_started_thread,
            })
        };
        if let Some(frame) = case_frame(frames) {
            return found(self.name_of(frame, running)?, false);
        }
        let is_in_gtest = frames.iter().any(|frame| {
            let mut marks = GTEST_CALLERS.iter();
            marks.any(|mark| frame.function.contains(mark))
        });
        // The main thread is in no case unless gtest is on its stack, whatever the output says.
        let is_outside = !is_in_gtest && frames.iter().any(|frame| frame.function == "main");
        if let Some(name) = running.filter(|_| !is_outside) {
            return found(name.into(), false);
        }
        // A fixture's frames name no case, but there may have been only one.
        if is_in_gtest && self.started == 1 {
            return found(self.by_class.values().next()?.first()?.clone(), false);
        }
        found(self.name_of(starter_frame(block)?, None)?, true)
    }

    /// The best name for the case to which `frame` belongs.
    fn name_of(&self, frame: &Frame, running: Option<&str>) -> Option<String> {
        let declared = self.declared.get(&frame.place());
        let Some(class) = gtest_class(&frame.function) else {
            let running = running.filter(|_| is_test_body(&frame.function));
            if let Some(name) = running.or(declared.map(String::as_str)) {
                return Some(name.into());
            }
            return (frame.line > 0)
                .then(|| format!("the one at {}:{}", base_name(&frame.file), frame.line));
        };
        if let Some(name) = running
            && classes_of(name).contains(&class)
        {
            return Some(name.into());
        }
        if let Some(names) = self.by_class.get(&class) {
            if names.len() == 1 {
                return names.first().cloned();
            }
            // The instances of a parameterized or typed case all have one class.
            let plain: BTreeSet<_> = names.iter().filter_map(|name| parts_of(name)).collect();
            if let [(suite, name)] = Vec::from_iter(plain)[..] {
                return Some(format!("{suite}.{name}"));
            }
        }
        Some(declared.cloned().unwrap_or_else(|| name_by_class(class)))
    }
}

/// The frames whose cases a report may be given, so that their sources are worth a look.
pub fn frames_of_cases(block: &Block) -> impl Iterator<Item = &Frame> {
    case_frame(block.frames())
        .into_iter()
        .chain(starter_frame(block))
}

/// The outermost frame of a case's own function. Inner ones may be callbacks that another case left.
fn case_frame(frames: &[Frame]) -> Option<&Frame> {
    let mut outermost = None;
    for (index, frame) in frames.iter().enumerate() {
        let function = frame.function.as_str();
        if is_lambda(function) {
            continue;
        }
        // gcc's runtimes print a method of a class in an anonymous namespace without its class.
        let is_catch2_method = function == "test"
            && frames
                .get(index + 1)
                .is_some_and(|caller| base_name(&caller.file).starts_with("catch"));
        let is_catch2 = is_catch2_method || is_catch2_case(function);
        if is_test_body(function) || is_catch2 {
            outermost = Some(frame);
        } else if outermost.is_none() && gtest_class(function).is_some() {
            // This is the constructor or the destructor of the case's fixture.
            outermost = Some(frame);
        }
    }
    outermost
}

/// The frame of the case that started the thread on which a report came.
fn starter_frame(block: &Block) -> Option<&Frame> {
    let first_title = block.stacks.first().map_or("", |stack| &stack.title);
    let mut words = block.details.iter().map(String::as_str);
    let thread = thread_in(first_title).or_else(|| words.find_map(thread_in))?;
    let creation = block.stacks.iter().find(|stack| {
        let title = stack.title.strip_prefix("Thread ").unwrap_or_default();
        title.contains(" created by ") && title.split(' ').next() == Some(thread)
    })?;
    case_frame(&creation.frames)
}

/// The `T1` of "Write of size 4 at 0x10 by thread T1:". The main thread has no stack of creation.
fn thread_in(line: &str) -> Option<&str> {
    if line.contains("by main thread") {
        return Some("T0");
    }
    let (_, rest) = line.split_once("thread ")?;
    rest.split([' ', ':']).next()
}

fn is_lambda(function: &str) -> bool {
    ["lambda", "$_", "operator()"]
        .iter()
        .any(|mark| function.contains(mark))
}

fn is_test_body(function: &str) -> bool {
    function == "TestBody" || function.ends_with("::TestBody()") || function.ends_with("::TestBody")
}

/// Catch2's own templates have such names too, but only as their arguments.
fn is_catch2_case(function: &str) -> bool {
    let name = without_arguments(function);
    CATCH2_MARKS.iter().any(|mark| name.contains(mark))
}

/// The class of the gtest case whose body, constructor or destructor `function` is.
fn gtest_class(function: &str) -> Option<String> {
    if !function.contains("Test") {
        return None;
    }
    let name = without_arguments(function);
    let mut scopes = name.rsplit("::");
    let (method, class) = (scopes.next()?, scopes.next()?);
    if method != "TestBody" && method.trim_start_matches('~') != class {
        return None;
    }
    match scopes.next() {
        Some(space) if space.starts_with("gtest_suite_") => Some(format!("{space}::{class}")),
        _ if class.strip_suffix("_Test")?.contains('_') => Some(class.into()),
        _ => None,
    }
}

/// A function's name without all that is between angle brackets or parentheses.
fn without_arguments(function: &str) -> String {
    let mut name = String::new();
    let mut depth = 0_usize;
    for character in function.chars() {
        match character {
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.saturating_sub(1),
            _ if depth == 0 => name.push(character),
            _ => {}
        }
    }
    name
}

/// The suite and the name in `Prefix/Suite.Name/0`, `Suite/0.Name` or `Prefix/Suite/0.Name`.
///
/// A typed suite whose types have names, as in `Suite/int.Name`, looks like one with a prefix. Only
/// a case with a parameter has that, and then its own name has a `/` too.
fn parts_of(name: &str) -> Option<(&str, &str)> {
    let (suite, case) = name.split_once('.')?;
    match case.split_once('/') {
        Some((case, _)) => Some((suite.rsplit('/').next()?, case)),
        None => Some((suite.rsplit('/').nth(1).unwrap_or(suite), case)),
    }
}

/// The class that gtest makes of a case, and that which it makes if the case is type-parameterized.
fn classes_of(name: &str) -> Vec<String> {
    let Some((suite, case)) = parts_of(name) else {
        return Vec::new();
    };
    let mut classes = vec![format!("{suite}_{case}_Test")];
    if name.contains('/') {
        classes.push(format!("gtest_suite_{suite}_::{case}"));
    }
    classes
}

/// `A_b_Test` can only be `A.b`. `A_b_c_Test` may be `A.b_c` or `A_b.c`, and so stays as it is.
fn name_by_class(class: String) -> String {
    if let Some(rest) = class.strip_prefix("gtest_suite_") {
        return rest.replacen("_::", ".", 1);
    }
    match class.strip_suffix("_Test") {
        Some(joined) if joined.matches('_').count() == 1 => joined.replace('_', "."),
        _ => class,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::finding::{Reporter, Stack};

    fn stack(title: &str, functions: &[&str]) -> Stack {
        let frame = |function: &&str| Frame {
            function: (*function).into(),
            file: "/src/t.cpp".into(),
            line: 7,
            ..Frame::default()
        };
        Stack {
            title: title.into(),
            frames: functions.iter().map(frame).collect(),
        }
    }

    #[rstest]
    #[case(&["f", "A_b_Test::TestBody()"], &[], Some("A.b"))]
    #[case(&["ns::A_b_c_Test::TestBody()"], &[], Some("A_b_c_Test"))]
    #[case(&["ns::A_b_c_Test::TestBody()"], &["A_b.c", "A.d"], Some("A_b.c"))]
    #[case(&["A_b_c_Test::TestBody()"], &["A_b.c", "A.b_c"], Some("A_b_c_Test"))]
    #[case(&["A_b_Test::TestBody()"], &["P/A.b/1"], Some("P/A.b/1"))]
    #[case(&["A_b_c_Test::TestBody()"], &["P/A.b_c/0", "P/A.b_c/1"], Some("A.b_c"))]
    #[case(&["A_b_c_Test<x::y<int> >::TestBody()"], &["A/0.b_c", "A/int.b_c"], Some("A.b_c"))]
    #[case(&["gtest_suite_A_::b<int>::TestBody()"], &["P/A/0.b"], Some("P/A/0.b"))]
    #[case(&["A::A()", "A_b_Test::A_b_Test()"], &[], Some("A.b"))]
    #[case(&["A_a_Test::TestBody()::{lambda()#1}::operator()() const", "A_b_Test::TestBody()"], &[], Some("A.b"))]
    #[case(&["A::SetUp()", "testing::Test::Run()"], &["A.b"], Some("A.b"))]
    #[case(&["A::SetUp()", "testing::Test::Run()"], &["A.b", "A.c"], None)]
    #[case(&["f", "main"], &["A.b"], None)]
    #[case(&["f", "CATCH2_INTERNAL_TEST_4()"], &[], Some("the one at t.cpp:7"))]
    fn frames_name_a_case_as_far_as_the_output_confirms_it(
        #[case] functions: &[&str],
        #[case] started: &[&str],
        #[case] expected: Option<&str>,
    ) {
        let mut log = CaseLog::default();
        for &name in started {
            log.add(CaseMark::Started(name.into()));
        }
        let mut block = Block::new(Reporter::Lsan, "direct-leak", "");
        block.stacks.push(stack("", functions));
        let name = log.case_of(&block).map(|case| case.name);
        assert_eq!(name.as_deref(), expected);
    }

    #[test]
    fn a_race_is_given_to_the_case_that_started_its_own_thread() {
        let mut block = Block::new(Reporter::Tsan, "data-race", "");
        block.stacks = vec![
            stack("Write of size 4 at 0x10 by thread T2:", &["work"]),
            stack("Previous write by main thread:", &["A_a_Test::TestBody()"]),
            stack(
                "Thread T21 created by main thread at:",
                &["A_b_Test::TestBody()"],
            ),
            stack(
                "Thread T2 (tid=5) created by main thread at:",
                &["A_c_Test::TestBody()"],
            ),
        ];
        let log = CaseLog::default();
        let case = log.case_of(&block).unwrap();
        assert_eq!(case.to_string(), "A.c (started the thread)");

        block.running_case = Some("A.d".into());
        assert_eq!(log.case_of(&block).unwrap().to_string(), "A.d");
    }
}
