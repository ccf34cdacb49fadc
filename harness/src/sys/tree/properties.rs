use proptest::prelude::*;

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_name_lets_a_process_hide_its_parent(name in "([()é\n ]|\\) S 1 ){0,5}", parent in 1..i32::MAX) {
        let root = tempfile::tempdir()?;
        let folder = root.path().join("7");
        std::fs::create_dir(&folder)?;
        std::fs::write(folder.join("stat"), format!("7 ({name}) S {parent} 7 7 0 -1 4194304 0 0 0 0\n"))?;
        let (read, process) = super::read_stat(&folder).unwrap();
        prop_assert_eq!((read.as_raw(), process.name), (parent, name));
    }
}
