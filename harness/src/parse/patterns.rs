//! Holds the words that make a line worth a closer look, and the patterns of the rarer lines.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::Regex;

use super::DiagnosticKind;

/// Every line that holds a token contains one of these words, so the reader can skip to the next.
const TRIGGER_WORDS: &[&str] = &[
    "Sanitizer",
    "irect leak of ",
    "Leak of ",
    "runtime error:",
    "Suppressions used:",
    "=Processing thread ",
    "=ABORTING",
    "ASan runtime",
    "Shadow memory range",
    "ReserveShadow",
    "Can't open file",
    "RTLD_DEEPBIND",
    "Too many leaks!",
    "was not suspended",
    "ASAN:",
    " by GPU node-",
    " by agent node-",
    "borting with error",
    "Hostcall: no handler",
];

/// The lines in which a runtime says that it failed. The first pattern that matches wins.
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
        r"==\d+==Running thread \d+ was not suspended",
    ),
    (
        DiagnosticKind::Fragment,
        r"\w+Sanitizer: ?DEADLYSIGNAL|ASAN:(DEADLYSIGNAL|SIGSEGV)",
    ),
];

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

/// Finds the words of [`TRIGGER_WORDS`].
pub static TRIGGERS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    // Only a leftmost search gets the vectorized prefilter.
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .build(TRIGGER_WORDS)
        .expect("the trigger words are fixed")
});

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
        Regex::new(&starts.join("|")).expect("the patterns are fixed")
    });
    ANY_START.find_iter(line).count()
}

/// Compiled patterns, each with what a match means.
struct Table<Kind> {
    rows: Vec<(Kind, Regex)>,
}

impl<Kind: Copy> Table<Kind> {
    fn compile(patterns: &[(Kind, &str)]) -> Self {
        let mut rows = Vec::new();
        for &(kind, pattern) in patterns {
            // In the tables, `\w` is an ASCII letter and `\d` is an ASCII digit.
            let ascii_pattern = pattern.replace(r"\w", "[A-Za-z]").replace(r"\d", "[0-9]");
            let regex = Regex::new(&ascii_pattern).expect("the patterns are fixed");
            rows.push((kind, regex));
        }
        Self { rows }
    }

    fn find<'a>(&self, line: &'a str) -> Option<Match<'a, Kind>> {
        for (kind, regex) in &self.rows {
            if let Some(found) = regex.find(line) {
                return Some(Match {
                    kind: *kind,
                    text: &line[found.start()..],
                });
            }
        }
        None
    }
}
