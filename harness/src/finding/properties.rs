use proptest::collection::vec;
use proptest::prelude::*;

use super::qualified_name;

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_function_keeps_its_name_however_it_is_decorated(
        scopes in vec(("[a-c_]{1,3}", "(<int>|<a<b, c\\*> >|\\[abi:cxx11\\])?", "(\\(anonymous namespace\\)::)?"), 1..4),
        result in "(void |std::vector<int>\\* |unsigned long const& )?",
        tail in "(\\((|int, a::b<c>&|void \\(\\*\\)\\(int\\))\\)( const)?( \\[clone \\.cold\\])?|\\.part\\.0)?",
    ) {
        let decorated: Vec<_> = scopes.iter().map(|(name, after, before)| format!("{before}{name}{after}")).collect();
        let plain: Vec<_> = scopes.iter().map(|(name, ..)| name.as_str()).collect();
        let function = format!("{result}{}{tail}", decorated.join("::"));
        prop_assert_eq!(qualified_name(&function), plain.join("::"));
    }

    #[test]
    fn no_name_comes_out_empty(function in "([a<>(){}\\[\\]:.*& é]|operator|decltype| const){1,10}") {
        prop_assert!(!qualified_name(&function).is_empty());
    }
}
