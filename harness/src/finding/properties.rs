//! What holds for the name of any function.

use proptest::collection::vec;
use proptest::prelude::*;

use super::qualified_name;

const SCOPE_NAME: &str = "[a-c_]{1,3}";
const AFTER_SCOPE: &str = r"(<int>|<a<b, c\*> >|\[abi:cxx11\])?";
const BEFORE_SCOPE: &str = r"(\(anonymous namespace\)::)?";
const RETURN_TYPE: &str = r"(void |std::vector<int>\* |unsigned long const& )?";
const TAIL: &str =
    r"(\((|int, a::b<c>&|void \(\*\)\(int\))\)( const)?( \[clone \.cold\])?|\.part\.0)?";

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_function_keeps_its_name_however_it_is_decorated(
        scopes in vec((BEFORE_SCOPE, SCOPE_NAME, AFTER_SCOPE), 1..4),
        return_type in RETURN_TYPE,
        tail in TAIL,
    ) {
        let mut decorated = Vec::new();
        let mut plain = Vec::new();
        for (before, name, after) in &scopes {
            decorated.push(format!("{before}{name}{after}"));
            plain.push(name.as_str());
        }
        let function = format!("{return_type}{}{tail}", decorated.join("::"));
        prop_assert_eq!(qualified_name(&function), plain.join("::"));
    }

    #[test]
    fn no_name_comes_out_empty(function in r"([a<>(){}\[\]:.*& é]|operator|decltype| const){1,10}") {
        prop_assert!(!qualified_name(&function).is_empty());
    }
}
