//! What harness and the probe say to each other. docs/probe.md gives the formats.
//!
//! harness writes the [`Settings`] before a test starts. The probe appends an [`EventRecord`] for
//! whatever it sees, and at a [`Checkpoint`] it stops and waits for a [`Reply`]. All the words
//! come from `names.rs`, from which the probe's header is generated too.

mod checkpoint;
mod event;
mod names;
mod settings;

pub use checkpoint::{Canary, Checkpoint, HeapList, LeakList, Reply};
pub use event::{Allocator, Event, EventRecord, HookEvent};
pub use names::{
    CANARY_BLOCK_BYTES, CanaryState, EVENTS_FILE, HANDLE_LIST_PREFIX, HEAP_LOG_PREFIX,
    HEAP_REQUEST_PREFIX, HeapState, LIVE_HANDLES_PREFIX, PID_CLAIM_PREFIX, PROBE_THREAD_NAME,
    REPORT_LOG_PREFIX, SETTINGS_FILE, SETTINGS_VARIABLE, SNAPSHOT_LOG_PREFIX,
};

pub use settings::{Settings, split_preload};

/// The member of a set of names that is spelled `word`.
fn name_for<N: names::Name>(word: &str) -> Option<N> {
    N::ALL.iter().copied().find(|name| name.word() == word)
}
