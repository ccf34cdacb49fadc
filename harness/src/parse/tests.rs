use proptest::prelude::*;
use rstest::rstest;

use super::*;
use crate::finding::{Fingerprint, Reporter};

const USE_AFTER_FREE: &str = "\
=================================================================
==71==ERROR: AddressSanitizer: heap-use-after-free on address 0x10 at pc 0x20 bp 0x30 sp 0x40
READ of size 4 at 0x10 thread T0
    #0 0x401 in tool::flush(int) /src/tool.cpp:9:3
    #1 0x402 in main /src/main.cpp:4:1

0x10 is located 0 bytes inside of 8-byte region [0x10,0x18)
freed by thread T0 here:
    #0 0x403 in free (/bin/app+0x403)
    #1 0x404 in tool::drop() /src/tool.cpp:5:3

SUMMARY: AddressSanitizer: heap-use-after-free /src/tool.cpp:9:3 in tool::flush(int)
==71==ABORTING
";
const LEAKS: &str = "\
==72==ERROR: LeakSanitizer: detected memory leaks

Direct leak of 24 byte(s) in 2 object(s) allocated from:
    #0 0x501 in malloc (/bin/app+0x501)
    #1 0x502 in grow /src/buffer.c:7:1

Indirect leak of 8 byte(s) in 1 object(s) allocated from:
    #0 0x501 in malloc (/bin/app+0x501)
    #1 0x503  (/lib/libvendor.so.1+0x503)

-----------------------------------------------------
Suppressions used:
  count      bytes template
      3        300 operator new
-----------------------------------------------------

SUMMARY: AddressSanitizer: 32 byte(s) leaked in 3 allocation(s).
";
const UNDEFINED: &str = "\
/src/sum.c:3:9: runtime error: signed integer overflow: 1 + 2147483647 cannot be represented in type 'int'
    #0 0x601 in sum /src/sum.c:3:9

SUMMARY: UndefinedBehaviorSanitizer: undefined-behavior /src/sum.c:3:9 in
/src/sum.c:8:2: runtime error: shift exponent 40 is too large for 32-bit type 'int'
";
const RACE: &str = "\
==================
WARNING: ThreadSanitizer: data race (pid=73)
  Write of size 4 at 0x10 by thread T1:
    #0 count /src/race.c:5 (app+0x701)

  Previous read of size 4 at 0x10 by main thread:
    #0 main /src/race.c:9 (app+0x702)

SUMMARY: ThreadSanitizer: data race /src/race.c:5 in count
==================
";
const DEVICE: &str = "\
==74==ERROR: AddressSanitizer: heap-buffer-overflow on amdgpu device 1 at pc 0x801
WRITE of size 4 in workgroup id (3,0,7)
  #0 0x801 in store(int*) at /src/kernel.hip:6:8
 (inlined by) scale(int*) at /src/kernel.hip:12:3

Thread ids and accessed addresses:
08 : 0x90 09 : 0x94
==74==ABORTING
";

fn items(text: impl AsRef<[u8]>) -> Vec<Item> {
    let mut items = Vec::new();
    parse(text.as_ref(), |item| items.push(item)).unwrap();
    items
}

fn blocks(text: impl AsRef<[u8]>) -> Vec<Block> {
    items(text)
        .into_iter()
        .filter_map(|item| {
            if let Item::Block(block) = item {
                Some(*block)
            } else {
                None
            }
        })
        .collect()
}

/// Sorted, with each block's bytes and number of stacks. Anything that is not a block or a table is an error.
fn identities(text: &str) -> Vec<(Fingerprint, u64, usize)> {
    assert!(
        !items(text)
            .iter()
            .any(|item| matches!(item, Item::Diagnostic(_))),
        "{:?}",
        items(text)
    );
    let mut found: Vec<_> = blocks(text)
        .iter()
        .map(|block| (Fingerprint::of(block), block.bytes, block.stacks.len()))
        .collect();
    found.sort();
    found
}

fn everything() -> String {
    [USE_AFTER_FREE, LEAKS, UNDEFINED, RACE, DEVICE].concat()
}

#[test]
fn each_kind_of_report_is_typed() {
    let found = blocks(everything());
    let seen: Vec<_> = found
        .iter()
        .map(|block| {
            (
                block.reporter,
                &*block.kind,
                block.pid,
                block.stacks.len(),
                block.bytes,
            )
        })
        .collect();
    let expected = [
        (Reporter::Asan, "heap-use-after-free", Some(71), 2, 0),
        (Reporter::Lsan, "direct-leak", Some(72), 1, 24),
        (Reporter::Lsan, "indirect-leak", Some(72), 1, 8),
        (Reporter::Ubsan, "signed-integer-overflow", None, 1, 0),
        (Reporter::Ubsan, "invalid-shift-exponent", None, 0, 0),
        (Reporter::Tsan, "data-race", Some(73), 2, 0),
        (Reporter::Asan, "heap-buffer-overflow", Some(74), 1, 0),
    ];
    assert_eq!(seen, expected);
    let device = found[6].device.as_ref().unwrap();
    assert_eq!(
        (
            device.device,
            device.workgroup,
            &*device.lanes,
            found[6].frames().len()
        ),
        (1, Some([3, 0, 7]), &[8, 9][..], 2)
    );
    assert!(items(LEAKS).contains(&Item::LeakRuleTable(vec![RuleRow {
        pattern: "operator new".into(),
        objects: 3,
        bytes: 300
    }])));
}

#[rstest]
#[case::actions(|n, line: &str| format!("2026-01-02T03:04:{:02}.{n:07}Z {line}\n", n % 60))]
#[case::jenkins_and_ctest(|n, line: &str| format!("[2026-01-02T03:04:05.{n:03}Z] 17: {line}\r\n"))]
#[case::pytest(|_, line: &str| format!("E       {line}\n"))]
#[case::compose_quoted(|_, line: &str| format!("> gpu-job_1  | {line}\n"))]
#[case::tight_quote(|_, line: &str| format!(">{line}\n"))]
#[case::mpirun(|_, line: &str| format!("[1,0]<stderr>:{line}\n"))]
#[case::docker_build(|n, line: &str| format!("#12 {n}.042 {line}\n"))]
#[case::numbered(|n, line: &str| format!("{n:6}\t{line}\n"))]
#[case::grep(|n, line: &str| format!("night.log:{n}:{line}\n"))]
#[case::syslog(|n, line: &str| format!("Jan  2 03:04:{:02} node7 job[88]: {line}\n", n % 60))]
#[case::colour(|_, line: &str| format!("\x1b[1m\x1b[31m{line}\x1b[0m\n"))]
#[case::double_spaced(|_, line: &str| format!("{line}\r\r\n\n"))]
fn a_report_is_the_same_however_it_is_dressed(#[case] dress: fn(usize, &str) -> String) {
    let dressed: String = everything()
        .lines()
        .enumerate()
        .map(|(number, line)| dress(number, line))
        .collect();
    assert_eq!(identities(&dressed), identities(&everything()));
}

#[rstest]
#[case(
    "==1==ERROR: LeakSanitizer: detected memory leaks",
    DiagnosticKind::Fragment
)]
#[case("AddressSanitizer:DEADLYSIGNAL", DiagnosticKind::Fragment)]
#[case(
    "SUMMARY: AddressSanitizer: SEGV (<unknown module>)",
    DiagnosticKind::Fragment
)]
#[case(
    "==1==LeakSanitizer has encountered a fatal error.",
    DiagnosticKind::LeakCheckFailed
)]
#[case(
    "AddressSanitizer: CHECK failed: asan_rtl.cpp:12 \"((0)) != (0)\"",
    DiagnosticKind::CheckFailed
)]
#[case(
    "==1==ERROR: AddressSanitizer failed to allocate 0xdfff0001000 (15392894357504) bytes",
    DiagnosticKind::AddressSpace
)]
#[case(
    "LeakSanitizer: failed to parse suppressions",
    DiagnosticKind::BadRulesOrOptions
)]
fn a_runtime_in_diagnostic_is_noticed(#[case] line: &str, #[case] kind: DiagnosticKind) {
    assert!(
        matches!(&*items(line), [Item::Diagnostic(diagnostic)] if diagnostic.kind == kind),
        "{:?}",
        items(line)
    );
}

fn diagnostics(text: &str) -> Vec<DiagnosticKind> {
    let kind = |item| {
        if let Item::Diagnostic(diagnostic) = item {
            Some(diagnostic.kind)
        } else {
            None
        }
    };
    items(text).into_iter().filter_map(kind).collect()
}

#[rstest]
#[case("a.c:1:2: runtime error: b.c:3:4: runtime error: division by zero")]
#[case("panic: runtime error: no b.c:3:4: runtime error: division by zero")]
#[case("AddressSanitizer: on ==1==ERROR: AddressSanitizer: SEGV on unknown address")]
#[case("Direct leak of 1 byte(s) in 1 object(s) Memory access fault by GPU node-1")]
fn a_report_behind_another_on_its_line_is_not_lost_silently(#[case] line: &str) {
    assert_eq!(diagnostics(line), [DiagnosticKind::Fragment]);
}

/// A harmless trigger near the buffer's end moves the cut, here to each part of the report's first line.
#[test]
fn a_cut_through_a_long_line_loses_no_report_silently() {
    let report = "==1==ERROR: AddressSanitizer: SEGV";
    for cut in (0..report.len()).step_by(3) {
        let flood = "x".repeat(MAX_LINE_BYTES - 10_000);
        let line = format!("{flood}{report:<0$}ASAN: {flood}", 4096 + cut);
        assert!(
            diagnostics(&line) == [DiagnosticKind::PastLimit] || blocks(&line).len() == 1,
            "{cut}"
        );
    }
}

#[test]
fn every_row_of_a_table_counts_or_none_does() {
    let table = |rows: usize| format!("Suppressions used:\n{}-----\n", "1 2 a\n".repeat(rows));
    assert!(matches!(&*items(table(25_000)), [Item::LeakRuleTable(rows)] if rows.len() == 25_000));
    assert_eq!(diagnostics(&table(100_001)), [DiagnosticKind::PastLimit]);
}

#[test]
fn a_report_outlives_a_long_silence_as_far_as_it_goes() {
    let log = format!(
        "==1==ERROR: AddressSanitizer: SEGV\n#0 0x1 in f a.c:1\n{}#1 0x1 in g a.c:2",
        "=====\n".repeat(22_000)
    );
    assert_eq!(blocks(log)[0].frames().len(), 1);
}

#[test]
fn frames_and_stacks_past_their_limits_are_dropped_but_the_report_is_not() {
    let stack = |frames: usize| {
        (0..frames)
            .map(|number| format!("#{number} 0x1 in f a.c:1\n"))
            .collect::<String>()
    };
    let found = blocks(format!(
        "==1==ERROR: AddressSanitizer: SEGV\n{}{}",
        stack(300),
        stack(1).repeat(40)
    ));
    assert_eq!(
        (found.len(), found[0].stacks.len(), found[0].frames().len()),
        (1, 32, 256)
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn colour_may_fall_anywhere(at in any::<prop::sample::Index>()) {
        for text in [UNDEFINED, RACE, "Direct leak of 1 byte(s) in 1 object(s)"] {
            let (before, after) = text.split_at(at.index(text.len()));
            prop_assert_eq!(items(format!("{before}\x1b[01;31m\x1b[K{after}")), items(text));
        }
    }

    #[test]
    fn ranks_may_interleave_line_by_line(turns in prop::collection::vec(0_usize..3, 400)) {
        let texts = [everything(), [RACE, LEAKS, UNDEFINED].concat(), [LEAKS, USE_AFTER_FREE].concat()];
        let mut ranks: Vec<_> = texts.iter().map(|text| text.lines()).collect();
        let order = turns.into_iter().chain((0..3).flat_map(|rank| [rank; 80]));
        let mixed: String = order.filter_map(|rank| Some(format!("{}: {}\n", [1, 11, 12][rank], ranks[rank].next()?))).collect();
        prop_assert_eq!(identities(&mixed), identities(&texts.concat()));
    }

    #[test]
    fn a_report_is_found_wherever_it_falls_in_a_flood(slack in 0_usize..9000, line_ends in any::<bool>()) {
        let flood = if line_ends { "x\n" } else { "xx" }.repeat((256 << 9) - slack);
        prop_assert_eq!(blocks(flood + USE_AFTER_FREE.split_once('\n').unwrap().1).len(), 1);
    }

    #[test]
    fn damage_never_panics_and_never_invents_reports(edits in prop::collection::vec((0_usize..1800, 0_usize..30, prop::collection::vec(any::<u8>(), 0..6)), 1..8)) {
        let mut bytes = everything().into_bytes();
        for (at, length, noise) in edits {
            bytes.splice(at.min(bytes.len())..(at + length).min(bytes.len()), noise);
        }
        let found = blocks(bytes);
        // Seven reports, and the leak header, which reads as an error once it is damaged.
        prop_assert!(found.len() <= 8);
        found.into_iter().for_each(|block| drop(crate::finding::Finding::new(block, None).headline()));
    }
}
