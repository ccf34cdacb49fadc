//! Keeps TSan from installing its fault handlers where it would crash in doing so.
//!
//! TSan installs them through the next `sigaction`, before it can serve a once-guard. rocprofv3's
//! tool library wraps `sigaction` under such a guard.

use std::path::Path;

use super::RuntimeChoice;
use super::planner::Draft;
use crate::binary;
use crate::process::Invocation;
use crate::sanitizer::{Sanitizer, UserOptions};
use crate::tool::rocprofv3;

const NO_HANDLERS: &str = "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:handle_sigill=0";

impl Draft<'_> {
    pub fn spare_tsan_its_handlers(
        &self,
        command: &Invocation,
        choice: &RuntimeChoice,
        user: &mut UserOptions,
    ) {
        if self.may_have_tsan_ahead_of_rocprofv3(command, choice) {
            user.add(Sanitizer::Tsan, NO_HANDLERS, Path::new(""));
            user.notices.push(
                "TSan cannot start ahead of rocprofv3's library with its fault handlers, so they \
                 are off: a crash breaks the test, but gets no report"
                    .into(),
            );
        }
    }

    /// Only a shared runtime that the application itself links is sure to lie behind the library.
    fn may_have_tsan_ahead_of_rocprofv3(
        &self,
        command: &Invocation,
        choice: &RuntimeChoice,
    ) -> bool {
        let Some(name) = rocprofv3::application(&command.argv) else {
            return false;
        };
        let path = self.find_program(name, command).ok();
        if let Some(application) = path.and_then(|path| self.planner.binaries.get(path))
            && application.is_sanitized()
        {
            return application.has_static_runtime
                && application.compiled_for.contains(Sanitizer::Tsan);
        }
        let preloaded = choice.path.as_deref().unwrap_or_default().to_string_lossy();
        binary::runtime_kind(&preloaded) == Some(Sanitizer::Tsan)
            || self.planner.settings.sanitizers.contains(Sanitizer::Tsan)
    }
}
