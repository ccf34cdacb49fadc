//! What holds for any sequence of the probe's records.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::events::Replay;
use crate::protocol::EventRecord;

const KNOWN: &[&str] = &[
    "start\t/a",
    "exec\t/b",
    "resumed\t",
    "main\t",
    "asan\t/r",
    "module\té\tb",
    "checking\tlog",
    "checked\t",
    "end\t",
];
const UNKNOWN: &[&str] = &[
    "1\tnovel\t",
    "1\tchecked\tsoon",
    "1\tend",
    "x\tend\t",
    "-1\tend\t",
    "\t\t",
];

fn replay(records: impl IntoIterator<Item = String>) -> Replay {
    let mut replay = Replay::default();
    for record in records {
        replay.add(EventRecord::parse(record.as_bytes()));
    }
    replay
}

/// The images of process 1, as text.
fn first_process(replay: &Replay) -> String {
    let images: Vec<_> = replay
        .images
        .iter()
        .filter(|image| image.pid == 1)
        .collect();
    format!("{images:?}")
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn other_processes_change_nothing(records in vec((1..3, select(KNOWN)), 0..40)) {
        let written = |(pid, event): &(i32, &str)| format!("{pid}\t{event}");
        let among_others = replay(records.iter().map(written));
        let alone = replay(records.iter().filter(|(pid, _)| *pid == 1).map(written));
        prop_assert_eq!(first_process(&among_others), first_process(&alone));
        prop_assert!(among_others.unknown_events.is_empty());
    }

    #[test]
    fn an_unknown_record_is_noted_and_shows_nothing(
        events in vec(select(KNOWN), 0..12),
        unknown in select(UNKNOWN),
    ) {
        let known: Vec<String> = events.iter().map(|event| format!("1\t{event}")).collect();
        let with_unknown = replay(known.iter().cloned().chain([unknown.into()]));
        prop_assert_eq!(first_process(&with_unknown), first_process(&replay(known)));
        prop_assert_eq!(with_unknown.unknown_events.len(), 1);
    }

    #[test]
    fn a_check_has_returned_only_if_nothing_began_after_it(events in vec(select(KNOWN), 0..12)) {
        let records = KNOWN[..1].iter().chain(&events).map(|event| format!("1\t{event}"));
        let has_returned = replay(records).images.last().unwrap().checks.returned;
        let deciding = ["start\t/a", "resumed\t", "checking\tlog", "checked\t"];
        let latest = events.iter().rfind(|event| deciding.contains(event));
        prop_assert_eq!(has_returned, latest == Some(&"checked\t"));
    }
}
