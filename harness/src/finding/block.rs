//! One report, as a runtime printed it.

use serde::{Deserialize, Serialize};

use super::{Frame, GROWTH};

pub const DIRECT_LEAK: &str = "direct-leak";
pub const INDIRECT_LEAK: &str = "indirect-leak";
/// A block from a kernel's own `malloc` that was never freed. ASan reports it, and not LSan.
pub const DEVICE_LEAK: &str = "device-leak";
/// A GPU resource that was acquired and never released. The shim reports it.
pub const HANDLE_LEAK: &str = "handle-leak";

/// Who reported it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Reporter {
    Asan,
    Lsan,
    Ubsan,
    Tsan,
    /// harness's own tracking of GPU handles.
    Handles,
    /// The GPU driver or runtime.
    Gpu,
    /// A sanitizer that harness does not run, such as MSan.
    Other,
}

impl Reporter {
    pub fn name(self) -> &'static str {
        self.into()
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
    /// The gtest case that the output shows to have been running when this error was reported.
    pub running_case: Option<String>,
}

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
            running_case: None,
        }
    }

    /// True for what a leak check lists, and for growth, which is all that second looks are about.
    pub fn is_leak(&self) -> bool {
        is_leak(&self.kind)
    }

    /// True for what leak rules are about.
    pub fn obeys_leak_rules(&self) -> bool {
        obeys_leak_rules(&self.kind)
    }

    /// True for a leak on the host or on a GPU.
    pub fn is_any_leak(&self) -> bool {
        self.obeys_leak_rules() || self.kind == DEVICE_LEAK
    }

    /// The stack at which it happened, or at which the leaked memory was allocated.
    pub fn frames(&self) -> &[Frame] {
        match self.stacks.first() {
            Some(stack) => &stack.frames,
            None => self.position.as_slice(),
        }
    }
}

pub(super) fn is_leak(kind: &str) -> bool {
    kind == DIRECT_LEAK || kind == INDIRECT_LEAK || kind == GROWTH
}

pub(super) fn obeys_leak_rules(kind: &str) -> bool {
    is_leak(kind) || kind == HANDLE_LEAK
}

/// A data race has two stacks of equal standing, and which of them comes first is chance.
pub(super) fn is_race(reporter: Reporter, kind: &str) -> bool {
    reporter == Reporter::Tsan && kind.starts_with("data-race")
}
