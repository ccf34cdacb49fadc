//! Tests the parser as a whole, from the bytes of a log to its items.

use std::io;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use rstest::rstest;

use super::*;
use crate::finding::{Finding, Fingerprint, Reporter};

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
/src/sum.c:3:9: runtime error: signed integer overflow: 1 + 2147483647 \
cannot be represented in type 'int'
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

/// A log with one report of each kind.
fn everything() -> String {
    [USE_AFTER_FREE, LEAKS, UNDEFINED, RACE, DEVICE].concat()
}

fn items(log: impl AsRef<[u8]>) -> Vec<Item> {
    let mut items = Vec::new();
    parse(log.as_ref(), |item| items.push(item)).unwrap();
    items
}

fn blocks(log: impl AsRef<[u8]>) -> Vec<Block> {
    let mut blocks = Vec::new();
    for item in items(log) {
        if let Item::Block(block) = item {
            blocks.push(*block);
        }
    }
    blocks
}

fn diagnostics(log: &str) -> Vec<DiagnosticKind> {
    diagnostics_from(Source::Saved, log)
}

fn diagnostics_from(source: Source, log: &str) -> Vec<DiagnosticKind> {
    let mut kinds = Vec::new();
    let keep = |item| {
        if let Item::Diagnostic(diagnostic) = item {
            kinds.push(diagnostic.kind);
        }
    };
    parse_from(source, log.as_bytes(), keep).unwrap();
    kinds
}

/// The part of a block that must not depend on how its lines were prefixed or interleaved.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Essence {
    fingerprint: Fingerprint,
    bytes: u64,
    stack_count: usize,
}

/// The essence of each block, sorted. The log must hold no diagnostic.
fn essences(log: &str) -> Vec<Essence> {
    assert!(diagnostics(log).is_empty(), "{:?}", items(log));
    let mut essences = Vec::new();
    for block in blocks(log) {
        essences.push(Essence {
            fingerprint: Fingerprint::of(&block),
            bytes: block.bytes,
            stack_count: block.stacks.len(),
        });
    }
    essences.sort();
    essences
}

#[test]
fn each_kind_of_report_is_typed() {
    let expected = [
        (Reporter::Asan, "heap-use-after-free", Some(71), 2, 0),
        (Reporter::Lsan, "direct-leak", Some(72), 1, 24),
        (Reporter::Lsan, "indirect-leak", Some(72), 1, 8),
        (Reporter::Ubsan, "signed-integer-overflow", None, 1, 0),
        (Reporter::Ubsan, "invalid-shift-exponent", None, 0, 0),
        (Reporter::Tsan, "data-race", Some(73), 2, 0),
        (Reporter::Asan, "heap-buffer-overflow", Some(74), 1, 0),
    ];
    let found = blocks(everything());
    assert_eq!(found.len(), expected.len());
    for (block, (reporter, kind, pid, stack_count, bytes)) in found.iter().zip(expected) {
        assert_eq!(block.kind, kind);
        assert_eq!(block.reporter, reporter, "{kind}");
        assert_eq!(block.pid, pid, "{kind}");
        assert_eq!(block.stacks.len(), stack_count, "{kind}");
        assert_eq!(block.bytes, bytes, "{kind}");
    }
}

#[test]
fn a_device_report_has_its_workgroup_lanes_and_inlined_frames() {
    let block = blocks(everything()).pop().unwrap();
    assert_eq!(block.frames().len(), 2);
    let access = block.device.unwrap();
    assert_eq!(access.device, 1);
    assert_eq!(access.workgroup, Some([3, 0, 7]));
    assert_eq!(access.lanes, [8, 9]);
}

#[test]
fn the_table_of_leak_rules_is_read() {
    let row = RuleRow {
        pattern: "operator new".into(),
        objects: 3,
        bytes: 300,
    };
    assert!(items(LEAKS).contains(&Item::LeakRuleTable(vec![row])));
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
    let mut dressed = String::new();
    for (number, line) in everything().lines().enumerate() {
        dressed += &dress(number, line);
    }
    assert_eq!(essences(&dressed), essences(&everything()));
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
fn a_runtime_that_failed_is_noticed(#[case] line: &str, #[case] kind: DiagnosticKind) {
    assert_eq!(diagnostics(line), [kind]);
    assert_eq!(items(line).len(), 1, "{:?}", items(line));
}

#[rstest]
#[case("==9==A sentence that no runtime has said yet")]
#[case("==app==9==AddressSanitizer: Thread limit (4 threads) exceeded. Dying.")]
#[case("==9==LeakSanitizer: checking for leaks==9==Out of luck")]
#[case("==9==WARNING: found 1 unrecognized flag(s):")]
#[case("7: ThreadSanitizer: can't find longjmp buf")]
#[case("E   ThreadSanitizer: main thread finished with ignores enabled")]
#[case("testing forks ThreadSanitizer: clock allocator overflow (1*2). Dying.")]
#[case("waiting for it FATAL: ThreadSanitizer can not protect [1,2]")]
#[case("WARNING: ThreadSanitizer: data race")]
fn what_a_runtime_says_counts_unless_it_is_known_to_be_harmless(#[case] line: &str) {
    assert_eq!(diagnostics(line), [DiagnosticKind::NotUnderstood]);
}

#[rstest]
#[case("app: error while loading shared libraries: libtsan.so.2: wrong ELF class: ELFCLASS32")]
#[case("ERROR: ld.so: object '/a b/libclang_rt.asan.so' from LD_PRELOAD cannot be preloaded")]
#[case("OSError: /lib64/libtsan.so.0: cannot allocate memory in static TLS block")]
#[case("ImportError: libasan.so.8: cannot open shared object file: No such file or directory")]
#[case("app: symbol lookup error: libtool.so: undefined symbol: __asan_report_load4")]
#[case("app: libc.so.6: version `GLIBC_2.38' not found (required by /opt/libubsan.so.1)")]
fn the_loaders_word_about_a_runtime_counts_in_a_saved_log(#[case] line: &str) {
    assert_eq!(diagnostics(line), [DiagnosticKind::NotLoaded]);
    assert_eq!(diagnostics_from(Source::Output, line), []);
}

#[rstest]
#[case("The rest of the test output was removed since it exceeds the threshold of 9 bytes.")]
#[case("Job's log exceeded limit of 4194304 bytes.")]
#[case("This step has been truncated due to its large size.")]
#[case("...[truncated 1234 chars]...")]
fn a_note_that_output_was_left_out_is_noticed(#[case] line: &str) {
    assert_eq!(diagnostics(line), [DiagnosticKind::Shortened]);
}

#[rstest]
#[case("==9==ABORTING")]
#[case("ThreadSanitizer: reported 2 warnings")]
fn the_last_line_of_a_lost_report_is_noticed(#[case] line: &str) {
    assert_eq!(diagnostics(line), [DiagnosticKind::Fragment]);
    assert_eq!(diagnostics(&format!("{RACE}{RACE}{line}")), []);
}

#[rstest]
#[case("g++ -fsanitize=address -static-libasan AddressSanitizer.cpp /usr/lib/libasan.so.8")]
#[case("+ ASAN_OPTIONS=detect_leaks=1 LD_PRELOAD=/usr/lib/libasan.so.8 ./app")]
#[case("-- AddressSanitizer: requested for all targets")]
#[case("  ThreadSanitizer: OFF (set WITH_TSAN to change)")]
#[case("##[group]Run AddressSanitizer: build and test")]
#[case("1/3 Test #1: AddressSanitizer.FindsLeaks .......   Passed    0.10 sec")]
#[case("+ grep -c 'ERROR: AddressSanitizer' app.log")]
#[case("==9== Memcheck, a memory error detector")]
#[case("==9==Thread T0/9 was created by T-1")]
#[case("==9==Skipped 0 guard page(s) to obtain stack 0x1-0x2.")]
#[case("==PROF== Connected to process 9")]
#[case("assert a==1==b")]
#[case("Collecting numpy==2.0==")]
#[case("ERROR: Can't open file: settings.ini")]
#[case("app: error while loading shared libraries: libz.so.1: cannot open shared object file")]
#[case("==9==WARNING: AddressSanitizer failed to allocate 0xffffffffff bytes")]
#[case("==9==WARNING: ASan is ignoring requested __asan_handle_no_return: stack type: default")]
#[case("***** Running under ThreadSanitizer v3 (pid 9) *****")]
fn talk_about_sanitizers_is_no_failure(#[case] line: &str) {
    assert_eq!(diagnostics(line), []);
}

#[test]
fn any_line_that_ends_a_runtimes_own_log_is_its_last_words() {
    let said = |log: &str| diagnostics_from(Source::RuntimeLog, log);
    assert_eq!(said("out of luck\n"), [DiagnosticKind::LastWords]);
    assert_eq!(said("==9==Out of luck\n"), [DiagnosticKind::LastWords]);
    assert_eq!(said("==9==ERROR: no luck"), [DiagnosticKind::NotUnderstood]);
    assert_eq!(said(&format!("out of luck\n{LEAKS}{RACE}")), []);
    assert_eq!(
        said("==9==Processing thread 9.\n==9==TLS at 0x1-0x2.\n"),
        []
    );
}

#[rstest]
#[case("a.c:1:2: runtime error: b.c:3:4: runtime error: division by zero")]
#[case("panic: runtime error: no b.c:3:4: runtime error: division by zero")]
#[case("AddressSanitizer: on ==1==ERROR: AddressSanitizer: SEGV on unknown address")]
#[case("Direct leak of 1 byte(s) in 1 object(s) Memory access fault by GPU node-1")]
fn a_report_behind_another_on_its_line_is_not_lost_silently(#[case] line: &str) {
    assert!(diagnostics(line).contains(&DiagnosticKind::Fragment));
}

#[test]
fn a_cut_through_a_long_line_loses_no_report_silently() {
    let report = "==1==ERROR: AddressSanitizer: SEGV";
    let flood = "x".repeat(MAX_LINE_BYTES - 10_000);
    for cut in (0..report.len()).step_by(3) {
        // The harmless trigger `ASAN:` near the buffer's end moves the cut to 4096 bytes before
        // it, which is `cut` bytes into the report.
        let width = 4096 + cut;
        let line = format!("{flood}{report:<width$}ASAN: {flood}");
        let is_reported_lost = diagnostics(&line).contains(&DiagnosticKind::PastLimit);
        assert!(is_reported_lost || blocks(&line).len() == 1, "{cut}");
    }
}

/// Gives its bytes, and then fails.
struct Failing<'a>(&'a [u8]);

impl io::Read for Failing<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 => Err(io::ErrorKind::InvalidData.into()),
            length => Ok(length),
        }
    }
}

#[test]
fn two_threads_find_what_one_does_and_pass_on_a_failure_to_read() {
    let round = everything() + &"the program's own words\n".repeat(400);
    let log = round.repeat(8 * MAX_LINE_BYTES / round.len());
    let mut found = Vec::new();
    let result = parse_saved(Failing(log.as_bytes()), &mut |item: Item| found.push(item));
    assert_eq!(result.unwrap_err().kind(), io::ErrorKind::InvalidData);
    assert!(found == items(log));
}

#[test]
fn a_runtime_error_keeps_its_notes_and_none_of_the_programs_words() {
    let log = "7: a.c:1:2: runtime error: misaligned address\n7: words\n7: 0x1: note: pointer\n";
    assert_eq!(blocks(log)[0].details, ["0x1: note: pointer"]);
}

fn leak_rule_table(row_count: usize) -> String {
    let rows = "1 2 a\n".repeat(row_count);
    format!("Suppressions used:\n{rows}-----\n")
}

#[test]
fn every_row_of_a_table_counts_or_none_does() {
    let long = items(leak_rule_table(25_000));
    assert!(matches!(&long[..], [Item::LeakRuleTable(rows)] if rows.len() == 25_000));
    assert_eq!(
        diagnostics(&leak_rule_table(100_001)),
        [DiagnosticKind::PastLimit]
    );
}

#[test]
fn a_report_outlives_a_long_silence_as_far_as_it_goes() {
    let silence = "=====\n".repeat(22_000);
    let log = format!(
        "==1==ERROR: AddressSanitizer: SEGV\n\
         #0 0x1 in f a.c:1\n\
         {silence}\
         #1 0x1 in g a.c:2"
    );
    assert_eq!(blocks(log)[0].frames().len(), 1);
}

fn stack(frame_count: usize) -> String {
    let mut stack = String::new();
    for number in 0..frame_count {
        stack += &format!("#{number} 0x1 in f a.c:1\n");
    }
    stack
}

#[test]
fn frames_and_stacks_past_their_limits_are_dropped_but_the_report_is_not() {
    let deep_stack = stack(300);
    let many_stacks = stack(1).repeat(40);
    let found = blocks(format!(
        "==1==ERROR: AddressSanitizer: SEGV\n{deep_stack}{many_stacks}"
    ));
    assert_eq!(found.len(), 1);
    assert_eq!(found[0].stacks.len(), 32);
    assert_eq!(found[0].frames().len(), 256);
}

/// Mixes three logs as a launcher does. Each of `turns` names the log that gives the next line,
/// and what is left of the logs follows.
fn interleave(logs: &[String; 3], mut turns: Vec<usize>) -> String {
    // Each rank's name starts like another's.
    const RANKS: [u32; 3] = [1, 11, 12];
    for (index, log) in logs.iter().enumerate() {
        turns.extend(vec![index; log.lines().count()]);
    }
    let mut unread: Vec<_> = logs.iter().map(|log| log.lines()).collect();
    let mut mixed = String::new();
    for index in turns {
        if let Some(line) = unread[index].next() {
            mixed += &format!("{}: {line}\n", RANKS[index]);
        }
    }
    mixed
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn colour_may_fall_anywhere(position in any::<Index>()) {
        for log in [UNDEFINED, RACE, "Direct leak of 1 byte(s) in 1 object(s)"] {
            let (before, after) = log.split_at(position.index(log.len()));
            prop_assert_eq!(items(format!("{before}\x1b[01;31m\x1b[K{after}")), items(log));
        }
    }

    #[test]
    fn ranks_may_interleave_line_by_line(turns in vec(0_usize..3, 400)) {
        let logs = [
            everything(),
            [RACE, LEAKS, UNDEFINED].concat(),
            [LEAKS, USE_AFTER_FREE].concat(),
        ];
        prop_assert_eq!(essences(&interleave(&logs, turns)), essences(&logs.concat()));
    }

    #[test]
    fn a_report_is_found_wherever_it_falls_in_a_flood(
        slack in 0_usize..9000,
        has_line_ends in any::<bool>(),
    ) {
        let two_bytes = if has_line_ends { "x\n" } else { "xx" };
        let flood = two_bytes.repeat(MAX_LINE_BYTES / 2 - slack);
        let (_ruler, report) = USE_AFTER_FREE.split_once('\n').unwrap();
        prop_assert_eq!(blocks(flood + report).len(), 1);
    }

    #[test]
    fn damage_never_panics_and_never_invents_reports(
        edits in vec((0_usize..1800, 0_usize..30, vec(any::<u8>(), 0..6)), 1..8),
    ) {
        let mut log = everything().into_bytes();
        for (index, length, noise) in edits {
            let start = index.min(log.len());
            let end = (index + length).min(log.len());
            log.splice(start..end, noise);
        }
        let found = blocks(log);
        // The log has seven reports, and the leak header reads as an eighth once it is damaged.
        prop_assert!(found.len() <= 8);
        for block in found {
            Finding::new(block, None).headline();
        }
    }
}
