//! The lines that open or close a report, and those that say a runtime is in diagnostic.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::Regex;

use super::search::Search;
use super::{Diagnostic, DiagnosticKind, frame, ubsan};
use crate::finding::{Block, DIRECT_LEAK, DeviceAccess, INDIRECT_LEAK, Reporter};
use crate::text;

const MAX_MESSAGE_CHARACTERS: usize = 1000;

pub enum Token<'a> {
    /// The first line of a report whose stacks follow.
    Opens(Box<Block>),
    /// A report that is one line.
    Whole(Box<Block>),
    LeaksFollow {
        pid: Option<u32>,
    },
    /// What follows the tool's name in a SUMMARY line.
    Summary(&'a str),
    Aborting,
    LeakRuleTable,
    RaceRuleTable,
    Scanning,
    Diagnostic(Diagnostic),
}

#[rustfmt::skip]
const TROUBLES: &[(DiagnosticKind, &str)] = &[
    (DiagnosticKind::RuntimeNotFirst, r"==\d+==ASan runtime does not come first"),
    (DiagnosticKind::MixedRuntimes, r"==\d+==Your application is linked against incompatible ASan runtimes"),
    (DiagnosticKind::AddressSpace, r"==\d+==(Shadow memory range interleaves|ReserveShadowMemoryRange failed)"),
    (DiagnosticKind::AddressSpace, r"ERROR: \w+Sanitizer failed to (allocate|deallocate|mmap) 0x"),
    (DiagnosticKind::AddressSpace, r"FATAL: \w+Sanitizer:? (unexpected memory mapping|unsupported VMA|can ?not mmap|memory layout)"),
    (DiagnosticKind::BadRulesOrOptions, r"\w+Sanitizer: (failed to (parse|read) suppressions|ERROR: (Flag parsing failed|expected '=')|ERROR: unterminated)"),
    (DiagnosticKind::LogUnwritable, r"ERROR: Can't open file: .*report"),
    (DiagnosticKind::DeepBind, r"==\d+==You are trying to dlopen a .* RTLD_DEEPBIND flag"),
    (DiagnosticKind::CheckFailed, r"\w*Sanitizer:? CHECK failed: \S+:\d+"),
    (DiagnosticKind::CheckFailed, r"\w+Sanitizer: nested bug in the same thread"),
    (DiagnosticKind::LeakCheckFailed, r"==\d+==LeakSanitizer has encountered a fatal error"),
    (DiagnosticKind::TooManyLeaks, r"Too many leaks! Only the first \d+"),
    (DiagnosticKind::ThreadNotSuspended, r"==\d+==Running thread \d+ was not suspended"),
    (DiagnosticKind::Fragment, r"\w+Sanitizer: ?DEADLYSIGNAL|ASAN:(DEADLYSIGNAL|SIGSEGV)"),
];

#[rustfmt::skip]
const GPU_FAULTS: &[(&str, &str)] = &[
    ("memory-access-fault", r"Memory access fault by GPU node-\d+.*"),
    ("hardware-exception", r"HW Exception by GPU node-\d+.*"),
    ("memory-critical-error", r"Memory critical error by agent node-\d+.*"),
    ("queue-abort", r"(Callback: Queue \S+|\S*callbackQueue) [aA]borting with error ?: .*"),
    ("lost-device-report", r"Hostcall: no handler found for service ID 4\b.*"),
];

/// Every line that `recognize` accepts contains one of these, so the reader can skip to the next.
#[rustfmt::skip]
pub static TRIGGERS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    // Only a leftmost search gets the vectorized prefilter.
    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build([
        "Sanitizer", "irect leak of ", "runtime error:", "Suppressions used:", "=Processing thread ", "=ABORTING",
        "ASan runtime", "Shadow memory range", "ReserveShadow", "Can't open file", "RTLD_DEEPBIND", "Too many leaks!",
        "was not suspended", "ASAN:", " by GPU node-", " by agent node-", "borting with error", "Hostcall: no handler",
    ])
    .expect("a fixed list of patterns")
});

fn compile<T: Copy>(table: &[(T, &str)]) -> Vec<(T, Regex)> {
    table
        .iter()
        .map(|&(value, pattern)| {
            (
                value,
                Regex::new(&pattern.replace(r"\w", "[A-Za-z]").replace(r"\d", "[0-9]"))
                    .expect("a fixed pattern"),
            )
        })
        .collect()
}

/// The token in `line`, and the prefix before it.
pub fn recognize(line: &str) -> Option<(&str, Token<'_>)> {
    leak_entry(line)
        .or_else(|| summary(line))
        .or_else(|| header(line))
        .or_else(|| undefined_behavior(line))
        .or_else(|| landmark(line))
        .or_else(|| rare_line(line).map(|token| ("", token)))
}

/// Writers that share a pipe can put several reports on one line, of which `recognize` takes one at most.
pub fn reports_begun(line: &str) -> usize {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        let starts = [
            r"(D|Ind)irect leak of [0-9]+ byte\(s\) in ",
            r"==[0-9]+==ERROR: [A-Za-z]+Sanitizer: ",
            r"WARNING: ThreadSanitizer: ",
            r":[0-9]+: runtime error:",
        ];
        let faults = GPU_FAULTS
            .iter()
            .map(|(_, pattern)| pattern.trim_end_matches(".*"));
        Regex::new(
            &starts
                .into_iter()
                .chain(faults)
                .collect::<Vec<_>>()
                .join("|"),
        )
        .expect("a fixed pattern")
    });
    START.find_iter(line).count()
}

impl Token<'_> {
    pub fn begins_report(&self) -> bool {
        matches!(
            self,
            Self::Opens(_) | Self::Whole(_) | Self::LeaksFollow { .. }
        )
    }
}

fn message(text: &str) -> String {
    text::one_line(text.trim(), MAX_MESSAGE_CHARACTERS)
}

fn leak_entry(line: &str) -> Option<(&str, Token<'_>)> {
    let (before, rest) = line.around_first("irect leak of ")?;
    let (prefix, kind) = before
        .strip_suffix('D')
        .zip(Some(DIRECT_LEAK))
        .or(before.strip_suffix("Ind").zip(Some(INDIRECT_LEAK)))?;
    let (bytes, rest) = rest.around_first(" byte(s) in ")?;
    let (objects, _) = rest.around_first(" object(s)")?;
    let (bytes, objects) = (bytes.parse().ok()?, objects.parse().ok()?);
    Some((
        prefix,
        Token::Opens(Box::new(Block {
            bytes,
            objects,
            ..Block::new(Reporter::Lsan, kind, "")
        })),
    ))
}

/// Splits "AddressSanitizer: REST".
fn tool(text: &str) -> Option<(Reporter, &str)> {
    let (name, rest) = text.around_first("Sanitizer: ")?;
    let reporter = match name {
        "Address" => Reporter::Asan,
        "Leak" => Reporter::Lsan,
        "UndefinedBehavior" => Reporter::Ubsan,
        "Thread" => Reporter::Tsan,
        "Memory" | "HWAddress" | "Type" | "Realtime" | "NumericalStability" => Reporter::Other,
        _ => return None,
    };
    Some((reporter, rest))
}

fn summary(line: &str) -> Option<(&str, Token<'_>)> {
    let (prefix, rest) = line.around_first("SUMMARY: ")?;
    Some((prefix, Token::Summary(tool(rest)?.1)))
}

/// Splits "PREFIX==PID==".
fn split_pid(text: &str) -> (&str, Option<u32>) {
    let split = || {
        let (prefix, pid) = text.trim_end().strip_suffix("==")?.around_last("==")?;
        Some((prefix, Some(pid.parse().ok()?)))
    };
    split().unwrap_or((text, None))
}

fn header(line: &str) -> Option<(&str, Token<'_>)> {
    let name = line.around_first("Sanitizer: ")?.0.len();
    let start = line[..name]
        .trim_end_matches(|c: char| c.is_ascii_alphabetic())
        .len();
    let (reporter, description) = tool(&line[start..])?;
    let error = line[..start].strip_suffix("ERROR: ");
    let (prefix, mut pid) = split_pid(error.or(line[..start].strip_suffix("WARNING: "))?);
    if description.starts_with("detected memory leaks") {
        return Some((prefix, Token::LeaksFollow { pid }));
    }
    let (description, kind) = match (error, reporter) {
        (None, Reporter::Tsan) => {
            let (description, tail) = description.around_last(" (pid=")?;
            pid = tail.split(')').next()?.parse().ok();
            (
                description,
                description.split(" (").next()?.replace(' ', "-"),
            )
        }
        (None, Reporter::Other) | (Some(_), _) => (description, error_kind(description)),
        (None, _) => return None,
    };
    let device = description
        .around_first(" on amdgpu device ")
        .map(|(_, rest)| DeviceAccess {
            device: rest
                .split(' ')
                .next()
                .and_then(|number| number.parse().ok())
                .unwrap_or_default(),
            ..DeviceAccess::default()
        });
    Some((
        prefix,
        Token::Opens(Box::new(Block {
            pid,
            device,
            ..Block::new(reporter, kind, message(description))
        })),
    ))
}

/// The word that the SUMMARY line would use, which a cut log lacks.
fn error_kind(description: &str) -> String {
    const PHRASES: &[(&str, &str)] = &[
        ("attempting double-free", "double-free"),
        ("attempting free on address", "bad-free"),
        (
            "attempting to call malloc_usable_size",
            "bad-malloc_usable_size",
        ),
        ("requested allocation size", "allocation-size-too-big"),
        ("allocator is out of memory", "out-of-memory"),
        ("out of memory", "out-of-memory"),
        ("calloc parameters overflow", "calloc-overflow"),
        ("reallocarray parameters overflow", "reallocarray-overflow"),
        (
            "invalid allocation alignment",
            "invalid-allocation-alignment",
        ),
        (
            "invalid alignment requested in aligned_alloc",
            "invalid-aligned-alloc-alignment",
        ),
        (
            "invalid alignment requested in posix_memalign",
            "invalid-posix-memalign-alignment",
        ),
    ];
    let phrase = PHRASES
        .iter()
        .find(|(phrase, _)| description.starts_with(phrase))
        .map(|(_, kind)| *kind);
    text::one_line(
        phrase
            .or(description.split([' ', ':']).next())
            .unwrap_or_default(),
        80,
    )
}

fn undefined_behavior(line: &str) -> Option<(&str, Token<'_>)> {
    let (before, description) = line.around_first(": runtime error:")?;
    let start = position_start(before);
    let place = &before[start..];
    let position = if place.starts_with('(') {
        frame::describe(place)
    } else {
        frame::position(place)
    };
    if position.line == 0 && position.module.is_empty() && !place.starts_with("<unknown>") {
        return None;
    }
    let block = Block::new(
        Reporter::Ubsan,
        ubsan::kind_of_message(description),
        message(description),
    );
    Some((
        &before[..start],
        Token::Opens(Box::new(Block {
            position: Some(position),
            ..block
        })),
    ))
}

/// Where `FILE:LINE:COLUMN` begins. The stack, if one follows, corrects a path with blanks.
fn position_start(before: &str) -> usize {
    if let Some(unknown) = before.rfind("<unknown>") {
        return unknown;
    }
    let file = before.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':');
    file.rfind([' ', '\t', ':', '>', '|', ']'])
        .map_or(0, |at| at + 1)
}

fn landmark(line: &str) -> Option<(&str, Token<'_>)> {
    let after_pid = |word: &str| {
        let (prefix, pid) = split_pid(line.around_first(word)?.0);
        pid.map(|_| prefix)
    };
    (line
        .strip_suffix("Suppressions used:")
        .map(|prefix| (prefix, Token::LeakRuleTable)))
    .or_else(|| {
        line.around_first("ThreadSanitizer: Matched ")
            .map(|(prefix, _)| (prefix, Token::RaceRuleTable))
    })
    .or_else(|| after_pid("Processing thread ").map(|prefix| (prefix, Token::Scanning)))
    .or_else(|| after_pid("ABORTING").map(|prefix| (prefix, Token::Aborting)))
}

fn rare_line(line: &str) -> Option<Token<'_>> {
    static TROUBLE_PATTERNS: LazyLock<Vec<(DiagnosticKind, Regex)>> =
        LazyLock::new(|| compile(TROUBLES));
    static FAULT_PATTERNS: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| compile(GPU_FAULTS));
    let fault = FAULT_PATTERNS.iter().find_map(|(kind, pattern)| {
        Some(Token::Whole(Box::new(Block::new(
            Reporter::Gpu,
            *kind,
            message(pattern.find(line)?.as_str()),
        ))))
    });
    fault.or_else(|| {
        TROUBLE_PATTERNS.iter().find_map(|(kind, pattern)| {
            let said = line[pattern.find(line)?.start()..]
                .trim_start_matches(|c: char| c == '=' || c.is_ascii_digit());
            Some(Token::Diagnostic(Diagnostic {
                kind: *kind,
                line: message(said),
            }))
        })
    })
}
