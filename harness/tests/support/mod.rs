//! What the end-to-end tests share.
//!
//! A test makes a [`Sandbox`], puts programs that real compilers built into it, calls the real
//! binary there, and makes its assertions on the [`Outcome`].

mod browser;
mod compile;
mod outcome;
mod sandbox;
mod skip;

use std::time::{Duration, Instant};

pub use browser::Browser;
pub use compile::{Cc, compile, programs_folder};
pub use outcome::{Outcome, items, text};
pub use sandbox::Sandbox;
pub use skip::{has, skip};

/// The path of the binary under test.
pub const HARNESS: &str = env!("CARGO_BIN_EXE_harness");

/// The absolute path of a file in this repository.
pub fn repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// Waits until `condition` holds, and fails if it does not within a minute.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "waited a minute in vain");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Encodes `text` as Windows does, without adding a byte order mark.
pub fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}
