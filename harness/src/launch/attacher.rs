//! Makes the command of an `attach:` test's attacher, and keeps the target fit for it.

use std::ffi::OsStr;

use super::planner::Draft;
use super::{PlanError, Purpose, RuntimeChoice};
use crate::process::{AttachJob, HeapRequests, PID_PLACEHOLDER};
use crate::protocol::{HEAP_REQUEST_PREFIX, PROBE_THREAD_NAME, split_preload};
use crate::sanitizer::{Options, Sanitizer};
use crate::suite::Late;
use crate::suppressions::Rule;

impl Draft<'_> {
    /// The attacher gets the test's environment, without anything of the sanitizer.
    pub fn attach_job(&self, runtime: &RuntimeChoice) -> Result<Option<AttachJob>, PlanError> {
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
            runtime: runtime.path.clone(),
            ready_thread: attach.ready_thread.clone(),
            ready_output: attach.ready_output.as_ref().map(ToString::to_string),
            expect_output: attach
                .expect_output
                .iter()
                .map(ToString::to_string)
                .collect(),
            cycles: attach.cycles,
            heap_requests: self.test.max_growth.map(|_| HeapRequests {
                prefix: self.launch.folder.join(HEAP_REQUEST_PREFIX).into(),
                thread: PROBE_THREAD_NAME.into(),
            }),
            hold: attach.hold,
            stop_signal: attach.stop_signal as i32,
        }))
    }

    /// Turns the symbolizer off in a target that may report UB and live on. clang's is a child
    /// process, and gcc's maps each library a second time. Either misleads the next attach.
    ///
    /// harness names the frames itself. The probe's overrides.c turns the symbolizer on again in a
    /// process whose runtime has rules that are not known here.
    pub fn spare_target_the_symbolizer(&self, options: &mut Options) {
        let asked = &self.planner.settings.sanitizers;
        let may_have_ubsan = asked.is_empty() || asked.contains(Sanitizer::Ubsan);
        if self.test.attach.is_none() || !may_have_ubsan || self.runtime_matches_rules() {
            return;
        }
        for list in options
            .whole
            .values_mut()
            .chain(options.forced.values_mut())
        {
            *list = list.replace(":symbolize=1:", ":symbolize=0:");
        }
    }

    fn runtime_matches_rules(&self) -> bool {
        let rules = self.planner.rules.of_test(self.launch.position);
        self.launch.purpose == Purpose::OwnChecks
            || rules
                .iter()
                .any(|(_, rule)| !rules.holds_back(rule) && needs_symbolizer(rule))
    }
}

/// Whether a runtime matches the rule with the names of functions or of source files.
fn needs_symbolizer(rule: &Rule) -> bool {
    match rule.rule_type.sanitizer() {
        Sanitizer::Asan => rule.rule_type.name() == "interceptor_via_fun",
        Sanitizer::Ubsan => rule.rule_type.name() != "vptr_check",
        // harness applies the leak rules, and the probe gives TSan its symbolizer in any case.
        Sanitizer::Lsan | Sanitizer::Tsan => false,
    }
}
