//! Reduces a demangled function name to the part that compilers and builds agree on.

use std::borrow::Cow;

/// The name with its namespaces, but without return type, template arguments, parameters or clone suffix.
pub fn qualified_name(function: &str) -> Cow<'_, str> {
    if function
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    {
        return function.into();
    }
    let mut name = String::new();
    let mut rest = function;
    while let Some(next) = rest.chars().next() {
        if let Some(after) = rest.strip_prefix("(anonymous namespace)::") {
            rest = after;
            continue;
        }
        if (name.is_empty() || name.ends_with(':'))
            && let Some(length) = operator_length(rest)
        {
            name.push_str(rest[..length].trim_end());
            rest = &rest[length..];
            continue;
        }
        rest = match next {
            '<' | '[' => after_group(rest),
            // A lambda or local class follows its function's parameters and qualifiers.
            '(' => match after_group(rest).trim_start_matches(" const") {
                after if after.starts_with("::") || name == "decltype" || name.is_empty() => after,
                _ => break,
            },
            '{' => {
                name.push_str("{lambda}");
                after_group(rest)
            }
            '.' if !name.is_empty() && !name.starts_with('.') => break,
            ' ' if rest.starts_with(" [") => break,
            ' ' if rest.starts_with(" <") => &rest[1..],
            ' ' | '*' | '&' => {
                name.clear();
                &rest[1..]
            }
            _ => {
                name.push(next);
                &rest[next.len_utf8()..]
            }
        };
    }
    let parts: Vec<_> = name
        .split("::")
        .map(|part| {
            if is_clang_lambda(part) {
                "{lambda}"
            } else {
                part
            }
        })
        .collect();
    if name.is_empty() {
        function.into()
    } else {
        parts.join("::").into()
    }
}

fn is_clang_lambda(part: &str) -> bool {
    part.starts_with("$_") || part.starts_with("'lambda")
}

/// The length of a leading `operator…` name, whose symbols are not brackets.
fn operator_length(text: &str) -> Option<usize> {
    let symbol = text.strip_prefix("operator")?;
    let length = if symbol.starts_with("()") || symbol.starts_with("[]") {
        2
    } else if symbol.starts_with(' ') {
        symbol.find(['(', '<']).unwrap_or(symbol.len())
    } else {
        symbol
            .find(|c| !"+-*/%^&|~!=<>,".contains(c))
            .unwrap_or(symbol.len())
    };
    (length > 0).then_some("operator".len() + length)
}

/// What follows the bracket that closes the one `text` starts with.
fn after_group(text: &str) -> &str {
    let open = text.as_bytes()[0];
    let close = if open == b'(' { b')' } else { open + 2 };
    let mut depth = 0_usize;
    for (at, byte) in text.bytes().enumerate() {
        depth += usize::from(byte == open);
        depth -= usize::from(byte == close);
        if depth == 0 {
            return &text[at + 1..];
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
