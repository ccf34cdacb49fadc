//! A log passes only if it was read whole, as text, and all that a runtime said in it is known.

use std::io::Write;

use base64::Engine;
use serde_json::json;

use crate::support::{Cc, Outcome, Sandbox, has, items, text};

fn with_last_words(sanitizer: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let recipe = format!("last_words.c -fsanitize={sanitizer}");
    sandbox.add_program("app", &Cc::gcc(), &recipe);
    sandbox
}

/// Saves what a shell line prints without harness.
fn save(sandbox: &Sandbox, log: &str, line: &str) {
    sandbox.prepare(&format!("({line}) >{log} 2>&1; true"));
}

/// The status of each test or, if it is unchecked, the code of its first problem.
fn verdicts(run: &Outcome) -> Vec<&str> {
    let mut verdicts = Vec::new();
    for test in run.list("tests") {
        verdicts.push(match text(&test["status"]) {
            "unchecked" => text(&items(&test["problems"])[0]["code"]),
            status => status,
        });
    }
    verdicts
}

#[test]
fn a_saved_death_is_quoted_and_its_cure_works() {
    let sandbox = with_last_words("address");
    let runtime = Cc::gcc().runtime("asan").unwrap();
    let cured_preload = format!("LD_PRELOAD={runtime} /bin/true");
    let rows = [
        (
            "ASAN_OPTIONS=hard_rss_limit_mb=50 ./app grow",
            "over-memory-limit",
        ),
        ("ASAN_OPTIONS=hard_rss_limit_mb=5000 ./app grow", "passed"),
        (
            "ASAN_OPTIONS=log_path=app/log ./app size-of-global",
            "runtime-log-unwritable",
        ),
        (
            "LD_PRELOAD=./gone/libasan.so.8 /bin/true",
            "runtime-not-loaded",
        ),
        (&cured_preload, "passed"),
        ("LD_PRELOAD=./gone/libother.so /bin/true", "passed"),
        ("./app stray-switch", "runtime-not-understood"),
        ("./app context", "passed"),
        (
            "ASAN_OPTIONS=verbosity=2:atexit=1 LSAN_OPTIONS=log_threads=1 ./app context",
            "passed",
        ),
    ];
    let mut command = String::from("triage");
    for (index, (line, _)) in rows.iter().enumerate() {
        save(&sandbox, &format!("{index}.log"), line);
        command += &format!(" {index}.log");
    }
    let run = sandbox.harness(&command).says("finishing a fiber switch");
    assert_eq!(verdicts(&run), rows.map(|(_, verdict)| verdict), "{run}");
}

#[test]
fn a_live_death_is_quoted_and_its_cure_works() {
    let run = with_last_words("address").run_suite(
        "--sanitizer asan",
        "tests:
          - {name: unknown, command: [./app, stray-switch]}
          - {name: harmless, command: [./app, context]}
          - {name: remark, command: [./app, remark]}",
    );
    assert_eq!(
        verdicts(&run),
        ["runtime-not-understood", "passed", "passed"]
    );
    run.says("finishing a fiber switch");

    let run = with_last_words("thread").run_suite(
        "--sanitizer tsan",
        "tests:
          - {name: late, command: [./app, thread-then-fork]}
          - {name: early, command: [./app, fork-then-thread]}",
    );
    assert_eq!(verdicts(&run), ["thread-after-fork", "passed"], "{run}");
}

#[test]
fn the_summary_names_a_kind_without_changing_its_fingerprint() {
    let sandbox = with_last_words("address");
    save(&sandbox, "whole.log", "./app size-of-global");
    save(&sandbox, "cut.log", "sed /SUMMARY/,\\$d whole.log");
    let whole = sandbox.harness("triage --out whole whole.log");
    let kind = &serde_json::from_str::<serde_json::Value>(&sandbox.read("whole/report.json"))
        .unwrap()["findings"][0]["kind"];
    assert_eq!(kind, "bad-__sanitizer_get_allocated_size", "{whole}");

    // The cut log gives the kind that stored baselines have.
    let cut = sandbox.harness("triage cut.log").exits(1);
    assert_eq!(cut.failing_kinds(), ["attempting"]);
    sandbox
        .harness("triage --out again --baseline harness-out/report.json whole.log")
        .exits(0);
}

fn packed_as_ctest_does(log: &str) -> String {
    let mut packer = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(log.as_bytes()).unwrap();
    base64::engine::general_purpose::STANDARD.encode(packer.finish().unwrap())
}

fn packed_xml(digits: &str) -> String {
    format!(
        "<?xml version=\"1.0\"?>\n<Site><Test>\
         <Log compression=\"gzip\" encoding=\"base64\">{digits}</Log></Test></Site>\n"
    )
}

fn as_records(log: &str, record: fn(&str) -> serde_json::Value) -> String {
    let mut records = String::new();
    for line in log.lines() {
        records += &format!("{}\n", record(line));
    }
    records
}

#[test]
fn a_wrapped_report_is_the_same_finding() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=thread");
    save(&sandbox, "plain", "TSAN_OPTIONS=color=always ./app race");
    let log = sandbox.read("plain");
    let escaped = quick_xml::escape::escape(&log).replace('\x1b', "[NON-XML-CHAR-0x1B]");
    let forms = [
        as_records(
            &log,
            |line| json!({"log": format!("{line}\n"), "stream": "stderr"}),
        ),
        as_records(
            &log,
            |line| json!({"MESSAGE": line.as_bytes(), "_CMDLINE": "app race"}),
        ),
        as_records(
            &log,
            |line| json!({"event": {"body": line}, "level": "info"}),
        ),
        format!("{{\"msg\": \"starting\"}}\n{log}{{\"msg\": \"done\"}}"),
        json!({"message": "ran", "stderr": log}).to_string(),
        format!(
            "{:#}",
            json!([{"textPayload": "ran"}, {"textPayload": log}])
        ),
        log.replace(' ', "\u{a0}"),
        packed_xml(&packed_as_ctest_does(&log)),
        format!("<testsuite><system-out>{escaped}</system-out></testsuite>"),
        format!("<testsuites><failure><![CDATA[{log}]]></failure></testsuites>"),
        log,
    ];
    for (index, form) in forms.iter().enumerate() {
        sandbox.write(&format!("logs/{index:02}"), form);
    }
    let run = sandbox.harness("triage logs").has_statuses(&["failed"; 11]);
    assert_eq!(run.numbers("findings", "occurrences"), [11], "{run}");
    assert_eq!(items(&run.list("findings")[0]["variants"]).len(), 1);
}

#[test]
fn a_wrapper_that_cannot_be_read_whole_never_passes() {
    let digits = packed_as_ctest_does(&"all is well\n".repeat(50));
    let whole = packed_xml(&digits);
    let rows = [
        (whole.clone(), "passed"),
        (whole.replace("</Site>", ""), "saved-log-unreadable"),
        (packed_xml(&digits[..20]), "saved-log-unreadable"),
        (packed_xml("not base64!"), "saved-log-unreadable"),
        (packed_xml(&packed_as_ctest_does("\0")), "not-text"),
        (format!("+ cat Test.xml\n{whole}"), "saved-log-packed"),
    ];
    let sandbox = Sandbox::new();
    for (index, (content, _)) in rows.iter().enumerate() {
        sandbox.write(&format!("logs/{index}"), content);
    }
    let run = sandbox.harness("triage logs");
    assert_eq!(verdicts(&run), rows.map(|(_, verdict)| verdict), "{run}");
}

#[test]
fn ctests_own_files_are_read_and_the_cure_for_a_shortened_one_works() {
    if !has("ctest") {
        return;
    }
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address,undefined");
    sandbox.write(
        "CMakeLists.txt",
        r#"cmake_minimum_required(VERSION 3.14)
        project(night NONE)
        set(MEMORYCHECK_TYPE AddressSanitizer)
        include(CTest)
        add_test(NAME stale COMMAND ${CMAKE_SOURCE_DIR}/app use-after-free)
        add_test(NAME wordy COMMAND sh -c "seq 2000; ${CMAKE_SOURCE_DIR}/app overflow")"#,
    );
    sandbox.prepare(
        "cmake -S . -B build >/dev/null && cd build && {
            ctest -R wordy --output-junit ../short.xml; cp Testing/Temporary/LastTest.log ..
            ctest -R stale -T MemCheck; ctest -R stale -T Test; cp Testing/2*/*.xml ..
        } >/dev/null 2>&1",
    );
    let run = sandbox.harness("triage Test.xml DynamicAnalysis.xml short.xml LastTest.log");
    let expected = ["failed", "failed", "saved-log-shortened", "failed"];
    assert_eq!(verdicts(&run), expected, "{run}");
    assert_eq!(run.failing_kinds().len(), 2, "{run}");
}

#[test]
fn the_logs_of_a_clean_run_pass() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address,undefined");
    let live = sandbox.harness("exec -- ./app thread").exits(0);
    sandbox.write("said.log", live.stdout + &live.stderr);
    sandbox
        .harness("triage --out again said.log harness-out/junit.xml harness-out/logs")
        .exits(0);
}

#[test]
fn a_tsan_rule_for_a_folder_gets_a_notice_whose_cure_works() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=thread");
    save(&sandbox, "a.log", "./app race");
    let under = |pattern: &str| {
        sandbox.write("a.supp", format!("race:{pattern}\n"));
        sandbox.harness("triage --suppressions a.supp a.log")
    };
    under("build/app$").exits(1).says("without its folder");
    under("/app$").exits(0);
}
