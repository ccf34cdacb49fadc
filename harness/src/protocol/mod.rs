//! What harness and the probe say to each other.

mod settings;

pub use settings::{EVENTS_FILE, ProbeSettings, SETTINGS_FILE, SETTINGS_VARIABLE, split_preload};
