//! Tells whether a line that is no token was written by a runtime, and whether it is harmless.
//!
//! A list of the ways in which a runtime can fail is never complete. So this lists what is known to
//! be harmless, and anything else in a runtime's voice keeps a log from passing.

use std::sync::LazyLock;

use regex::Regex;

use super::Source;

const NAME: &str = "(?:Address|Leak|Thread|UndefinedBehavior|Memory|Type|Realtime\
                    |NumericalStability|DataFlow)Sanitizer";

/// How the messages begin after which a runtime goes on and sees all that it saw before. Each is
/// compared with what follows the pid and a leading `NameSanitizer: `.
const HARMLESS: &[&str] = &[
    // These are parts of a report, which is judged by itself.
    "HINT: |Hint: |The signal is caused by |Register values:",
    // These are warnings about false reports, or about the names in reports.
    "WARNING: ASan (doesn't fully support makecontext|is ignoring requested __asan_handle_no_ret)",
    "WARNING: .*[sS]ymbolizer|WARNING: (failed to fork|reading executable name failed)",
    "WARNING: (stack pointer not in stack range|LeakSanitizer gave up on indirect leaks)",
    "Dynamic linker not found|Multiple modules match|loaded array cookie from free-d memory",
    // An interceptor has let one call through.
    "WARNING: (unexpected .* in (printf|scanf) interceptor|failed decoding unknown ioctl)",
    r"WARNING: str[a-z]+\*? interceptors? (is|are) enabled",
    // An allocation has failed, and the program was told so.
    "WARNING: [A-Za-z]+Sanitizer(:.* allocation overflow| failed to allocate 0x)",
    "soft rss limit (un)?exhausted",
    // TSan starts the program again, and says so if that does not help.
    "WARNING: (Program is run with |ThreadSanitizer: memory layout is incompatible, possibly)",
    "Program is run with |Re-execing with ",
    // A thread was joined or detached that the runtime did not see start.
    "(Join|Detach) of non-existent thread",
    // `log_threads` prints these.
    r"(Stack|TLS|DTLS [0-9]+) at |Thread [0-9]+ not found in registry|Skipped [0-9]+ guard page",
    "Thread T?-?[0-9/]+ (was created by|has DTLS under destruction)",
    // `verbosity` prints these, and the options for statistics and coverage do.
    "[A-Za-z]+Sanitizer Init done|libc interceptors initialized|failed to intercept '",
    "Installed the sigaction|(R|Unr)egistered root region|checking for leaks|(A|Dea)ctivating ASan",
    r"T-?[0-9]+(:| TSDDtor| exited)|SetCurrentThread: |__tls_get_addr: |info->dlpi_name",
    "(Attached to|Detached from) thread |Using [^ ]+ (symbolizer|found at|at user-specified)",
    "reading suppressions file at|matched suppression '|Matched called_from_lib suppression",
    "forked new process|growing [a-z ]+: |suppressing report as doubled|ignoring signal ",
    "(periodic )?memory flush|flushing memory|RSS: |StackDepot|Started BackgroundThread",
    "Sanitizer: increasing stacksize|Trying to (un)?poison|(Un)?[pP]oisoning|contiguous_container",
    "SuspendAllThreads retry|BeforeFork |AfterFork |DTLS",
    "(Add|Remov)ed Global|SanitizerCoverage: .* PCs written",
    // A build system that lists its settings borrows the runtimes' form.
    r"(?i-u:(enabled|disabled|on|off|yes|no|passed|ok)\b)",
];

/// What a runtime says in `line`, unless that is known to be harmless.
pub fn unknown_message(line: &str, source: Source) -> Option<&str> {
    static AFTER_PID: LazyLock<Regex> = LazyLock::new(|| compile("==[0-9]+==[A-Za-z_]"));
    static GRAVE: LazyLock<Regex> = LazyLock::new(|| {
        compile(&format!(
            "(?:FATAL|ERROR): (?:Internal error: )?{NAME}[ :']"
        ))
    });
    static NAMED: LazyLock<Regex> =
        LazyLock::new(|| compile(&format!("WARNING: {NAME}: |{NAME}: [^ ]+ [^ ]+ [^ ]")));

    // A message without a line end is followed by the next on its line.
    let mut has_pid = false;
    for found in AFTER_PID.find_iter(line) {
        let message = &line[found.end() - 1..];
        if is_comparison(&line[..found.start()], message) {
            continue;
        }
        has_pid = true;
        if !is_harmless(message) {
            return Some(message);
        }
    }
    if has_pid {
        return None;
    }
    if let Some(found) = GRAVE.find(line)
        && !is_quotation(&line[..found.start()])
    {
        return Some(&line[found.start()..]);
    }
    // A test may say what it likes in its own output, and its runtimes have logs of their own.
    if source == Source::Output {
        return None;
    }
    let (before, message) = line.split_at(NAMED.find(line)?.start());
    let is_runtimes = can_precede_message(before) || message.contains("Dying");
    (is_runtimes && !is_harmless(message)).then_some(message)
}

/// True if the message itself says that it is about a failure.
pub fn is_grave(message: &str) -> bool {
    let mut words = ["ERROR", "FATAL", "Dying", "ABORTING"].iter();
    words.any(|word| message.contains(word))
}

pub fn is_harmless(message: &str) -> bool {
    static ANY: LazyLock<Regex> = LazyLock::new(|| {
        let messages = HARMLESS.join("|");
        compile(&format!("^(?:==[0-9]+==)?(?:{NAME}: )?(?:{messages})"))
    });
    ANY.is_match(message)
}

/// True for source code such as `a==1==b`.
fn is_comparison(before: &str, after: &str) -> bool {
    before.ends_with(|c: char| c.is_ascii_alphanumeric())
        && after.starts_with(|c: char| c.is_ascii_lowercase())
}

fn is_quotation(before: &str) -> bool {
    before.ends_with(['"', '\'', '`'])
}

/// True if `before` may be a line's prefix or a program's unfinished line. It is false for the
/// start of a sentence that mentions a sanitizer, and for the mark of a list or a comment.
fn can_precede_message(before: &str) -> bool {
    if !before.ends_with(' ') {
        return !is_quotation(before);
    }
    let Some(word) = before.split_whitespace().next_back() else {
        return true;
    };
    let is_prose = word.ends_with(char::is_lowercase);
    !is_prose && !matches!(word, "-" | "--" | "*" | "#" | "//" | "-->")
}

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns are fixed")
}
