//! Commands that run an application under rocprofv3, which builds the application's `LD_PRELOAD` itself.

use std::ffi::{OsStr, OsString};
use std::path::Path;

fn is_named(argv: &[OsString], names: &[&str]) -> bool {
    argv.first()
        .and_then(|program| Path::new(program).file_name())
        .is_some_and(|name| names.iter().any(|known| name == *known))
}

/// It exits 0 even when its detach failed.
pub fn is_attacher(argv: &[OsString]) -> bool {
    is_named(argv, &["rocprofv3", "rocprof-attach"])
}

/// The application in `rocprofv3 … -- APPLICATION …`.
pub fn application(argv: &[OsString]) -> Option<&OsStr> {
    argv.iter()
        .skip_while(|word| *word != "--")
        .nth(1)
        .filter(|_| is_named(argv, &["rocprofv3"]))
        .map(OsString::as_os_str)
}

/// Puts `runtime` first in `--preload`. `default` is `ROCPROF_PRELOAD`, which that flag replaces.
pub fn preload_first(argv: &mut Vec<OsString>, runtime: &OsStr, default: &str) {
    let end = argv
        .iter()
        .position(|word| word == "--")
        .unwrap_or(argv.len());
    let flag = argv[..end].iter().rposition(|word| {
        word == "--preload" || word.as_encoded_bytes().starts_with(b"--preload=")
    });
    let (replaced, others): (_, Vec<OsString>) = match flag {
        Some(at) => (
            at..at + 1,
            argv[at]
                .to_string_lossy()
                .strip_prefix("--preload=")
                .map(Into::into)
                .into_iter()
                .collect(),
        ),
        None => (
            end..end,
            default
                .split(':')
                .filter(|entry| !entry.is_empty())
                .map(Into::into)
                .collect(),
        ),
    };
    argv.splice(
        replaced,
        ["--preload".into(), runtime.into()]
            .into_iter()
            .chain(others),
    );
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
            let (line, expected) = if flag.is_empty() {
                (format!("{before}{after}"), format!("{before}{after}--preload RT a.so b.so"))
            } else {
                (format!("{overridden}{before}{flag}own.so {after}"), format!("{overridden}{before}--preload RT own.so {after}"))
            };
            let mut argv = words(&format!("/opt/rocm/bin/rocprofv3 {line} -- {command}"));
            preload_first(&mut argv, "RT".as_ref(), "a.so::b.so");
            prop_assert_eq!(&argv, &words(&format!("/opt/rocm/bin/rocprofv3 {expected} -- {command}")));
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
