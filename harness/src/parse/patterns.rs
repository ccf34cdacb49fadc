//! Holds the patterns of the rarer lines. Each must match only lines that hold one of the `triggers`.

use std::sync::{LazyLock, OnceLock};

use regex::Regex;

use super::DiagnosticKind;

/// The failures that have a cause of their own. `voice` notices the others. The first pattern that
/// matches wins.
const DIAGNOSTICS: &[(DiagnosticKind, &str)] = &[
    (
        DiagnosticKind::RuntimeNotFirst,
        r"==\d+==ASan runtime does not come first",
    ),
    (
        DiagnosticKind::MixedRuntimes,
        r"==\d+==Your application is linked against incompatible ASan runtimes",
    ),
    (
        DiagnosticKind::AddressSpace,
        r"==\d+==(Shadow memory range interleaves|ReserveShadowMemoryRange failed)",
    ),
    (
        DiagnosticKind::AddressSpace,
        r"ERROR: \w+Sanitizer failed to (allocate|deallocate|mmap) 0x",
    ),
    (
        DiagnosticKind::AddressSpace,
        "FATAL: \\w+Sanitizer:? \
         (unexpected memory mapping|unsupported VMA|can ?not mmap|memory layout)",
    ),
    (
        DiagnosticKind::BadRulesOrOptions,
        "\\w+Sanitizer: (failed to (parse|read) suppressions\
         |ERROR: (Flag parsing failed|expected '=')\
         |ERROR: unterminated)",
    ),
    (
        DiagnosticKind::LogUnwritable,
        r"ERROR: Can't open file: .*report",
    ),
    (
        DiagnosticKind::MemoryLimit,
        r"\w+Sanitizer: hard rss limit exhausted",
    ),
    (
        DiagnosticKind::ThreadAfterFork,
        "ThreadSanitizer: starting new threads after multi-threaded fork",
    ),
    (
        DiagnosticKind::DeepBind,
        r"==\d+==You are trying to dlopen a .* RTLD_DEEPBIND flag",
    ),
    (
        DiagnosticKind::CheckFailed,
        r"\w*Sanitizer:? CHECK failed: \S+:\d+",
    ),
    (
        DiagnosticKind::CheckFailed,
        r"\w+Sanitizer: nested bug in the same thread",
    ),
    (
        DiagnosticKind::LeakCheckFailed,
        r"==\d+==LeakSanitizer has encountered a fatal error",
    ),
    (
        DiagnosticKind::TooManyLeaks,
        r"Too many leaks! Only the first \d+",
    ),
    (
        DiagnosticKind::ThreadNotSuspended,
        r"==\d+==(Running thread \d+ was not suspended|Unable to get registers from thread)",
    ),
    (
        DiagnosticKind::Fragment,
        r"\w+Sanitizer: ?DEADLYSIGNAL|ASAN:(DEADLYSIGNAL|SIGSEGV)",
    ),
];

/// What others than a runtime say, which shows that a saved log lacks something. A live run has
/// better evidence of each.
const LOSSES: &[(DiagnosticKind, &str)] = &[
    (
        DiagnosticKind::NotLoaded,
        r"(ERROR: ld\.so: object |[eE]rror (while )?loading shared librar[a-z:]+ )[^:]*RUNTIME",
    ),
    (
        DiagnosticKind::NotLoaded,
        r"RUNTIME[^ ]*: (cannot|failed to|version) |version .*\(required by [^ ]*RUNTIME",
    ),
    (
        DiagnosticKind::NotLoaded,
        r"undefined symbol: __((a|hwa|l|m|t|ub)san|sanitizer)_",
    ),
    // A runtime that cannot open its log says so without its name.
    (
        DiagnosticKind::LogUnwritable,
        r"ERROR: Can't (create directory: |open file: .*\.\d+( \(reason: \d+\))?$)",
    ),
    // These are the words of CTest, GitLab, GitHub and Jenkins.
    (
        DiagnosticKind::Shortened,
        "(This part|The rest) of the test output was removed|Job's log exceeded limit\
         |This step has been truncated due|\\.\\.\\.\\[truncated \\d+ chars",
    ),
    (
        DiagnosticKind::Packed,
        r#"<(Value|Log) [^>]*encoding="base64"[^>]*>"#,
    ),
];

/// What `RUNTIME` stands for in a table.
const RUNTIME_FILE: &str = r"lib((a|hwa|l|t|ub)san[-0-9a-f]*\.so|clang_rt\.[a-z]+san)";

/// The one-line reports of the GPU driver and runtime, each with the kind that it is given.
const GPU_ERRORS: &[(&str, &str)] = &[
    (
        "memory-access-fault",
        r"Memory access fault by GPU node-\d+",
    ),
    ("hardware-exception", r"HW Exception by GPU node-\d+"),
    (
        "memory-critical-error",
        r"Memory critical error by agent node-\d+",
    ),
    (
        "queue-abort",
        r"(Callback: Queue \S+|\S*callbackQueue) [aA]borting with error ?: ",
    ),
    (
        "lost-device-report",
        r"Hostcall: no handler found for service ID 4\b",
    ),
];

/// How the sanitizers' reports begin.
const REPORT_STARTS: &[&str] = &[
    r"(D|Ind)irect leak of [0-9]+ byte\(s\) in ",
    r"Leak of [0-9]+ byte\(s\) (in [0-9]+ allocation\(s\) )?on amdgpu device ",
    r"==[0-9]+==ERROR: [A-Za-z]+Sanitizer: ",
    r"WARNING: ThreadSanitizer: ",
    r":[0-9]+: runtime error:",
];

/// The pattern that a line matched.
pub struct Match<'a, Kind> {
    pub kind: Kind,
    /// The rest of the line, from the start of the match on.
    pub text: &'a str,
}

pub fn find_diagnostic(line: &str) -> Option<Match<'_, DiagnosticKind>> {
    static TABLE: LazyLock<Table<DiagnosticKind>> = LazyLock::new(|| Table::compile(DIAGNOSTICS));
    TABLE.find(line)
}

pub fn find_loss(line: &str) -> Option<Match<'_, DiagnosticKind>> {
    static TABLE: LazyLock<Table<DiagnosticKind>> = LazyLock::new(|| Table::compile(LOSSES));
    TABLE.find(line)
}

pub fn gpu_error_kinds() -> impl Iterator<Item = &'static str> {
    GPU_ERRORS.iter().map(|(kind, _)| *kind)
}

pub fn find_gpu_error(line: &str) -> Option<Match<'_, &'static str>> {
    static TABLE: LazyLock<Table<&str>> = LazyLock::new(|| Table::compile(GPU_ERRORS));
    TABLE.find(line)
}

/// Counts the reports that begin in `line`. Writers that share a pipe can put several on one line,
/// and the parser reads at most one of them.
pub fn count_report_starts(line: &str) -> usize {
    static ANY_START: LazyLock<Regex> = LazyLock::new(|| {
        let mut starts = REPORT_STARTS.to_vec();
        for (_, pattern) in GPU_ERRORS {
            starts.push(pattern);
        }
        compile(&starts.join("|"))
    });
    ANY_START.find_iter(line).count()
}

/// Compiled patterns, each with what a match means.
struct Table<Kind> {
    /// Nearly every line matches no row, which this finds out in one search.
    any_row: Regex,
    /// Each pattern is compiled when a line first gets as far as its row.
    rows: Vec<(Kind, String, OnceLock<Regex>)>,
}

impl<Kind: Copy> Table<Kind> {
    fn compile(patterns: &[(Kind, &str)]) -> Self {
        let mut rows = Vec::new();
        let mut choices = Vec::new();
        for &(kind, pattern) in patterns {
            // In the tables, `\w` is an ASCII letter and `\d` is an ASCII digit.
            let ascii_pattern = pattern
                .replace(r"\w", "[A-Za-z]")
                .replace(r"\d", "[0-9]")
                .replace("RUNTIME", RUNTIME_FILE);
            choices.push(format!("(?:{ascii_pattern})"));
            rows.push((kind, ascii_pattern, OnceLock::new()));
        }
        let any_row = compile(&choices.join("|"));
        Self { any_row, rows }
    }

    fn find<'a>(&self, line: &'a str) -> Option<Match<'a, Kind>> {
        if !self.any_row.is_match(line) {
            return None;
        }
        for (kind, pattern, regex) in &self.rows {
            if let Some(found) = regex.get_or_init(|| compile(pattern)).find(line) {
                return Some(Match {
                    kind: *kind,
                    text: &line[found.start()..],
                });
            }
        }
        None
    }
}

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns are fixed")
}
