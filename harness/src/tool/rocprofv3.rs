//! Commands that run an application under rocprofv3, which builds the application's `LD_PRELOAD`
//! itself.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const PRELOAD: &str = "--preload";
const PRELOAD_WITH_VALUE: &[u8] = b"--preload=";

/// Returns whether the command is one of rocprofiler's own attachers, which exit with 0 even when
/// their detach has failed.
pub fn is_attacher(argv: &[OsString]) -> bool {
    runs(argv, "rocprofv3") || runs(argv, "rocprof-attach")
}

/// Returns the application in `rocprofv3 … -- APPLICATION …`.
pub fn application(argv: &[OsString]) -> Option<&OsStr> {
    if !runs(argv, "rocprofv3") {
        return None;
    }
    argv.get(end_of_options(argv) + 1).map(OsString::as_os_str)
}

/// Makes `runtime` the first library of `--preload`.
///
/// `default` is the value of `ROCPROF_PRELOAD`. The flag replaces that variable, so a command that
/// lacks the flag gets the variable's libraries too.
pub fn preload_first(argv: &mut Vec<OsString>, runtime: &OsStr, default: &str) {
    let end = end_of_options(argv);
    let mut words: Vec<OsString> = vec![PRELOAD.into(), runtime.into()];
    // If the flag is given several times, the last one counts.
    let Some(index) = argv[..end].iter().rposition(|word| is_preload_flag(word)) else {
        let libraries = default.split(':').filter(|library| !library.is_empty());
        words.extend(libraries.map(OsString::from));
        argv.splice(end..end, words);
        return;
    };
    if let Some(library) = argv[index].as_bytes().strip_prefix(PRELOAD_WITH_VALUE) {
        words.push(OsStr::from_bytes(library).into());
    }
    argv.splice(index..=index, words);
}

fn runs(argv: &[OsString], name: &str) -> bool {
    let program = argv.first().map(Path::new);
    program.and_then(Path::file_name) == Some(name.as_ref())
}

/// Returns the index of `--`, or the command's length if it has none.
fn end_of_options(argv: &[OsString]) -> usize {
    argv.iter()
        .position(|word| word == "--")
        .unwrap_or(argv.len())
}

fn is_preload_flag(word: &OsStr) -> bool {
    word == PRELOAD || word.as_bytes().starts_with(PRELOAD_WITH_VALUE)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;
    use crate::text;

    fn words(line: &str) -> Vec<OsString> {
        line.split_whitespace().map(Into::into).collect()
    }

    fn under_rocprofv3(options: &str, command: &str) -> Vec<OsString> {
        words(&format!("/opt/rocm/bin/rocprofv3 {options} -- {command}"))
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_runtime_leads_the_preload_that_counts_and_nothing_else_changes(
            overridden in "(--preload old.so |--preload=old.so )?",
            before in "(--hip-trace |-d out |--preloaded ){0,2}",
            flag in "(--preload |--preload=)?",
            after in "(--kernel-trace |-o x ){0,2}",
            command in "app( --| --preload| --preload=x| y){0,3}",
        ) {
            let options;
            let expected;
            if flag.is_empty() {
                options = format!("{before}{after}");
                expected = format!("{before}{after}--preload RT a.so b.so");
            } else {
                options = format!("{overridden}{before}{flag}own.so {after}");
                expected = format!("{overridden}{before}--preload RT own.so {after}");
            }
            let mut argv = under_rocprofv3(&options, &command);
            preload_first(&mut argv, "RT".as_ref(), "a.so::b.so");
            prop_assert_eq!(&argv, &under_rocprofv3(&expected, &command));
            prop_assert_eq!(application(&argv), Some("app".as_ref()));
            prop_assert_eq!(application(&argv[1..]), None);
        }
    }

    #[rstest]
    #[case(
        "rocprofv3 --hip-trace -- app --preload",
        "",
        "rocprofv3 --hip-trace --preload RT -- app --preload"
    )]
    #[case(
        "rocprofv3 -- app",
        "a.so:b.so",
        "rocprofv3 --preload RT a.so b.so -- app"
    )]
    #[case(
        "rocprofv3 --preload a.so -d out -- app",
        "b.so",
        "rocprofv3 --preload RT a.so -d out -- app"
    )]
    #[case(
        "rocprofv3 --preload=a.so -- app",
        "",
        "rocprofv3 --preload RT a.so -- app"
    )]
    fn the_runtime_goes_first(#[case] line: &str, #[case] default: &str, #[case] expected: &str) {
        let mut argv = words(line);
        assert_eq!(application(&argv).unwrap(), "app");
        preload_first(&mut argv, "RT".as_ref(), default);
        assert_eq!(text::shell_line(argv), expected);
    }
}
