//! rocprofiler tool libraries: the ABI, the host that drives one without an application, and rocprofv3.

mod abi;
pub mod host;
pub mod rocprofv3;

use serde::{Deserialize, Serialize};

/// In the test's log folder.
pub const HOST_REPORT_FILE: &str = "host.json";

/// How far the host got.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostReport {
    /// It was in this call when the process ended.
    In(String),
    DidNotLoad(String),
    NoEntryPoint,
    Declined,
    /// Cycles were asked for, and the tool has no attach hooks.
    CannotAttach,
    SdkRefused(i32),
    /// The tool links the SDK, which finalizes it at exit.
    HandedToSdk,
    Finalized {
        cycles: u32,
        threads_left: usize,
    },
}
