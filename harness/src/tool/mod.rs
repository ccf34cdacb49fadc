//! rocprofiler tool libraries: their ABI, the host that drives one without an application, and
//! commands that run rocprofv3.

mod abi;
pub mod host;
mod library;
mod lull;
pub mod rocprofv3;
mod roctx;
mod window;

use serde::{Deserialize, Serialize};

pub use lull::Lull;

/// The variable that lists the tool libraries for the SDK to load.
pub const TOOL_LIST: &str = "ROCP_TOOL_LIBRARIES";
/// The file in the test's log folder in which the host keeps its [`HostReport`].
pub const HOST_REPORT_FILE: &str = "host.json";

/// How far the host got.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostReport {
    /// The host was in this call to the tool when the process ended.
    In(String),
    /// The library could not be loaded, for the reason that the loader gave.
    DidNotLoad(String),
    /// The library does not define `rocprofiler_configure`.
    NoEntryPoint,
    /// `rocprofiler_configure` returned null.
    Declined,
    /// Cycles were asked for, and the tool has no attach hooks.
    CannotAttach,
    /// `rocprofiler_force_configure` returned this status.
    SdkRefused(i32),
    /// The tool links the SDK, which finalizes it at exit. That SDK has no roctx library.
    HandedToSdk,
    /// The SDK has the tool, and the loader gave this error about its roctx library.
    RoctxUnusable(String),
    /// The SDK has the tool, and got these calls to trace.
    Emitted(Markers),
    /// The tool went through its whole life.
    Finalized {
        /// How many times it was attached and detached.
        cycles: u32,
        /// How many threads that a detach or finalize started were still running after the grace.
        threads_left: usize,
    },
}

/// What the host emitted through roctx, in all its threads together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Markers {
    pub marks: usize,
    pub ranges: usize,
    pub threads: usize,
}
