//! A stack frame.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::owner::{INTERCEPTED, Owner};
use crate::text::base_name;

/// The probe's frames lie below `main`, so its name is chosen to match no plausible rule.
pub const PROBE_FILE_NAME: &str = "hrn-q7.so";
/// The shim's frames lie below each call that it tracks.
pub const SHIM_FILE_NAME: &str = "hrn-q8.so";

/// What the runtimes print, and match rules with, for an address that lies in no module.
pub const UNKNOWN_MODULE: &str = "<unknown module>";

const INSTALLATION_FOLDERS: &[&str] = &["/usr/lib", "/lib/", "/lib64/", "/opt/rocm"];

/// One line of a stack. What is not known is empty, or 0.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema,
)]
pub struct Frame {
    pub function: String,
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub module: String,
    /// The distance from the module's load address.
    pub offset: u64,
}

impl Frame {
    /// True if it has no source, or lies in a library that came with the system or with ROCm.
    pub fn is_installed(&self) -> bool {
        self.file.is_empty()
            || INSTALLATION_FOLDERS
                .iter()
                .any(|folder| self.module.starts_with(folder))
    }

    /// The texts that a rule is compared with, in the order in which the runtimes try them.
    pub fn names(&self) -> [Cow<'_, str>; 3] {
        // Newer runtimes print `malloc`, but match the interceptor's real name.
        let is_shortened =
            INTERCEPTED.contains(&self.function.as_str()) && self.owner() == Owner::Runtime;
        let function = if is_shortened {
            Cow::from(format!("__interceptor_{}", self.function))
        } else {
            Cow::from(&self.function)
        };
        [Cow::from(&self.module), function, Cow::from(&self.file)]
    }

    pub fn is_probe(&self) -> bool {
        base_name(&self.module) == PROBE_FILE_NAME
    }

    pub fn is_shim(&self) -> bool {
        base_name(&self.module) == SHIM_FILE_NAME
    }

    /// True for a frame that is there only because harness ran the program.
    pub fn is_ours(&self) -> bool {
        self.is_probe() || self.is_shim()
    }

    /// True if the two frames stand for one address, because a function was inlined there.
    pub fn is_at_same_site(&self, other: &Self) -> bool {
        !self.module.is_empty() && self.offset == other.offset && self.module == other.module
    }

    pub fn is_nameless(&self) -> bool {
        self.function.is_empty() && self.file.is_empty()
    }

    /// `file:line`, or `module+0xoffset` without debug info.
    pub fn place(&self) -> String {
        match (self.file.as_str(), self.line, self.module.as_str()) {
            ("", _, "") => UNKNOWN_MODULE.into(),
            ("", _, module) => format!("{module}+{:#x}", self.offset),
            (file, 0, _) => file.into(),
            (file, line, _) => format!("{file}:{line}"),
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.function.is_empty() {
            f.write_str(&self.place())
        } else {
            write!(f, "{} {}", self.function, self.place())
        }
    }
}

/// The first frame in the user's own code or, failing that, the first outside the runtime.
pub fn leading_frame(frames: &[Frame]) -> Option<&Frame> {
    let first_of = |owner| frames.iter().find(|frame| frame.owner() == owner);
    frames
        .iter()
        .find(|frame| !frame.is_installed() && frame.owner() == Owner::Program)
        .or_else(|| first_of(Owner::Program))
        .or_else(|| first_of(Owner::System))
}

/// The frames above those of the tool host, if the stack is that of a hosted tool.
///
/// The host is harness itself, whose functions' names hold a hash that each build changes. So its
/// frames can be no part of what identifies a finding.
pub fn above_host(frames: &[Frame]) -> &[Frame] {
    let Some(index) = frames.iter().position(is_of_host) else {
        return frames;
    };
    // The host calls a tool through libraries that are compiled into the same module.
    let module = &frames[index].module;
    let first_in_module = frames
        .iter()
        .position(|frame| !module.is_empty() && frame.module == *module);
    &frames[..first_in_module.unwrap_or(index)]
}

fn is_of_host(frame: &Frame) -> bool {
    frame.function.starts_with("harness::tool::host::")
        || frame.function.starts_with("harness::cli::")
}

/// A module's file name without the version of a shared library: `libhsa.so` for `libhsa.so.1.2`.
pub(super) fn unversioned_name(path: &str) -> &str {
    let name = base_name(path);
    match name.find(".so.") {
        Some(index) => &name[..index + ".so".len()],
        None => name,
    }
}
