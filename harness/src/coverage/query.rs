//! Matches a function as a person names it against the names in a profile.

use std::sync::LazyLock;

use regex::Regex;

use super::names::{Scoped, bare_name, is_mangled, readable_signature, signature};
use crate::finding::qualified_name;

/// A function as a person names it. Whatever the person leaves out matches anything.
pub struct Query<'a> {
    /// The whole query, as it was given.
    text: &'a str,
    /// The file that the function is local to, if the query names one.
    file: Option<&'a str>,
    /// The query without its file. It may be mangled.
    name: &'a str,
    qualified: String,
    /// The normalized signature, if the name has parameters or template arguments.
    exact: Option<String>,
}

impl<'a> Query<'a> {
    pub fn new(query: &'a str) -> Self {
        let text = query.trim();
        let scoped = Scoped::split(text, scope_separator(text));
        let name = scoped.name.strip_prefix("::").unwrap_or(scoped.name);
        let readable = readable_signature(name);
        let qualified = qualified_name(&readable).into_owned();
        let exact = normalized(&readable);
        let says_more_than_name = exact != normalized(&qualified);
        Self {
            text,
            file: scoped.file,
            name,
            qualified,
            exact: says_more_than_name.then_some(exact),
        }
    }

    pub fn matches(&self, profile_name: &str) -> bool {
        if profile_name == self.text {
            return true;
        }
        let Scoped { file, name: symbol } = Scoped::of_profile_name(profile_name);
        if let Some(wanted_file) = self.file
            && let Some(file) = file
            && !may_be_same_file(file, wanted_file)
        {
            return false;
        }
        if symbol == self.name {
            return true;
        }
        self.may_match_symbol(symbol) && self.matches_signature(&signature(symbol))
    }

    /// This cheap test spares the demangling of nearly every name in a large profile.
    fn may_match_symbol(&self, symbol: &str) -> bool {
        let bare = bare_name(&self.qualified).trim_start_matches('~');
        bare.starts_with("operator") || symbol.contains(bare)
    }

    fn matches_signature(&self, signature: &str) -> bool {
        if is_mangled(self.name) {
            return self.exact == Some(normalized(signature));
        }
        let qualified = qualified_name(signature);
        if !ends_with_parts(&qualified, &self.qualified, "::") {
            return false;
        }
        let Some(exact) = &self.exact else {
            return true;
        };
        // A C function's symbol does not tell its parameters.
        if qualified == signature {
            return true;
        }
        let bare = normalized(bare_name(&qualified));
        normalized(signature).contains(from_own_name(exact, &bare))
    }
}

/// Finds the `;` or `:` after the file in a query.
fn scope_separator(query: &str) -> Option<usize> {
    if let Some(semicolon) = query.find(';') {
        return Some(semicolon);
    }
    let (before, after) = query.split_once(':')?;
    let belongs_to_name = after.starts_with(':') || before.contains(['[', '(']);
    if belongs_to_name {
        return None;
    }
    Some(before.len())
}

/// Returns `signature` from the function's own name on, because a return type is rarely typed and
/// rarely mangled.
fn from_own_name<'a>(signature: &'a str, bare_name: &str) -> &'a str {
    for (index, _) in signature.match_indices(bare_name) {
        if signature[index + bare_name.len()..].starts_with(['(', '<']) {
            return &signature[index..];
        }
    }
    signature
}

/// Either path may lack leading folders that the other has.
fn may_be_same_file(one: &str, other: &str) -> bool {
    ends_with_parts(one, other, "/") || ends_with_parts(other, one, "/")
}

/// True if `end` is all of `whole`, or all of it after one of its separators.
fn ends_with_parts(whole: &str, end: &str, separator: &str) -> bool {
    whole
        .strip_suffix(end)
        .is_some_and(|before| before.is_empty() || before.ends_with(separator))
}

/// Removes from a signature what people and demanglers write differently.
fn normalized(signature: &str) -> String {
    static LEADING_CONST: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"([(,<] *)const +([A-Za-z0-9_: ]+)").expect("the pattern is fixed")
    });
    LEADING_CONST
        .replace_all(signature, "$1$2 const")
        .replace("(anonymous namespace)::", "")
        .replace(' ', "")
        .replace("(void)", "()")
        .replace("[abi:cxx11]", "")
}
