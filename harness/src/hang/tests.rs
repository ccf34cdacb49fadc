//! Tests of the parts that need no process.

use rstest::rstest;

use super::Activity::*;
use super::code::Mapping;
use super::diagnosis::phase_of;
use super::wait::{Awaited, Call, activity};
use super::*;
use crate::finding::Frame;

fn frames(functions: &str) -> Vec<Frame> {
    let frame = |function: &str| Frame {
        function: function.into(),
        file: "/src/a.c".into(),
        line: 1,
        ..Frame::default()
    };
    functions.split(' ').map(frame).collect()
}

fn thread(tid: u32, activity: Activity, waits_for: Option<u32>, functions: &str) -> NamedThread {
    NamedThread {
        thread: Thread {
            pid: tid / 10,
            tid,
            process: "app".into(),
            name: "app".into(),
            waits_for,
        },
        activity,
        stake: Stake::UnderTest,
        frames: frames(functions).into(),
    }
}

#[rstest]
#[case::lock("202 0x10 0x80 0x2 0x0 0x0 0x0 0x1 0x2", WaitingForThread)]
#[case::timed_lock("202 0x10 0x80 0x2 0x99 0x0 0x0 0x1 0x2", Sleeping)]
#[case::endless_poll("7 0x10 0x1 0xffffffff 0x0 0x0 0x0 0x1 0x2", WaitingForEvent)]
#[case::timed_poll("7 0x10 0x1 0x64 0x0 0x0 0x0 0x1 0x2", Sleeping)]
#[case::ioctl("16 0x3 0x1 0x0 0x0 0x0 0x0 0x1 0x2", Sleeping)]
#[case::page_fault("-1 0x1 0x2", Sleeping)]
fn a_call_tells_whether_its_wait_can_end_by_itself(#[case] line: &str, #[case] expected: Activity) {
    let call = Call::parse(line).unwrap();
    assert_eq!((call.stack_pointer, call.address), (1, 2));
    assert_eq!(activity('S', Some(call), false), expected);
}

#[rstest]
fn a_line_without_registers_is_no_call(#[values("running\n", "", "7", "7 0x1 z")] line: &str) {
    assert_eq!(Call::parse(line), None);
}

#[test]
fn a_thread_that_keeps_waking_is_running() {
    let lock = Call::parse("202 0x10 0x80 0x2 0x0 0x0 0x0 0x1 0x2");
    assert_eq!(activity('S', lock, true), Running);
}

#[rstest]
#[case::mutex("0x80 0x2", Some(Awaited::OwnerAt(0x18)))]
#[case::join("0x109 0x63", Some(Awaited::EndOf(99)))]
#[case::condition("0x189 0x0", None)]
fn a_futex_tells_whom_it_waits_for(#[case] arguments: &str, #[case] expected: Option<Awaited>) {
    let call = Call::parse(&format!("202 0x10 {arguments} 0x0 0x0 0x0 0x1 0x2"));
    assert_eq!(call.unwrap().awaited(), expected);
}

#[test]
fn only_executable_mappings_count() {
    let mapping = Mapping::parse("1000-2000 r-xp 00003000 fe:01 7     /a b/tool.so").unwrap();
    assert_eq!(mapping.module(), "/a b/tool.so");
    assert_eq!(
        (mapping.range, mapping.file_offset),
        (0x1000..0x2000, 0x3000)
    );
    assert_eq!(Mapping::parse("1000-2000 rw-p 00000000 00:00 0"), None);
}

#[test]
fn a_prologue_gives_the_size_of_its_frame() {
    // push rbp; mov rbp, rsp; push rbx; sub rsp, 0x28; call; push rax
    let code = b"\x55\x48\x89\xe5\x53\x48\x83\xec\x28\xe8\0\0\0\0\x50";
    assert_eq!(frame_pointer::least_frame_size(code), 8 + 0x28);
    assert!(frame_pointer::ends_with_call(&code[6..14]));
    assert!(!frame_pointer::ends_with_call(&code[..8]));
}

#[rstest]
#[case("work main", None)]
#[case("finalize main", None)]
#[case("flush rocprofiler_register_detach", Some(Phase::Detach))]
#[case("tool_init rocprofiler_register_attach", Some(Phase::Attach))]
#[case("finalize_tools exit main", Some(Phase::Finalize))]
#[case("close_files __cxa_finalize exit", Some(Phase::Exit))]
#[case("__lsan::CheckForLeaks() exit", Some(Phase::LeakCheck))]
fn frames_show_the_phase(#[case] functions: &str, #[case] phase: Option<Phase>) {
    assert_eq!(phase_of(&frames(functions)), phase);
}

#[test]
fn a_circle_comes_first_and_equal_stacks_are_merged() {
    let threads = vec![
        NamedThread {
            stake: Stake::Other,
            ..thread(20, Running, None, "shell")
        },
        thread(10, WaitingForThread, Some(11), "bystander"),
        thread(11, WaitingForThread, Some(12), "stop"),
        thread(12, WaitingForThread, Some(11), "drain"),
        thread(13, WaitingForThread, Some(11), "bystander"),
    ];
    let hang = Hang::of(threads, Vec::new(), Some(Phase::Detach));
    let titles: Vec<String> = hang.stacks.iter().map(HungStack::title).collect();
    let expected = [
        "thread 11 of app (pid 1): deadlocked, held up by thread 12",
        "thread 12 of app (pid 1): deadlocked, held up by thread 11",
        "2 threads of app (pid 1): waiting with no time limit, held up by thread 11",
        "thread 20 of app (pid 2): running",
    ];
    assert_eq!(titles, expected);
    let words = hang.diagnosis().to_string();
    assert_eq!(words, ": it deadlocked in detach, at `stop`");
}

#[rstest]
#[case::nobody_can_wake_it(11, WaitingForEvent, Outlook::Blocked)]
#[case::a_sleeper_may_wake_it(11, Sleeping, Outlook::Unknown)]
#[case::another_process_polls(21, Sleeping, Outlook::Blocked)]
#[case::work_goes_on(11, Running, Outlook::Running)]
fn a_wait_is_hopeless_only_if_nothing_can_end_it(
    #[case] tid: u32,
    #[case] other: Activity,
    #[case] outlook: Outlook,
) {
    let threads = vec![
        thread(10, WaitingForThread, None, "main"),
        thread(tid, other, None, "work"),
    ];
    assert_eq!(Hang::of(threads, Vec::new(), None).outlook, outlook);
}

#[test]
fn a_report_counts_what_it_leaves_out() {
    let threads = (0..60).map(|tid| thread(tid, Sleeping, None, &format!("f{tid}")));
    let hang = Hang::of(threads.collect(), Vec::new(), None);
    assert!(hang.in_full().contains("#0 f59 /src/a.c:1"));
    let abridged = hang.abridged();
    assert_eq!((abridged.stacks.len(), abridged.stacks_left_out), (50, 10));
}
