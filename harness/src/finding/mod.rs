//! What the runtimes report.
//!
//! A [`Block`] is one report as a runtime printed it. Blocks with one [`Fingerprint`] merge into a
//! [`Finding`]. A fingerprint is coarse on purpose, so that it survives a rebuild, and a finding
//! therefore lists a [`Variant`] for each different bug that it holds.

mod block;
mod curve;
mod findings;
mod fingerprint;
mod frame;
mod function_name;
mod identity;
mod kind;
mod merged;
mod origin;
mod owner;
#[cfg(test)]
mod properties;
mod sightings;
mod test_case;
mod variant;

pub use block::{
    Block, DEVICE_LEAK, DIRECT_LEAK, DeviceAccess, HANDLE_LEAK, INDIRECT_LEAK, Reporter, Stack,
};
pub use curve::{Curve, GROWTH};
pub use findings::{Findings, MAX_PER_RUN, MAX_PER_TEST};
pub use fingerprint::{FINGERPRINT_VERSION, Fingerprint};
pub use frame::{
    Frame, PROBE_FILE_NAME, SHIM_FILE_NAME, UNKNOWN_MODULE, above_host, leading_frame,
};
pub use function_name::qualified_name;
pub use identity::{ByIdentity, Identity};
pub use kind::{MAX_KIND_CHARACTERS, error_kind, is_stray_word};
pub use merged::{Disposition, Excuse, Finding};
pub use origin::{BLAMED_VARIABLE_MARK, Origin};
pub use owner::Owner;
pub use sightings::{Share, Sighting, Sightings};
pub use test_case::{CaseLog, CaseMark, MAX_CASES, TestCase, frames_of_cases};
pub use variant::Variant;
