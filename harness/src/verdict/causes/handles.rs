//! Why the GPU handles of a process are not all known.

use super::row::{CauseInfo, or_allow, unchecked};

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumCount))]
pub enum HandleCause {
    NotTracked { program: String },
    NotListed { program: String },
    Lost { program: String },
    Bypassed { program: String, library: String },
}

impl HandleCause {
    pub(super) fn info(&self) -> CauseInfo {
        let info = match self {
            Self::NotTracked { program } => unchecked(
                "handles-not-tracked",
                format!("{program} ran without the library that tracks handles"),
                "handles are tracked only on x86-64; elsewhere, set `track_handles: false`",
            ),
            Self::NotListed { program } => unchecked(
                "handles-not-listed",
                format!("{program} acquired GPU handles, and ended without listing those left"),
                or_allow("let it end by itself", program),
            ),
            Self::Lost { program } => unchecked(
                "handles-lost",
                format!("some of the calls that {program} made for GPU handles went untracked"),
                "give it more memory, and make no such call in a signal handler",
            ),
            Self::Bypassed { program, library } => unchecked(
                "handles-bypassed",
                format!(
                    "{program} loaded {library} with RTLD_DEEPBIND, so that library's calls for \
                     GPU handles cannot be seen"
                ),
                "load it without that flag, or set `track_handles: false`",
            ),
        };
        info.into_gap()
    }
}

#[cfg(test)]
super::manual::examples! {
    HandleCause;
    handles_not_tracked: Unchecked, NotTracked { program: "PROGRAM".into() };
    handles_not_listed: Unchecked, NotListed { program: "PROGRAM".into() };
    handles_lost: Unchecked, Lost { program: "PROGRAM".into() };
    handles_bypassed: Unchecked, Bypassed { program: "PROGRAM".into(), library: "LIBRARY".into() };
}
