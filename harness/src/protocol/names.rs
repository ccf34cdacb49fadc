//! Every name that both harness and the probe must spell the same way.
//!
//! `harness/build.rs` compiles this file too, and writes it out as the C header `protocol.h`.
//! So it may use nothing but the standard library.

/// The environment variable that names a test's log folder, and so switches the probe on.
pub const SETTINGS_VARIABLE: &str = "HARNESS_PROBE";
/// The file in the log folder from which the probe reads its settings.
pub const SETTINGS_FILE: &str = "probe-settings";
/// The file in the log folder to which the probe appends its events.
pub const EVENTS_FILE: &str = "probe-events";
/// The name of every log that a runtime opens by itself starts with this.
pub const REPORT_LOG_PREFIX: &str = "report";
/// This and the number of an attach cycle name the log of the heap snapshot after that cycle.
pub const SNAPSHOT_LOG_PREFIX: &str = "after-cycle.";
/// This and the number of an attach cycle name the list of all live blocks after that cycle.
pub const HEAP_LOG_PREFIX: &str = "live-heap.";
/// This and the same number name the list of the GPU handles that were live then.
pub const LIVE_HANDLES_PREFIX: &str = "live-handles.";
/// This and a pid name the link by which the supervisor asks that process for such a list.
pub const HEAP_REQUEST_PREFIX: &str = "list-heap.";
/// The name of the probe's own thread in the target of an `attach:` test.
pub const PROBE_THREAD_NAME: &str = "harness-probe";
/// This and a pid name the link by which the first process with that pid claims it.
pub const PID_CLAIM_PREFIX: &str = ".pid-";
/// This, a process's id and a time name the list of the handles that the process left.
pub const HANDLE_LIST_PREFIX: &str = "handles";
/// What precedes this mark in `LD_PRELOAD` is meant for one process, and not for its children.
/// The loader takes the mark for an ordinary separator.
pub const RELAUNCH_MARK: &str = ": :";
/// The size of each block of the canary.
pub const CANARY_BLOCK_BYTES: u64 = 90_007;

/// A closed set of words, which is an enum both in Rust and in C.
pub trait Name: Copy + 'static {
    /// Every member, in the order of the C enum.
    const ALL: &[Self];

    /// How the member is spelled in a file or on a socket.
    fn word(self) -> &'static str;
}

macro_rules! names {
    ($(#[$doc:meta])* $set:ident { $($member:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $set {
            $($member,)+
        }

        impl Name for $set {
            const ALL: &[Self] = &[$(Self::$member,)+];

            fn word(self) -> &'static str {
                match self {
                    $(Self::$member => $word,)+
                }
            }
        }
    };
}

names! {
    /// The words of the event file. `Event` says what each one means.
    EventName {
        Alias = "alias",
        Start = "start",
        Fork = "fork",
        Exec = "exec",
        Spawned = "spawned",
        Resumed = "resumed",
        Main = "main",
        End = "end",
        Died = "died",
        Asan = "asan",
        Lsan = "lsan",
        Tsan = "tsan",
        Ubsan = "ubsan",
        Preloaded = "preloaded",
        MixedRuntimes = "mixed-runtimes",
        OptionsChanged = "options-changed",
        Options = "options",
        BuiltInReportRules = "built-in-report-rules",
        NoUseAfterReturn = "no-use-after-return",
        OwnAllocator = "own-allocator",
        Unreported = "unreported",
        Untried = "untried",
        Output = "output",
        ForeignLog = "foreign-log",
        Module = "module",
        Dlopen = "dlopen",
        Deepbind = "deepbind",
        Unflushed = "unflushed",
        HasDetach = "has-detach",
        HasNoDetach = "has-no-detach",
        Attaching = "attaching",
        Detaching = "detaching",
        Detached = "detached",
        BuiltInRules = "built-in-rules",
        NotIntercepted = "not-intercepted",
        Untracked = "untracked",
        Fiber = "fiber",
        Canary = "canary",
        Checking = "checking",
        Stuck = "stuck",
        Checked = "checked",
        CheckpointReached = "checkpoint-reached",
        CheckpointAnswered = "checkpoint-answered",
    }
}

names! {
    /// Whether a leak check has a canary in it. With `Proven` it has none: it relies on the one
    /// that another process has planted for the same setup.
    CanaryState {
        Planted = "planted",
        Proven = "proven",
    }
}

names! {
    /// How the listing of all live blocks went. With `UnknownRuntime` the runtime's options were
    /// not found, and with `Locked` no copy of the process got its locks. `CopyFailed` stays last.
    HeapState {
        Listed = "listed",
        UnknownRuntime = "unknown-runtime",
        Locked = "locked",
        NotWritten = "not-written",
        TooManyStacks = "too-many-stacks",
        CopyFailed = "copy-failed",
    }
}

names! {
    /// The keys of the settings file that have one value. `Settings` says what each one means.
    SettingKey {
        Folder = "folder",
        RealFolder = "real_folder",
        Library = "library",
        Shim = "shim",
        Runtime = "runtime",
        Subject = "subject",
        ProofPrefix = "proof_prefix",
        CheckpointSocket = "checkpoint_socket",
        StopSignal = "stop_signal",
        HarnessPid = "harness_pid",
        PreloadInterpreters = "preload_interpreters",
        Coverage = "coverage",
        ListsHeap = "lists_heap",
        IsDebugged = "is_debugged",
        CheckLeaks = "check_leaks",
        ProveLeakCheck = "prove_leak_check",
        RuntimeHasLeakRules = "runtime_has_leak_rules",
        SystemFolders = "system_folders",
        Interpreters = "interpreters",
        Utilities = "utilities",
    }
}

names! {
    /// The keys that have one value for each options variable, as in `whole.ASAN_OPTIONS`.
    OptionGroup {
        Whole = "whole",
        Forced = "forced",
    }
}

names! {
    /// The places at which the probe stops and asks. `Checkpoint` says what each one means.
    CheckpointName {
        CycleEnded = "cycle-ended",
        HeapListed = "heap-listed",
        LeaksListed = "leaks-listed",
    }
}

names! {
    /// The first line of an answer. `Reply` says what each one means.
    ReplyName {
        Continue = "continue",
        Ignore = "ignore",
    }
}
