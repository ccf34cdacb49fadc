//! What the runtimes report: blocks as they were printed, and the findings that they merge into.

mod fingerprint;
mod frame;
mod function_name;
mod identity;
mod merge;
#[cfg(test)]
mod properties;

use serde::{Deserialize, Serialize};

pub use fingerprint::{FINGERPRINT_VERSION, Fingerprint};
pub use frame::{Frame, Owner, PROBE_FILE_NAME};
pub use function_name::qualified_name;
pub use identity::{ByIdentity, Identity};
pub use merge::{Disposition, Excuse, Finding, Findings, MAX_PER_RUN, MAX_PER_TEST};

/// Who reported it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reporter {
    Asan,
    Lsan,
    Ubsan,
    Tsan,
    /// The GPU driver or runtime.
    Gpu,
    /// A sanitizer that harness does not run, such as MSan.
    Other,
}

impl Reporter {
    pub fn name(self) -> &'static str {
        match self {
            Self::Asan => "asan",
            Self::Lsan => "lsan",
            Self::Ubsan => "ubsan",
            Self::Tsan => "tsan",
            Self::Gpu => "gpu",
            Self::Other => "other",
        }
    }
}

#[derive(
    Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema,
)]
pub struct Stack {
    /// The line above it, such as "freed by thread T0 here:".
    pub title: String,
    pub frames: Vec<Frame>,
}

/// Where on a GPU a device-side ASan report happened.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct DeviceAccess {
    pub device: u32,
    pub workgroup: Option<[u64; 3]>,
    pub lanes: Vec<u32>,
}

/// One report: a leak entry, a `runtime error:`, an ASan or TSan error, or a GPU fault line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub reporter: Reporter,
    pub kind: String,
    pub pid: Option<u32>,
    pub message: String,
    pub details: Vec<String>,
    pub stacks: Vec<Stack>,
    pub bytes: u64,
    pub objects: u64,
    /// The source position in a UBSan report's first line.
    pub position: Option<Frame>,
    pub device: Option<DeviceAccess>,
}

pub const DIRECT_LEAK: &str = "direct-leak";
pub const INDIRECT_LEAK: &str = "indirect-leak";

impl Block {
    pub fn new(reporter: Reporter, kind: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            reporter,
            kind: kind.into(),
            pid: None,
            message: message.into(),
            details: Vec::new(),
            stacks: Vec::new(),
            bytes: 0,
            objects: 0,
            position: None,
            device: None,
        }
    }

    pub fn is_leak(&self) -> bool {
        self.kind == DIRECT_LEAK || self.kind == INDIRECT_LEAK
    }

    /// Where it happened, or where the leaked memory was allocated.
    pub fn frames(&self) -> &[Frame] {
        self.stacks
            .first()
            .map_or(self.position.as_slice(), |stack| &stack.frames)
    }
}

/// The first frame in the user's code, or failing that the first outside the runtime.
pub fn leading_frame(frames: &[Frame]) -> Option<&Frame> {
    let program = || {
        frames
            .iter()
            .filter(|frame| frame.owner() == Owner::Program)
    };
    let own_code = program().find(|frame| !frame.is_installed());
    own_code
        .or_else(|| program().next())
        .or_else(|| frames.iter().find(|frame| frame.owner() == Owner::System))
}
