//! The patterns that match one function, whichever compiler built it, and no longer name.
//!
//! clang gives a C++ function its scope and parameters. gcc does so only for one that other files
//! can call, and calls any other just `tool_init`. A pattern has no alternatives, so one function
//! may need several.

use crate::finding::{Frame, qualified_name};

const ANONYMOUS_NAMESPACE: &str = "(anonymous namespace)";

/// The patterns for the frame's function. There are none if it has no name that tells it apart.
pub fn function_patterns(frame: &Frame) -> Vec<String> {
    let function = frame.function.as_str();
    let qualified = qualified_name(function);
    // gcc calls every lambda `operator()`.
    if function.is_empty() || (qualified == "operator()" && !function.contains("::")) {
        return Vec::new();
    }
    let own_name = qualified.rsplit("::").next().unwrap_or_default();
    if own_name.starts_with("operator") && !is_identifier(own_name) {
        return vec![operator_pattern(function, &qualified, own_name)];
    }

    let head = Head::of(function);
    if !head.has_parameters {
        return from_short_name(frame, &head, own_name);
    }
    let start = head.start();
    let mut patterns = vec![match head.name.strip_suffix("*>") {
        Some(template) => format!("{start}{template}"),
        None => format!("{start}{}(", head.name),
    }];
    // gcc's runtimes print a line and no column. If they gave the full name, they always will.
    let is_from_gcc = frame.line > 0 && frame.column == 0;
    if !is_from_gcc {
        patterns.push(short_pattern(own_name, head.is_template()));
    }
    patterns
}

/// Whether the frame is a lambda's, to which the compilers give no common name.
pub fn is_lambda(frame: &Frame) -> bool {
    let qualified = qualified_name(&frame.function);
    qualified == "operator()" || qualified.contains("{lambda}")
}

/// The patterns for a name without parameters: a C function's, or what gcc calls a static one.
fn from_short_name(frame: &Frame, head: &Head, own_name: &str) -> Vec<String> {
    let mut patterns = vec![short_pattern(own_name, head.is_template())];
    let may_be_cxx = !frame.file.is_empty() && !frame.file.ends_with(".c") && own_name != "main";
    if head.is_template() {
        patterns.push(format!("^* {own_name}<"));
        patterns.push(format!("::{own_name}<"));
    } else if frame.function != own_name {
        // This is a clone such as `grow.part.0`, or a name from another language.
        patterns.push(format!("^{}$", frame.function));
    } else if may_be_cxx {
        patterns.push(format!("^{own_name}("));
        patterns.push(format!("::{own_name}("));
    }
    patterns
}

fn short_pattern(own_name: &str, is_template: bool) -> String {
    if is_template {
        format!("^{own_name}<")
    } else {
        format!("^{own_name}$")
    }
}

/// An operator's symbols may look like brackets, so only its scope is read as a [`Head`].
fn operator_pattern(function: &str, qualified: &str, operator: &str) -> String {
    let Some((scope, rest)) = function.rsplit_once(&format!("::{operator}")) else {
        return operator.into();
    };
    let scope = Head::of(scope);
    // A lambda or a local class lies in a function, whose parameters ended the head.
    if scope.has_parameters {
        return qualified.replace("::{lambda}", "").replace("::", "*::");
    }
    let end = if rest.starts_with('(') { "(" } else { "" };
    format!("{}{}::{operator}{end}", scope.start(), scope.name)
}

fn is_identifier(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// What a function's name says before its parameters.
struct Head {
    /// The name with its scope. Template arguments are `<*>`, since the compilers space them
    /// differently, and other instances of a template have the same bug.
    name: String,
    has_return_type: bool,
    has_parameters: bool,
}

impl Head {
    fn of(function: &str) -> Self {
        let mut head = Self {
            name: String::new(),
            has_return_type: false,
            has_parameters: false,
        };
        let mut depth = 0_usize;
        let mut rest = function;
        while let Some(next) = rest.chars().next() {
            if depth == 0
                && let Some(after) = rest.strip_prefix(ANONYMOUS_NAMESPACE)
            {
                head.name += ANONYMOUS_NAMESPACE;
                rest = after;
                continue;
            }
            rest = &rest[next.len_utf8()..];
            match next {
                '<' => {
                    if depth == 0 {
                        head.name += "<*>";
                    }
                    depth += 1;
                }
                '>' if depth > 0 => depth -= 1,
                _ if depth > 0 => {}
                '(' => {
                    head.has_parameters = true;
                    break;
                }
                ' ' => {
                    head.name.clear();
                    head.has_return_type = true;
                }
                _ => head.name.push(next),
            }
        }
        // Where parentheses belong to the return type, as in `decltype(auto) f<int>()`, what
        // was read so far is not the function's name.
        if head.name.is_empty() || head.name == "decltype" {
            head.name = format!("{}<*>", qualified_name(function).replace("::", "*::"));
            head.has_return_type = true;
        }
        head
    }

    /// What anchors a pattern at the start of the name.
    fn start(&self) -> &'static str {
        if self.has_return_type { "^* " } else { "^" }
    }

    fn is_template(&self) -> bool {
        self.name.ends_with("<*>")
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::suppressions::Pattern;

    fn patterns(function: &str, file: &str, column: u32) -> Vec<String> {
        function_patterns(&Frame {
            function: function.into(),
            file: file.into(),
            line: 1,
            column,
            ..Frame::default()
        })
    }

    #[rstest]
    #[case("init", "init(int)", "init_all(int)")]
    #[case("init", "ns::init(char const*)", "ns::reinit(char const*)")]
    #[case("init", "(anonymous namespace)::init()", "/src/init.cpp")]
    #[case("ns::f(A<B<int> >*)", "ns::f(A<B<int>>*)", "other::ns::f(int)")]
    #[case("ns::f[abi:cxx11]()", "ns::f[abi:cxx11]()", "ns::fill[abi:cxx11]()")]
    #[case("P<A<int> >::grow()", "P<A<int>>::grow()", "P<int>::grow_all()")]
    #[case("make<int>", "int* make<int>(int)", "int* remake<int>(int)")]
    #[case("make<int>", "int* ns::make<int>(int)", "make_all<int>")]
    #[case("A<B<int> > n::f<int>()", "A<B<int>> n::f<int>()", "int an::f<int>()")]
    #[case("decltype(auto) f<int>()", "decltype(auto) f<int>()", "int of<int>()")]
    #[case("A::operator<<(int)", "A::operator<<(int)", "A::operator<(int)")]
    #[case("P<A<T> >::operator+()", "P<A<T>>::operator+()", "Pad::operator+()")]
    #[case("A::operator()(int)", "A::operator()(int)", "B::operator()(int)")]
    fn patterns_from_either_compiler_match_both_names_and_no_other(
        #[case] under_gcc: &str,
        #[case] under_clang: &str,
        #[case] other: &str,
    ) {
        for (function, column) in [(under_gcc, 0), (under_clang, 7)] {
            let patterns = patterns(function, "a.cpp", column);
            let matches = |name| patterns.iter().any(|text| Pattern::new(text).matches(name));
            assert!(matches(under_gcc) && matches(under_clang), "{patterns:?}");
            assert!(!matches(other), "{patterns:?}");
        }
    }

    #[rstest]
    #[case("grow", "a.c", &["^grow$"])]
    #[case("main", "a.cpp", &["^main$"])]
    #[case("ns::f(int)", "a.cpp", &["^ns::f("])]
    #[case("grow.part.0", "", &["^grow$", "^grow.part.0$"])]
    #[case("operator()", "a.cpp", &[])]
    #[case("operator()<int>", "a.cpp", &[])]
    fn no_pattern_is_needless(
        #[case] function: &str,
        #[case] file: &str,
        #[case] expected: &[&str],
    ) {
        assert_eq!(patterns(function, file, 0), expected);
    }
}
