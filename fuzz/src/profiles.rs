//! LLVM's instrumentation and sample text formats, and the names in them.

use harness::coverage::{Profile, Samples, names};
use harness::finding::Frame;
use harness::text;

use crate::check_mistake;

pub fn check(bytes: &[u8]) {
    let text = text::decode(bytes);
    let commented = text.replace('\n', " \n\n# A comment.\n");
    match Profile::parse("p", &text) {
        Ok(profile) => {
            assert_eq!(Profile::parse("p", &commented).unwrap(), profile);
            check_profile(&profile);
        }
        Err(mistake) => check_mistake(&mistake, &text),
    }
    match Samples::parse("s", &text) {
        Ok(samples) => {
            let hot = |samples: &Samples| samples.hot_unexercised(&Profile::default());
            assert_eq!(
                hot(&Samples::parse("s", &commented).unwrap()),
                hot(&samples)
            );
            check_samples(&samples);
        }
        Err(mistake) => check_mistake(&mistake, &text),
    }
}

fn check_profile(profile: &Profile) {
    let mut doubled = profile.clone();
    doubled.merge(profile);
    assert_eq!(&doubled, profile);
    let has_any_run = profile.functions().any(|(_, ran)| ran);
    for (name, ran) in profile.functions().take(4) {
        assert!(profile.has_run(name) >= Some(ran));
        names::shown_name(name);
        for readable in names::readable_names(name) {
            assert!(has_any_run || profile.has_run(&readable) != Some(true));
        }
    }
}

fn check_samples(samples: &Samples) {
    let hot = samples.hot_unexercised(&Profile::default());
    assert!(hot.is_sorted_by(|a, b| a.samples >= b.samples));
    for function in hot.iter().take(4) {
        assert!(function.samples > 0);
        samples.heat(&[Frame {
            function: function.name.clone(),
            ..Frame::default()
        }]);
        if let Ok(ran) = Profile::parse("p", &format!("{}\n1\n1\n1\n", function.name))
            && ran.functions().any(|(name, _)| name == function.name)
        {
            assert!(!samples.hot_unexercised(&ran).contains(function));
        }
    }
}
