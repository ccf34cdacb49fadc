//! Asks about files that change, vanish or are damaged, and about what a module may name.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use rstest::rstest;

use super::Project;
use crate::finding::Frame;
use crate::names::sections::Sections;
use crate::names::symbols::Symbols;
use crate::names::{MAX_LOADED_MODULES, Names, Spelling};

const BUILD: &str = "gcc -g -D_GNU_SOURCE -pthread src/leaks.c -o app";

fn address_of_main(program: &str) -> u64 {
    let sections = Sections::open(Path::new(program)).unwrap();
    Symbols::read(&sections).address_of_main().unwrap()
}

fn function_at(names: &Names, module: &str, offset: u64) -> String {
    let sites = names.look_up(module, &[offset], Spelling::Gcc);
    sites[0].frames[0].function.clone()
}

#[rstest]
#[case::truncated(": > app")]
#[case::cut_short("truncate -s 5000 app")]
#[case::text("echo text > app")]
#[case::gone("rm app")]
#[case::pipe("rm app; mkfifo app")]
fn a_file_that_is_spoiled_after_a_look_up_has_no_names(#[case] spoil: &str) {
    let project = Project::build(BUILD);
    let (names, app) = (Names::default(), project.path("app"));
    let main = address_of_main(&app);
    assert_eq!(function_at(&names, &app, main), "main");

    project.shell(spoil);
    let nameless = Frame {
        module: app.clone(),
        offset: main,
        ..Frame::default()
    };
    let sites = names.look_up(&app, &[main], Spelling::Gcc);
    assert_eq!(sites[0].frames, [nameless]);
    assert_eq!(names.keeps_frame_pointer(&app, &[main]), [false]);
    assert_eq!(names.source_of_main(&app), None);
}

#[test]
fn few_modules_stay_in_memory_and_the_others_keep_their_answers() {
    let project = Project::build(BUILD);
    let (names, app) = (Names::default(), project.path("app"));
    let main = address_of_main(&app);
    let first = names.look_up(&app, &[main], Spelling::Gcc);
    for index in 0..MAX_LOADED_MODULES {
        let copy = project.path(&format!("app{index}"));
        std::fs::copy(&app, &copy).unwrap();
        assert_eq!(function_at(&names, &copy, main), "main");
    }

    let module = names.module(&app).unwrap();
    let again = names.look_up(&app, &[main], Spelling::Gcc);
    assert!(Arc::ptr_eq(&first[0], &again[0]));
    assert_eq!(module.loaded_bytes(), 0);
    assert_eq!(function_at(&names, &app, main + 1), "main");
}

#[rstest]
#[case("-g", Some("src/leaks.c"), true)]
#[case("-fomit-frame-pointer", None, false)]
fn main_has_a_source_and_a_frame_pointer_if_it_was_built_so(
    #[case] flag: &str,
    #[case] source: Option<&str>,
    #[case] keeps_frame_pointer: bool,
) {
    let project = Project::build(&BUILD.replace("-g", flag));
    let (names, app) = (Names::default(), project.path("app"));
    assert_eq!(names.source_of_main(&app).as_deref(), source);
    let past_prologue = address_of_main(&app) + 12;
    assert_eq!(
        names.keeps_frame_pointer(&app, &[past_prologue, u64::MAX]),
        [keeps_frame_pointer, false]
    );
}

#[rstest]
#[case("-gz", &["inlined"], true)]
#[case("-gz", &["src/leaks.c"], true)]
#[case("-gz", &["std::", "ator new(unsig", "<16ul>"], true)]
#[case("-gz", &["ceptor_through_libc"], true)]
#[case("-gz", &["through_libc", "hipMalloc"], false)]
#[case("-g0", &["inlined"], false)]
#[case("-gsplit-dwarf", &["inlined"], true)]
fn a_module_may_name_only_what_it_stores(
    #[case] flag: &str,
    #[case] pieces: &[&str],
    #[case] expected: bool,
) {
    let project = Project::build(&format!("{BUILD} {flag}"));
    let names = Names::default();
    assert_eq!(names.may_name(&project.path("app"), pieces), expected);
}

/// The bytes of a program with debug info, and the address of its `main`.
static PROGRAM: LazyLock<(Vec<u8>, u64)> = LazyLock::new(|| {
    let project = Project::build(&format!("{BUILD} -O2"));
    let app = project.path("app");
    (std::fs::read(&app).unwrap(), address_of_main(&app))
});

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_damaged_file_still_gives_a_frame_for_each_offset(
        damage in vec((any::<Index>(), any::<u8>()), 1..60),
    ) {
        let (mut bytes, main) = PROGRAM.clone();
        for (index, byte) in damage {
            *index.get_mut(&mut bytes) = byte;
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let (names, path) = (Names::default(), file.path().to_str().unwrap());
        for spelling in [Spelling::Gcc, Spelling::Clang] {
            let sites = names.look_up(path, &[0, main + 20, u64::MAX], spelling);
            prop_assert_eq!(sites.len(), 3);
            prop_assert_eq!(sites[1].frames[0].offset, main + 20);
        }
        names.source_of_main(path);
    }
}
