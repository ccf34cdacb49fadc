use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::{Image, Replay};

const EVENTS: &[&str] = &[
    "start", "exec", "resumed", "main", "asan", "module", "checking", "checked", "end", "novel",
];
const PIDS: &[&str] = &["1", "1", "2", "x", "-1", ""];
const DETAILS: &[&str] = &["", "\t", "\t/a", "\té\tb"];

fn replay(records: impl IntoIterator<Item = String>) -> Vec<Image> {
    let mut replay = Replay::default();
    records.into_iter().for_each(|record| replay.add(&record));
    replay.images
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn other_processes_and_damaged_records_change_nothing(records in vec((select(PIDS), select(EVENTS), select(DETAILS)), 0..40)) {
        let written = |(pid, event, detail): &(&str, &str, &str)| format!("{pid}\t{event}{detail}");
        let among_others = replay(records.iter().map(written)).into_iter().filter(|image| image.pid == 1);
        let alone = replay(records.iter().filter(|(pid, _, detail)| *pid == "1" && !detail.is_empty()).map(written));
        prop_assert_eq!(format!("{:?}", among_others.collect::<Vec<_>>()), format!("{alone:?}"));
    }

    #[test]
    fn a_check_has_returned_only_if_nothing_began_after_it(events in vec(select(EVENTS), 0..12)) {
        let records = ["start"].iter().chain(&events).map(|event| format!("1\t{event}\ta"));
        let latest = events.iter().rfind(|event| ["start", "resumed", "checking", "checked"].contains(event));
        prop_assert_eq!(replay(records).last().unwrap().checks.returned, latest.is_some_and(|event| *event == "checked"));
    }
}
