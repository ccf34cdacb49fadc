//! Makes the command of an `attach:` test's attacher.

use std::ffi::OsStr;

use super::PlanError;
use super::planner::Draft;
use crate::process::{AttachJob, PID_PLACEHOLDER};
use crate::protocol::split_preload;
use crate::sanitizer::Sanitizer;
use crate::suite::Late;

impl Draft<'_> {
    /// The attacher gets the test's environment, without anything of the sanitizer.
    pub fn attach_job(&self) -> Result<Option<AttachJob>, PlanError> {
        let Some(attach) = &self.test.attach else {
            return Ok(None);
        };
        let values_with_pid = |late: &Late| match late {
            Late::Pid => Ok(vec![char::from(PID_PLACEHOLDER).to_string().into()]),
            _ => (self.values)(late),
        };
        let mut attacher = self.invocation(attach.command.argv(&values_with_pid)?)?;
        let preload = attacher.variable("LD_PRELOAD").unwrap_or_default();
        let (_, libraries) = split_preload(&preload);
        if libraries.is_empty() {
            attacher.unset("LD_PRELOAD");
        } else {
            attacher.set("LD_PRELOAD", libraries.join(OsStr::new(":")));
        }
        for sanitizer in Sanitizer::ALL {
            attacher.unset(sanitizer.options_variable());
        }
        Ok(Some(AttachJob {
            attacher,
            ready_thread: attach.ready_thread.clone(),
            ready_output: attach.ready_output.as_ref().map(ToString::to_string),
            expect_output: attach
                .expect_output
                .iter()
                .map(ToString::to_string)
                .collect(),
            cycles: attach.cycles,
            hold: attach.hold,
            stop_signal: attach.stop_signal as i32,
        }))
    }
}
