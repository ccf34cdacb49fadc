//! What can be wrong with a suite whose YAML is in order, and the cure for each.

use std::path::PathBuf;

use super::ValueError;
use super::ctest::{Cycle, ImportError};
use super::duration::DurationError;
use super::expectation::InvalidExit;
use super::expected_kind::InvalidKind;
use crate::error::Advice;
use crate::output::InvalidPattern;
use crate::sanitizer::InvalidSanitizer;

pub const SEE_LIMITS: &str = "docs/limits.md lists the limits";

/// One way in which a suite is wrong. A `suggestion` is what `text::suggest` says of the name.
#[derive(Debug, thiserror::Error)]
pub enum SuiteError {
    // These are about the suite as a whole.
    #[error("this suite has no tests")]
    NoTests,
    #[error(
        "with its variables, defaults and patterns written out, this suite exceeds the limit of \
         1 GiB"
    )]
    TooLarge,
    #[error("`name`, `command`, `tool`, `attach` and `depends_on` cannot have defaults")]
    KeyWithoutDefault,

    // These are about variables.
    #[error("`{0}` cannot be a variable's name")]
    ReservedName(String),
    #[error("`{0}` is larger than the limit")]
    VariableTooLarge(String),
    #[error("`{name}` is nested deeper than the limit of {limit} variables")]
    VariableTooDeep { name: String, limit: usize },
    #[error("unknown variable `${{{name}}}`")]
    UnknownVariable { name: String, suggestion: String },
    #[error("unknown variable `${{{0}}}`")]
    ShellVariable(String),
    #[error("this `${{` is never closed")]
    UnclosedVariable,
    #[error("a variable in this text has no value here")]
    MisplacedVariable,
    #[error("this value cannot be worked out")]
    NoValue(ValueError),

    // These are about single values.
    #[error("this text holds a NUL character")]
    Nul,
    #[error("this command is empty")]
    EmptyCommand,
    #[error("`{0}` is not a duration")]
    Duration(String, DurationError),
    #[error("a timeout of 0 would stop the test at once")]
    ZeroTimeout,
    #[error("this pattern is empty, so it matches everything")]
    EmptyPattern,
    #[error("invalid regular expression: {0}")]
    Pattern(InvalidPattern),
    #[error("{} does not exist", .0.display())]
    MissingPath(PathBuf),
    #[error("invalid `sanitizer`")]
    Sanitizer(InvalidSanitizer),
    #[error("unknown compiler `{0}`")]
    Compiler(String),
    #[error("`{0}` is not a variable's name")]
    EnvironmentName(String),
    #[error(transparent)]
    Exit(InvalidExit),
    #[error(transparent)]
    Kind(InvalidKind),
    #[error("`{0}` is not a gfx target")]
    GfxTarget(String),
    #[error("`{0}` cannot be a stop signal")]
    StopSignal(String),
    #[error("with `cycles: 0` nothing would attach")]
    ZeroCycles,
    #[error("`{0}` is not a number of bytes")]
    ByteCount(String),
    #[error("`max_growth` needs at least {least} cycles, and this test has {cycles}")]
    TooFewCycles {
        cycles: u32,
        least: u32,
        key: &'static str,
    },

    // These are about tests.
    #[error("this test has no name")]
    NoName,
    #[error("the test `{0}` has no command")]
    NoCommand(String),
    #[error("`tool` cannot be combined with `command` or `attach`")]
    ToolWithCommand,
    #[error("duplicate test name `{name}`")]
    DuplicateTest { name: String, other_line: u64 },
    #[error("no test above this one is named `{name}`")]
    DependencyNotAbove { name: String, suggestion: String },

    // These are about builds.
    #[error("this build uses `{0}`, which is not above it")]
    BuildNotAbove(String),
    #[error("duplicate build name `{0}`")]
    DuplicateBuild(String),
    #[error("the build `{0}` needs either `sources` or `command`")]
    NoRecipe(String),
    #[error("`{0}` is not a file name")]
    OutputName(String),

    // These are about a CTest tree and its overrides.
    #[error("this tree cannot be used")]
    Tree(ImportError),
    #[error("the CTest tree has a test `{0}` too")]
    NameTakenByTree(String),
    #[error("the tree has no test named `{name}`")]
    DependencyNotInTree { name: String, suggestion: String },
    #[error(transparent)]
    Cycle(Cycle),
    #[error("`match` has no meaning here")]
    MatchOutsideOverride,
    #[error("`disabled` has no meaning here")]
    DisabledOutsideOverride,
    #[error("this override has no `match`")]
    NoMatch,
    #[error("invalid regular expression")]
    InvalidMatch,
    #[error("an override cannot rename a test")]
    OverrideWithName,
    #[error("an override cannot have `tool`")]
    OverrideWithTool,
}

impl Advice for SuiteError {
    fn help(&self) -> String {
        use SuiteError::*;
        match self {
            NoTests => "add `- name: …` with a `command:` below `tests:`".into(),
            TooLarge => SEE_LIMITS.into(),
            KeyWithoutDefault => "move them into a test".into(),

            ReservedName(_) => "it is built in, or holds a dot".into(),
            VariableTooLarge(_) => "a variable holds at most 100,000 bytes".into(),
            VariableTooDeep { .. } => "write some of them out".into(),
            UnknownVariable { suggestion, .. } => suggestion.clone(),
            ShellVariable(name) => format!(
                "write `${{env.{name}}}` for the environment, or `$${{{name}}}` to leave it to \
                 the shell"
            ),
            UnclosedVariable => "add `}`, or write `$${` for a literal `${`".into(),
            MisplacedVariable => "`${pid}` is for an attacher, `${output}` for a build's command, \
                                  `${test_dir}` and `${build.…}` for what a test runs"
                .into(),
            NoValue(error) => error.to_string(),

            Nul => "no command or path can contain one".into(),
            EmptyCommand => "give a list of words, or one string for the shell".into(),
            Duration(_, error) => error.to_string(),
            ZeroTimeout => "write how long it may take, such as `60s`".into(),
            EmptyPattern => "write a regular expression".into(),
            Pattern(_) => "put `\\` before any of ( ) [ ] { } + * ? that is meant literally".into(),
            MissingPath(_) => "paths are relative to the suite file".into(),
            Sanitizer(error) => error.to_string(),
            Compiler(_) => "say `gcc` or `clang`".into(),
            EnvironmentName(_) => "write `NAME: value`".into(),
            Exit(_) => "write 0 to 255, a signal such as `SIGABRT`, `nonzero` or `any`".into(),
            Kind(error) => match error.meant {
                Some(kind) => format!("did you mean `{kind}`?"),
                None => "write it as a report does, such as `data-race`, or write `leak`".into(),
            },
            GfxTarget(_) => "write such as `gfx90a`, or `gfx94*`".into(),
            StopSignal(_) => "write `INT` or `TERM`, say".into(),
            ZeroCycles => "write 1 or more".into(),
            ByteCount(_) => "write such as `0`, `4096` or `1KiB`".into(),
            TooFewCycles { key, .. } => format!(
                "write `{key}: 6`: the first is a warm-up, and one rise may be a cache that is filled"
            ),

            NoName => "add `name:`".into(),
            NoCommand(_) => "add `command: [./program, argument]`, or `tool:`".into(),
            ToolWithCommand => "`tool` runs a library without an application; to load one beside \
                                a `command`, write `tools: [LIBRARY]`"
                .into(),
            DuplicateTest { other_line, .. } => {
                format!("rename one of them; the other is on line {other_line}")
            }
            DependencyNotAbove { suggestion, .. } => {
                format!("move that test up, or check the name: {suggestion}")
            }

            BuildNotAbove(_) => "reorder the builds".into(),
            DuplicateBuild(_) => "rename one of them".into(),
            NoRecipe(_) => "give `sources` (with `flags` and `link`), or a `command` that writes \
                            `${output}` (with `inputs`)"
                .into(),
            OutputName(_) => "the product goes into the cache; set `output` to a plain name".into(),

            Tree(error) => error.to_string(),
            NameTakenByTree(_) => "rename it, or change the tree's test under `overrides`".into(),
            DependencyNotInTree { suggestion, .. } => suggestion.clone(),
            Cycle(_) => "remove a `depends_on` from the overrides".into(),
            MatchOutsideOverride | DisabledOutsideOverride => {
                "move it to `ctest:`, `overrides:`".into()
            }
            NoMatch | InvalidMatch => {
                "`match` is a regular expression for the names of the tests to change".into()
            }
            OverrideWithName => "choose tests with `match`".into(),
            OverrideWithTool => "add a test under `tests`".into(),
        }
    }
}
