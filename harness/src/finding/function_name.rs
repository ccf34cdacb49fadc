//! Reduces a demangled function name to the part that compilers and builds agree on.

use std::borrow::Cow;

/// Compilers number and spell lambdas differently, so all of them get this name.
const LAMBDA: &str = "{lambda}";

/// Returns the name with its namespaces, but without return type, template arguments, parameters
/// or the suffix of a clone.
///
/// Fingerprints are made from the result, so any change here breaks stored baselines.
pub fn qualified_name(function: &str) -> Cow<'_, str> {
    if is_identifier(function) {
        return function.into();
    }
    let name = without_decoration(function);
    if name.is_empty() {
        return function.into();
    }
    let parts: Vec<&str> = name.split("::").map(unify_clang_lambda).collect();
    parts.join("::").into()
}

fn is_identifier(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Copies the characters of the name, and steps over everything around and between them.
fn without_decoration(function: &str) -> String {
    let mut name = String::new();
    let mut rest = function;
    while let Some(next) = rest.chars().next() {
        if let Some(after) = rest.strip_prefix("(anonymous namespace)::") {
            rest = after;
            continue;
        }
        let starts_part = name.is_empty() || name.ends_with(':');
        if starts_part && let Some(operator) = leading_operator(rest) {
            name.push_str(operator.trim_end());
            rest = &rest[operator.len()..];
            continue;
        }
        match next {
            // Template arguments and ABI tags are left out.
            '<' => rest = after_brackets(rest, b'<', b'>'),
            '[' => rest = after_brackets(rest, b'[', b']'),
            ' ' if rest.starts_with(" <") => rest = &rest[1..],
            // The parameters end the name, unless a lambda or a local class follows them and their
            // qualifiers. Parentheses can also be part of the return type.
            '(' => {
                rest = after_brackets(rest, b'(', b')').trim_start_matches(" const");
                let is_in_return_type = name.is_empty() || name == "decltype";
                if !is_in_return_type && !rest.starts_with("::") {
                    break;
                }
            }
            // gcc writes a lambda as `{lambda(int)#1}`.
            '{' => {
                name.push_str(LAMBDA);
                rest = after_brackets(rest, b'{', b'}');
            }
            // A clone's suffix is written as `.part.0` or as ` [clone .cold]`.
            '.' if !name.is_empty() && !name.starts_with('.') => break,
            ' ' if rest.starts_with(" [") => break,
            // What has been copied so far was the return type.
            ' ' | '*' | '&' => {
                name.clear();
                rest = &rest[1..];
            }
            _ => {
                name.push(next);
                rest = &rest[next.len_utf8()..];
            }
        }
    }
    name
}

/// clang writes a lambda as `$_0` or as `'lambda'`.
fn unify_clang_lambda(part: &str) -> &str {
    if part.starts_with("$_") || part.starts_with("'lambda") {
        LAMBDA
    } else {
        part
    }
}

/// Returns the `operator…` name that `text` starts with. Its symbols must not be read as brackets.
fn leading_operator(text: &str) -> Option<&str> {
    const KEYWORD: &str = "operator";
    const SYMBOLS: &str = "+-*/%^&|~!=<>,";
    let rest = text.strip_prefix(KEYWORD)?;
    let length = if rest.starts_with("()") || rest.starts_with("[]") {
        2
    } else if rest.starts_with(' ') {
        // A conversion, `new` or `delete` lasts until its parameters or template arguments.
        rest.find(['(', '<']).unwrap_or(rest.len())
    } else {
        rest.find(|c| !SYMBOLS.contains(c)).unwrap_or(rest.len())
    };
    if length == 0 {
        return None;
    }
    Some(&text[..KEYWORD.len() + length])
}

/// `text` starts with the bracket `open`. Returns what follows the bracket that closes it.
fn after_brackets(text: &str, open: u8, close: u8) -> &str {
    let mut depth = 0_usize;
    for (index, byte) in text.bytes().enumerate() {
        if byte == open {
            depth += 1;
        } else if byte == close {
            depth -= 1;
            if depth == 0 {
                return &text[index + 1..];
            }
        }
    }
    ""
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("main", "main")]
    #[case("ns::f(int, char const*) const", "ns::f")]
    #[case("void ns::f<std::pair<int, int> >(int)", "ns::f")]
    #[case("std::vector<int>* ns::(anonymous namespace)::make()", "ns::make")]
    #[case("ns::name[abi:cxx11](int)", "ns::name")]
    #[case("grow.constprop.0", "grow")]
    #[case("grow(int) [clone .cold]", "grow")]
    #[case("ns::A::operator<<(int)", "ns::A::operator<<")]
    #[case("operator new[](unsigned long)", "operator new[]")]
    #[case("operator_table(int)", "operator_table")]
    #[case(
        "run(int)::{lambda()#1}::operator()() const",
        "run::{lambda}::operator()"
    )]
    #[case("run(int)::$_0::operator()() const", "run::{lambda}::operator()")]
    #[case(
        "A::run() const::'lambda'(int)::operator()(int) const",
        "A::run::{lambda}::operator()"
    )]
    fn names_lose_what_varies(#[case] function: &str, #[case] name: &str) {
        assert_eq!(qualified_name(function), name);
    }
}
