//! A request survives being stored, and being written as a command line and parsed again.

use std::ffi::OsString;

use clap::{CommandFactory, Parser};
use rstest::rstest;

use super::{Cli, Command};
use crate::id::TestId;
use crate::record::{RunRequest, Source, StandardInput};

const COMMON: &str = "--sanitizer asan,ubsan --suppressions a.supp --suppressions=-b.supp \
    --samples s.prof --rocm-version 7.0.2 --out 'o u t' --baseline old --findings-only";
const LIVE: &str = "--no-leak-check --count-ubsan-rules --require-gpu --track-handles \
    --fail-on-skip --coverage --retries 2 \
    --timeout-multiplier 2.5 --unwinder slow --cc 'ccache clang'";
const RUN: &str = "--cxx c++ --runtime-linkage static --cache-dir cache --jobs 3 \
    --filter=-a --exclude b --label c --exclude-label d --shard 2/4 --balance last \
    --ctest build --ctest-config Debug --run-disabled";
const EXEC: &str = "--timeout 90s --preload-runtime --allow-unchecked helper \
    --instrumented liba.so --tool a.so --tool=-b.so -- ./app --out ''";

fn request_of(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> RunRequest {
    let request = match Cli::try_parse_from(arguments).unwrap().command {
        Command::Run(args) => args.into_request(),
        Command::Exec(args) => args.into_request(StandardInput::Nothing),
        Command::Triage(args) => args.into_request(),
        _ => panic!("this command makes no request"),
    };
    request.unwrap()
}

#[rstest]
#[case("run", &[COMMON, LIVE, RUN])]
#[case("exec", &[COMMON, LIVE, EXEC])]
#[case("triage", &[COMMON, "-- -a.log - b.log"])]
fn every_flag_is_in_the_request_and_comes_out_of_it(#[case] command: &str, #[case] flags: &[&str]) {
    let line = format!("harness {command} {}", flags.join(" "));
    let cli = Cli::command();
    for flag in cli.find_subcommand(command).unwrap().get_arguments() {
        // A hidden flag is only accepted, and has no effect. Two others take an earlier request.
        if let Some(name) = flag.get_long()
            && !flag.is_hide_set()
            && !["rerun-failed", "resume"].contains(&name)
        {
            assert!(
                line.contains(&format!("--{name}")),
                "add --{name} to this test"
            );
        }
    }

    let request = request_of(shlex::split(&line).unwrap());
    assert_eq!(request_of(request.arguments()), request);
    let written = request.shell_line();
    for word in shlex::split(&line)
        .unwrap()
        .iter()
        .filter(|word| word.starts_with("--"))
    {
        assert!(written.contains(word), "no {word} in {written}");
    }
    let stored = serde_json::to_string(&request).unwrap();
    assert_eq!(
        serde_json::from_str::<RunRequest>(&stored).unwrap(),
        request
    );
}

#[rstest]
fn a_request_for_one_test_selects_that_name_alone(
    #[values(
        "plain",
        "-rf",
        "a.b|c",
        "it's \"(x)\" $y !z",
        "two\nlines\t\u{1b}",
        "é#"
    )]
    name: &str,
) {
    let whole = request_of([
        "harness",
        "run",
        "--label",
        "gpu",
        "--shard",
        "1/2",
        "suite.yaml",
    ]);
    let id = TestId {
        name: name.into(),
        ..TestId::default()
    };
    let line = whole.for_one_test(0, &id).shell_line();
    assert!(!line.contains(char::is_control), "{line:?}");

    let words = shlex::split(&line).unwrap();
    let again = request_of(
        words
            .into_iter()
            .skip_while(|word| !word.contains("harness")),
    );
    let Source::Suite {
        selection,
        shard: None,
        ..
    } = again.source
    else {
        panic!("{line}");
    };
    assert!(selection.label.is_empty() && selection.filter[0].matches(name));
    assert!(!selection.filter[0].matches(&format!("{name}-2")));
    assert!(again.out.as_path().starts_with("harness-out/again"));
}
