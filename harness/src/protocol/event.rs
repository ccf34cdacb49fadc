//! The records of the event file, which probe/base/record.c writes.

use super::checkpoint::Checkpoint;
use super::name_for;
use super::names::{CanaryState, EventName};
use crate::sanitizer::Sanitizer;

/// Something that the probe saw or did in one process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Another process of the test has had this pid, so this one goes by a number above all pids.
    Alias { pid: u32 },
    /// The probe has entered a new program image, before any of its code has run.
    Start { program: String },
    /// The process is a new child that `fork` made.
    Fork { parent: u32 },
    /// The process is about to become another program.
    Exec { program: String },
    /// `posix_spawn` made the process. Its parent writes this, perhaps after the child's `Start`.
    Spawned { program: String },
    /// An `exec` or `daemon` failed, so the image runs on and owes another leak check.
    Resumed,
    /// The libraries' constructors have run, and the program's own code comes next.
    Main,
    /// The image has ended in a way that the probe saw, and has nothing more to run.
    End,
    /// A runtime is ending the process. After `End`, it is TSan replacing the exit status.
    Died,

    /// The image has this runtime, in the module at `path`.
    Runtime { kind: Sanitizer, path: String },
    /// The runtime was put first in `LD_PRELOAD` for this process.
    Preloaded,
    /// The image has more than one runtime.
    MixedRuntimes,
    /// Something changed this options variable, and the probe appended the forced options again.
    OptionsChanged { variable: String },
    /// A variable's options are not just harness's. `list` has those that are compiled in, and then
    /// those of the environment.
    Options { variable: Sanitizer, list: String },
    /// `__asan_default_suppressions` or `__tsan_default_suppressions` returns these rules.
    BuiltInReportRules { rules: String },
    /// ASan says that it does not look for a use after return.
    NoUseAfterReturn,
    /// This allocator does not take each of its blocks from the runtime.
    OwnAllocator(Allocator),
    /// The error that was planted for this sanitizer was not reported.
    Unreported(Sanitizer),
    /// The trial of this sanitizer or allocator had no result.
    Untried { subject: String },
    /// Standard error leads here, as `/proc` names it.
    Output { target: String },
    /// The runtime's reports go to a place outside the test's folder, which need not be a file.
    ForeignLog { path: String },

    /// This module is loaded. The same one may be recorded many times.
    Module { path: String },
    /// The program asked `dlopen` for this library, with or without `RTLD_DEEPBIND`.
    Dlopen { library: String, is_deepbind: bool },
    /// The probe could not make this module write an LLVM profile.
    Unflushed { module: String },
    /// Something happened to the attach hooks of the tool at this path.
    Hook { tool: String, event: HookEvent },

    /// `__lsan_default_suppressions` returns these rules.
    BuiltInRules { rules: String },
    /// `malloc` is not the runtime's.
    NotIntercepted,
    /// `__lsan_disable` was left on, in a thread that could plant no canary.
    Untracked,
    /// The process has switched to a stack of its own making.
    Fiber,
    /// The rounds that follow do or do not have a canary in them.
    Canary(CanaryState),
    /// One round of a leak check begins, and writes to this file in the log folder.
    Checking { log: String },
    /// The leak check never got the allocator's locks.
    Stuck,
    /// The leak check has returned from all its rounds.
    Checked,

    /// The process is about to ask harness.
    CheckpointReached(Checkpoint),
    /// The process got a whole reply that it understood.
    CheckpointAnswered(Checkpoint),

    /// The text of a record whose word is not known, or whose detail does not fit its word.
    Unknown(String),
}

/// `malloc` or `operator new`, and the name of the module that defines it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocator {
    pub function: String,
    pub module: String,
}

/// A step in the life of a tool's attach hooks. The probe watches them only in an `attach:` test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookEvent {
    /// Its `rocprofiler_configure_attach` has returned.
    Configured { has_detach: bool },
    /// Its attach hook is being called.
    Attaching,
    /// Its detach hook is being called.
    Detaching,
    /// Its detach hook has returned.
    Detached,
}

/// One record of the event file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventRecord {
    /// The process that the event is about, by its pid or its alias. Only an `Unknown` event can lack one.
    pub pid: Option<u32>,
    pub event: Event,
}

impl EventRecord {
    /// Reads `PID\tEVENT\tDETAIL`, with or without the NUL that ends it.
    ///
    /// The probe writes a newline after each NUL, for people who read the file, so one may lead
    /// `record`. The newline at the very end of the file is no record, and must not be passed in.
    pub fn parse(record: &[u8]) -> Self {
        let after_newline = record.strip_prefix(b"\n").unwrap_or(record);
        let bytes = after_newline.strip_suffix(b"\0").unwrap_or(after_newline);
        let text = String::from_utf8_lossy(bytes);
        let Some((pid, rest)) = split_pid(&text) else {
            return Self {
                pid: None,
                event: Event::Unknown(text.into_owned()),
            };
        };
        Self {
            pid: Some(pid),
            event: parse_event(rest).unwrap_or_else(|| Event::Unknown(rest.to_owned())),
        }
    }
}

fn split_pid(text: &str) -> Option<(u32, &str)> {
    let (pid, rest) = text.split_once('\t')?;
    Some((pid.parse().ok()?, rest))
}

/// Reads `EVENT\tDETAIL`.
fn parse_event(text: &str) -> Option<Event> {
    let (word, raw_detail) = text.split_once('\t')?;
    let detail = raw_detail.to_owned();
    let event = match name_for(word)? {
        EventName::Alias => Event::Alias {
            pid: detail.parse().ok()?,
        },
        EventName::Start => Event::Start { program: detail },
        EventName::Fork => Event::Fork {
            parent: detail.parse().ok()?,
        },
        EventName::Exec => Event::Exec { program: detail },
        EventName::Spawned => Event::Spawned { program: detail },
        EventName::Resumed => without_detail(Event::Resumed, &detail)?,
        EventName::Main => without_detail(Event::Main, &detail)?,
        EventName::End => without_detail(Event::End, &detail)?,
        EventName::Died => without_detail(Event::Died, &detail)?,
        EventName::Asan => runtime(Sanitizer::Asan, detail),
        EventName::Lsan => runtime(Sanitizer::Lsan, detail),
        EventName::Tsan => runtime(Sanitizer::Tsan, detail),
        EventName::Ubsan => runtime(Sanitizer::Ubsan, detail),
        EventName::Preloaded => without_detail(Event::Preloaded, &detail)?,
        EventName::MixedRuntimes => without_detail(Event::MixedRuntimes, &detail)?,
        EventName::OptionsChanged => Event::OptionsChanged { variable: detail },
        EventName::Options => {
            let (name, list) = detail.split_once('\t')?;
            let mut variables = Sanitizer::ALL.into_iter();
            Event::Options {
                variable: variables.find(|variable| variable.options_variable() == name)?,
                list: list.into(),
            }
        }
        EventName::BuiltInReportRules => Event::BuiltInReportRules { rules: detail },
        EventName::NoUseAfterReturn => without_detail(Event::NoUseAfterReturn, &detail)?,
        EventName::OwnAllocator => {
            let (function, module) = detail.split_once('\t')?;
            Event::OwnAllocator(Allocator {
                function: function.into(),
                module: module.into(),
            })
        }
        EventName::Unreported => Event::Unreported(detail.parse().ok()?),
        EventName::Untried => Event::Untried { subject: detail },
        EventName::Output => Event::Output { target: detail },
        EventName::ForeignLog => Event::ForeignLog { path: detail },
        EventName::Module => Event::Module { path: detail },
        EventName::Dlopen => Event::Dlopen {
            library: detail,
            is_deepbind: false,
        },
        EventName::Deepbind => Event::Dlopen {
            library: detail,
            is_deepbind: true,
        },
        EventName::Unflushed => Event::Unflushed { module: detail },
        EventName::HasDetach => hook(HookEvent::Configured { has_detach: true }, detail),
        EventName::HasNoDetach => hook(HookEvent::Configured { has_detach: false }, detail),
        EventName::Attaching => hook(HookEvent::Attaching, detail),
        EventName::Detaching => hook(HookEvent::Detaching, detail),
        EventName::Detached => hook(HookEvent::Detached, detail),
        EventName::BuiltInRules => Event::BuiltInRules { rules: detail },
        EventName::NotIntercepted => without_detail(Event::NotIntercepted, &detail)?,
        EventName::Untracked => without_detail(Event::Untracked, &detail)?,
        EventName::Canary => Event::Canary(name_for(&detail)?),
        EventName::Checking => Event::Checking { log: detail },
        EventName::Fiber => without_detail(Event::Fiber, &detail)?,
        EventName::Stuck => without_detail(Event::Stuck, &detail)?,
        EventName::Checked => without_detail(Event::Checked, &detail)?,
        EventName::CheckpointReached => {
            Event::CheckpointReached(Checkpoint::from_description(&detail)?)
        }
        EventName::CheckpointAnswered => {
            Event::CheckpointAnswered(Checkpoint::from_description(&detail)?)
        }
    };
    Some(event)
}

fn runtime(kind: Sanitizer, path: String) -> Event {
    Event::Runtime { kind, path }
}

fn hook(event: HookEvent, tool: String) -> Event {
    Event::Hook { tool, event }
}

/// An event that carries nothing is only known when nothing follows its word.
fn without_detail(event: Event, detail: &str) -> Option<Event> {
    if detail.is_empty() { Some(event) } else { None }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;
    use crate::protocol::names::Name;

    #[rstest]
    #[case(b"7\tmain\t", Event::Main)]
    #[case(b"\n7\tmain\t\0", Event::Main)]
    #[case(b"7\tfork\t6", Event::Fork { parent: 6 })]
    #[case(b"7\tstart\t/a\tb\n", Event::Start { program: "/a\tb\n".into() })]
    #[case(b"7\tmodule\t/\xff", Event::Module { path: "/\u{fffd}".into() })]
    #[case(b"7\ttsan\t/a", Event::Runtime { kind: Sanitizer::Tsan, path: "/a".into() })]
    #[case(b"7\tdeepbind\ta", Event::Dlopen { library: "a".into(), is_deepbind: true })]
    #[case(b"7\tcanary\tproven", Event::Canary(CanaryState::Proven))]
    #[case(
        b"7\tcheckpoint-answered\tcycle-ended\t2",
        Event::CheckpointAnswered(Checkpoint::CycleEnded(2))
    )]
    fn a_record_gives_its_pid_and_a_typed_event(#[case] record: &[u8], #[case] event: Event) {
        let pid = Some(7);
        assert_eq!(EventRecord::parse(record), EventRecord { pid, event });
    }

    #[rstest]
    #[case::unknown_word("novel\t")]
    #[case::cut_short("checked")]
    #[case::run_into_the_next("checked\t8\tmain\t")]
    #[case::parent_is_no_number("fork\tx")]
    #[case::unknown_canary("canary\teaten")]
    #[case::unknown_checkpoint("checkpoint-reached\tnovel\t1")]
    fn what_does_not_parse_is_unknown(#[case] text: &str) {
        let expected = EventRecord {
            pid: Some(7),
            event: Event::Unknown(text.into()),
        };
        let record = format!("7\t{text}");
        assert_eq!(EventRecord::parse(record.as_bytes()), expected);
    }

    #[rstest]
    fn a_record_without_a_pid_is_unknown(#[values("", "7", "-1\tmain\t", "x\tmain\t")] text: &str) {
        let expected = EventRecord {
            pid: None,
            event: Event::Unknown(text.into()),
        };
        assert_eq!(EventRecord::parse(text.as_bytes()), expected);
    }

    #[test]
    fn every_word_gives_an_event_of_its_own() {
        let details = [
            "",
            "1",
            "planted",
            "asan",
            "cycle-ended\t1",
            "ASAN_OPTIONS\ta=1",
        ];
        let mut seen = Vec::new();
        for name in EventName::ALL {
            let event = details
                .iter()
                .find_map(|detail| parse_event(&format!("{}\t{detail}", name.word())))
                .unwrap();
            assert!(!seen.contains(&event), "{name:?} gives {event:?} again");
            seen.push(event);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_bytes_give_a_pid_or_an_unknown_event(bytes in any::<Vec<u8>>()) {
            let record = EventRecord::parse(&bytes);
            prop_assert!(record.pid.is_some() || matches!(record.event, Event::Unknown(_)));
        }
    }
}
