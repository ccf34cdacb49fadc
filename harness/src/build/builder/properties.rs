use std::path::PathBuf;

use proptest::prelude::*;

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_headers_in_a_make_rule_are_read_back(paths in prop::collection::vec("/[a #$:é]{0,5}\\.h", 0..5), gap in " | \\\\\n ") {
        let escaped = paths.iter().map(|path| gap.clone() + &path.replace('$', "$$").replace(' ', "\\ ").replace('#', "\\#"));
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join(".0.d"), format!("a.o:{}\n", escaped.collect::<String>()))?;
        prop_assert_eq!(super::headers_read(folder.path()), Vec::from_iter(paths.iter().map(PathBuf::from)));
    }
}
