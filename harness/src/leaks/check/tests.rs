//! The first list of a check, which has no addresses.

use super::*;
use crate::finding::{DIRECT_LEAK, Reporter};

const EXCUSED: LeakOwner = LeakOwner::Rule(Excusal {
    rule: RuleId(0),
    basis: Basis::Frame,
});

fn entry(kind: &str, owner: LeakOwner, address: Option<u64>) -> Entry {
    let mut block = Block::new(Reporter::Lsan, kind, "");
    block.bytes = 10;
    let objects = address.map(|address| LeakedObject { address, bytes: 10 });
    Entry {
        block,
        objects: Vec::from_iter(objects),
        owner,
    }
}

fn standing_and_excused_bytes(check: Check) -> (u64, u64) {
    let (standing, excused) = check.conclude();
    let excused_bytes = excused.listed().map(|(_, sighting)| sighting.bytes()).sum();
    (standing.iter().map(Sighting::bytes).sum(), excused_bytes)
}

#[test]
fn it_decides_alone_if_nothing_may_be_held() {
    let mut check = Check::default();
    let list = vec![
        entry(DIRECT_LEAK, LeakOwner::Program, None),
        entry(INDIRECT_LEAK, EXCUSED, None),
    ];
    assert_eq!(check.add_round(list, Cap::NotReached), Next::Done);
    assert_eq!(standing_and_excused_bytes(check), (10, 10));
}

#[test]
fn it_is_repeated_with_addresses_and_counted_once() {
    let list = |addresses: [Option<u64>; 2]| {
        vec![
            entry(DIRECT_LEAK, EXCUSED, addresses[0]),
            entry(INDIRECT_LEAK, LeakOwner::Program, addresses[1]),
        ]
    };
    let mut check = Check::default();
    assert_eq!(
        check.add_round(list([None, None]), Cap::NotReached),
        Next::Ignore(Vec::new())
    );
    assert_eq!(
        check.add_round(list([Some(1), Some(2)]), Cap::NotReached),
        Next::Ignore(vec![1])
    );
    assert_eq!(check.add_round(Vec::new(), Cap::NotReached), Next::Done);
    assert_eq!(standing_and_excused_bytes(check), (0, 20));
}
