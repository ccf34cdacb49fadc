//! Checks LLVM's instrumentation and sample text formats, and the names in them.

use harness::coverage::{HotFunction, Profile, Samples, names};
use harness::finding::Frame;
use harness::text;

use crate::{SAMPLE_SIZE, check_mistake};

/// Reads `bytes` in both formats.
pub fn check(bytes: &[u8]) {
    let text = text::decode(bytes);
    // Trailing blanks, empty lines and comments must not change what a profile says.
    let commented = text.replace('\n', " \n\n# A comment.\n");
    match Profile::parse("p", &text) {
        Ok(profile) => {
            assert_eq!(Profile::parse("p", &commented).unwrap(), profile);
            check_merge_with_itself(&profile);
            check_names(&profile);
        }
        Err(mistake) => check_mistake(&mistake, &text),
    }
    match Samples::parse("s", &text) {
        Ok(samples) => {
            let with_comments = Samples::parse("s", &commented).unwrap();
            assert_eq!(all_functions(&with_comments), all_functions(&samples));
            check_samples(&samples);
        }
        Err(mistake) => check_mistake(&mistake, &text),
    }
}

fn check_merge_with_itself(profile: &Profile) {
    let mut doubled = profile.clone();
    doubled.merge(profile);
    assert_eq!(&doubled, profile);
}

/// Checks that a function is found under its own name, and that no name invents a run.
fn check_names(profile: &Profile) {
    let nothing_ran = profile.ran().next().is_none();
    for (name, executed) in profile.functions().take(SAMPLE_SIZE) {
        // The name may match other functions too, so one that never ran can get either answer.
        let has_run = profile.has_run(name).expect("a name matches itself");
        assert!(has_run || !executed);
        names::shown_name(name);
        for readable in names::readable_names(name) {
            if nothing_ran {
                assert_ne!(profile.has_run(&readable), Some(true));
            }
        }
    }
}

/// Nothing ran in an empty profile, so every function with samples is listed.
fn all_functions(samples: &Samples) -> Vec<HotFunction> {
    samples.hot_unexercised(&Profile::default())
}

fn check_samples(samples: &Samples) {
    let functions = all_functions(samples);
    assert!(functions.is_sorted_by(|a, b| a.samples >= b.samples));
    for function in functions.iter().take(SAMPLE_SIZE) {
        assert!(function.samples > 0);
        samples.heat(&[Frame {
            function: function.name.clone(),
            ..Frame::default()
        }]);
        if let Some(profile) = profile_that_ran(&function.name) {
            assert!(!samples.hot_unexercised(&profile).contains(function));
        }
    }
}

/// Returns `None` for a name that the instrumentation format cannot hold.
fn profile_that_ran(name: &str) -> Option<Profile> {
    let profile = Profile::parse("p", &format!("{name}\n1\n1\n1\n")).ok()?;
    if !profile.functions().any(|(read, _)| read == name) {
        return None;
    }
    Some(profile)
}
