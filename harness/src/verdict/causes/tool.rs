//! What went wrong with a tool library.

use super::row::{CauseInfo, broken, unchecked};
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumCount))]
pub enum ToolCause {
    ToolNotLoaded(String),
    HostDidNotStart,
    ToolEndedProcess(String),
    ToolDidNotOpen(String),
    ToolHasNoEntryPoint,
    ToolDeclined,
    ToolCannotAttach,
    SdkRefusedTool { status: i32 },
    CyclesNeedAttachTest,
    ToolFinalizedEarly { cycles: u32 },
}

impl ToolCause {
    pub(super) fn info(&self) -> CauseInfo {
        match self {
            Self::ToolNotLoaded(tool) => unchecked(
                "tool-not-loaded",
                format!("no process loaded {tool}"),
                "ROCm drops a tool silently: check its path and dependencies, that the \
                   application starts a runtime that links rocprofiler-register, and that a \
                   ROCP_TOOL_LIBRARIES of your own with several tools ends in a colon",
            ),
            Self::HostDidNotStart => broken("host-did-not-start", "the host process did not start"),
            Self::ToolEndedProcess(call) => broken(
                "tool-ended-process",
                format!("the tool ended the process in {call}"),
            ),
            Self::ToolDidNotOpen(error) => broken(
                "tool-did-not-open",
                format!("the tool library did not load: {error}"),
            ),
            Self::ToolHasNoEntryPoint => broken(
                "tool-has-no-entry-point",
                "the library has no `rocprofiler_configure`",
            )
            .with_cure("export it with C linkage and default visibility"),
            Self::ToolDeclined => broken(
                "tool-declined",
                "the tool declined: `rocprofiler_configure` returned null",
            )
            .with_cure("give the test the `env` that enables the tool"),
            Self::ToolCannotAttach => broken(
                "tool-cannot-attach",
                "the tool has no attach hooks: `rocprofiler_configure_attach` is missing or \
                   declined",
            )
            .with_cure("set `attach_cycles: 0` for a tool that does not attach"),
            Self::SdkRefusedTool { status } => broken(
                "sdk-refused-tool",
                format!(
                    "the SDK refused the tool: `rocprofiler_force_configure` returned {status}"
                ),
            ),
            Self::CyclesNeedAttachTest => unchecked(
                "cycles-need-attach-test",
                "the tool links the rocprofiler SDK and was handed to it, so attach cycles need \
                   an `attach:` test",
                "remove `attach_cycles` here, and add such a test",
            ),
            Self::ToolFinalizedEarly { cycles } => broken(
                "tool-finalized-early",
                format!(
                    "the tool finalized itself after {}",
                    text::count(*cycles, "attach cycle")
                ),
            ),
        }
    }
}

#[cfg(test)]
super::manual::examples! {
    ToolCause;
    tool_not_loaded: Unchecked, ToolNotLoaded("TOOL".into());
    host_did_not_start: Broken, HostDidNotStart;
    tool_ended_process: Broken, ToolEndedProcess("CALL".into());
    tool_did_not_open: Broken, ToolDidNotOpen("ERROR".into());
    tool_has_no_entry_point: Broken, ToolHasNoEntryPoint;
    tool_declined: Broken, ToolDeclined;
    tool_cannot_attach: Broken, ToolCannotAttach;
    sdk_refused_tool: Broken, SdkRefusedTool { status: 1 };
    cycles_need_attach_test: Unchecked, CyclesNeedAttachTest;
    tool_finalized_early: Broken, ToolFinalizedEarly { cycles: 2 };
}
