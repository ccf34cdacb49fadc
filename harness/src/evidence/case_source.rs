//! Reads a case's name from its source. Catch2's functions have only numbers, and gcc's runtimes
//! print no class for a gtest case in an anonymous namespace.

use std::sync::LazyLock;

use regex::Regex;

use crate::text;

const MAX_NAME_CHARACTERS: usize = 300;

/// Matches a comment, a literal, a brace, or the head of a case, so that none is seen inside another.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?x)
        //[^\n]* | /\*(?s:.*?)\*/ | \bR"[^(]*\((?s:.*?)\)[^)"\n]*" | "(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.)'
        | [{}]
        | \b(?:TEST|TEST_[FP]|TYPED_TEST|TYPED_TEST_P)\s*\(\s*(?<suite>\w+)\s*,\s*(?<name>\w+)\s*\)
        | \b(?:CATCH_)?(?<macro>(?:TEMPLATE_(?:PRODUCT_|LIST_)?)?TEST_CASE|SCENARIO)(?:_METHOD)?(?:_SIG)?
          \s*\([^"(){};]*"(?<title>(?:[^"\\\n]|\\.)*)"\s*[,)]
        "#,
    )
    .expect("the pattern is fixed")
});

/// The name of the case whose head or body holds this line.
pub fn case_around(source: &str, line: u32) -> Option<String> {
    let before = line.checked_sub(1)? as usize;
    let mut lines = source.split_inclusive('\n');
    let line_start: usize = lines.by_ref().take(before).map(str::len).sum();
    let line_end = line_start + lines.next()?.len();

    let mut case = None;
    let mut depth = 0_usize;
    for token in TOKEN.captures_iter(source) {
        let start = token.get(0)?.start();
        if start >= line_end {
            break;
        }
        if let Some(title) = token.name("title") {
            let title = title.as_str().replace("\\\"", "\"").replace("\\\\", "\\");
            let is_scenario = &token["macro"] == "SCENARIO";
            let prefix = if is_scenario { "Scenario: " } else { "" };
            (case, depth) = (Some(format!("{prefix}{title}")), 0);
        } else if let (Some(suite), Some(name)) = (token.name("suite"), token.name("name")) {
            (case, depth) = (Some(format!("{}.{}", suite.as_str(), name.as_str())), 0);
        } else if &token[0] == "{" {
            depth += 1;
        } else if &token[0] == "}" {
            depth = depth.saturating_sub(1);
            // What follows a body may be a case that some macro of the project declares.
            if depth == 0 && start < line_start {
                case = None;
            }
        }
    }
    let name = case.filter(|name| !name.is_empty())?;
    Some(text::one_line(&name, MAX_NAME_CHARACTERS))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    const SOURCE: &str = r#"TEST_CASE("adds \"two\"", "[tag]") {
  // TEST_CASE("in a comment") }
  f("}", '}');
}
OUR_CASE("wrapped") {
  f();
}
TEST_CASE_METHOD(Fixture<int>,
                 "with a fixture") { f(); }
SCENARIO("buys") { f(); }
TEST_F(My_Suite, a_case) {
  f();
}
"#;

    #[rstest]
    #[case(3, Some("adds \"two\""))]
    #[case(4, Some("adds \"two\""))]
    #[case(6, None)]
    #[case(9, Some("with a fixture"))]
    #[case(10, Some("Scenario: buys"))]
    #[case(12, Some("My_Suite.a_case"))]
    #[case(0, None)]
    #[case(99, None)]
    fn a_line_belongs_to_the_case_around_it(#[case] line: u32, #[case] name: Option<&str>) {
        assert_eq!(super::case_around(SOURCE, line).as_deref(), name);
    }
}
