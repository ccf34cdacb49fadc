//! The verdict table: every reason, other than a finding, for which a test does not pass.
//!
//! Each subject has a file, in which one match without `_` gives every cause its code, its status
//! and its words. Scripts match on the codes, so a code is never changed or used again. The words
//! may improve. In a cause, a `program` is a file name, and a `rule` is cited with its place.

mod attach;
mod blind;
mod conduct;
mod coverage;
mod device;
mod expected;
mod growth;
mod handles;
mod leak_check;
mod log;
#[cfg(test)]
mod manual;
mod row;
mod runtime;
mod sanitizer;
mod start;
mod tool;

pub use attach::AttachCause;
pub use blind::BlindCause;
pub use conduct::ConductCause;
pub use coverage::CoverageCause;
pub use device::DeviceCause;
pub use expected::ExpectedCause;
pub use growth::GrowthCause;
pub use handles::HandleCause;
pub use leak_check::LeakCheckCause;
pub use log::LogCause;
pub use runtime::RuntimeCause;
pub use sanitizer::SanitizerCause;
pub use start::StartCause;
pub use tool::ToolCause;

use crate::launch::PlanError;

macro_rules! subjects {
    ($($variant:ident($module:ident::$subject:ident),)+) => {
        /// Why a test does not pass.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Cause {
            $($variant($subject),)+
        }

        impl Cause {
            pub(super) fn info(&self) -> row::CauseInfo {
                match self {
                    $(Self::$variant(cause) => cause.info(),)+
                }
            }
        }

        $(
            impl From<$subject> for Cause {
                fn from(cause: $subject) -> Self {
                    Self::$variant(cause)
                }
            }
        )+

        #[cfg(test)]
        fn all_examples() -> Vec<Cause> {
            [$($module::examples::all()),+].concat()
        }
    };
}

subjects! {
    Start(start::StartCause),
    Device(device::DeviceCause),
    Conduct(conduct::ConductCause),
    Tool(tool::ToolCause),
    Attach(attach::AttachCause),
    Log(log::LogCause),
    Runtime(runtime::RuntimeCause),
    Sanitizer(sanitizer::SanitizerCause),
    LeakCheck(leak_check::LeakCheckCause),
    Handles(handles::HandleCause),
    Blind(blind::BlindCause),
    Growth(growth::GrowthCause),
    Expected(expected::ExpectedCause),
    Coverage(coverage::CoverageCause),
}

impl From<PlanError> for Cause {
    fn from(error: PlanError) -> Self {
        Self::Start(error.into())
    }
}
