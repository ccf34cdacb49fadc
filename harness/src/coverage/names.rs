//! The ways in which profiles, runtimes and people spell one function.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use crate::finding::qualified_name;
use crate::text::base_name;

const MAX_DEMANGLED_BYTES: usize = 256 << 10;

/// Splits off the file scope of a local function: `path;name`, or the older `file:name`.
pub fn split_scope(profile_name: &str) -> (Option<&str>, &str) {
    // Objective-C's names, such as `-[A b:]`, have colons of their own.
    let head = ["-[", "+["]
        .iter()
        .find_map(|start| profile_name.find(start))
        .unwrap_or(profile_name.len());
    let head = &profile_name[..head];
    match head
        .rfind(';')
        .or_else(|| head.rfind(':').filter(|&at| !head[..at].ends_with(':')))
    {
        Some(at) => (Some(&profile_name[..at]), &profile_name[at + 1..]),
        None => (None, profile_name),
    }
}

/// Demangled, without file scope or a clone's suffix such as `.llvm.1`. A constructor's variants come out alike.
pub fn signature(profile_name: &str) -> String {
    let symbol = split_scope(profile_name).1;
    let stem = symbol
        .split('.')
        .next()
        .filter(|stem| !stem.is_empty())
        .unwrap_or(symbol);
    // Without the prefix, a C function named `f` would be read as the type `float`.
    stem.starts_with("_Z")
        .then(|| demangled(stem))
        .flatten()
        .unwrap_or_else(|| stem.into())
}

fn demangled(symbol: &str) -> Option<String> {
    let mut text = Bounded(String::new());
    cpp_demangle::Symbol::new(symbol)
        .ok()?
        .structured_demangle(&mut text, &Default::default())
        .ok()?;
    Some(text.0)
}

/// A symbol refers back to its own parts, so each few bytes of it can double its demangled form.
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_DEMANGLED_BYTES {
            Err(fmt::Error)
        } else {
            Ok(())
        }
    }
}

/// The forms under which a runtime could print or match the function: demangled, qualified and bare.
pub fn readable_names(profile_name: &str) -> Vec<String> {
    let signature = signature(profile_name);
    let qualified = qualified_name(&signature).into_owned();
    let bare = bare_name(&qualified).to_owned();
    let mut names = vec![signature, qualified, bare];
    names.dedup();
    names
}

/// For people: demangled, and followed by its file if it is local to one.
pub fn shown_name(profile_name: &str) -> String {
    let (scope, symbol) = split_scope(profile_name);
    let suffix = symbol
        .find('.')
        .filter(|&at| at > 0)
        .map_or("", |at| &symbol[at..]);
    let place = scope
        .map(|scope| format!(" in {}", base_name(scope)))
        .unwrap_or_default();
    format!("{}{suffix}{place}", signature(symbol))
}

pub fn bare_name(qualified: &str) -> &str {
    // A conversion operator's type may have namespaces too.
    let head = qualified.find("operator ").unwrap_or(qualified.len());
    qualified[..head]
        .rfind("::")
        .map_or(qualified, |at| &qualified[at + 2..])
}

/// A function as a person names it.
pub struct Query<'a> {
    text: &'a str,
    scope: Option<&'a str>,
    name: &'a str,
    qualified: String,
    /// Of a name that has parameters or template arguments.
    exact: Option<String>,
}

impl<'a> Query<'a> {
    pub fn new(text: &'a str) -> Self {
        let text = text.trim();
        let scope_end = text.find(';').or_else(|| lone_colon(text));
        let (scope, name) =
            scope_end.map_or((None, text), |at| (Some(&text[..at]), &text[at + 1..]));
        let name = name.strip_prefix("::").unwrap_or(name);
        let readable = if name.starts_with("_Z") {
            signature(name)
        } else {
            name.into()
        };
        let qualified = qualified_name(&readable).into_owned();
        let exact = Some(normalized(&readable)).filter(|exact| *exact != normalized(&qualified));
        Self {
            text,
            scope,
            name,
            qualified,
            exact,
        }
    }

    pub fn matches(&self, profile_name: &str) -> bool {
        let (scope, symbol) = split_scope(profile_name);
        if profile_name == self.text {
            return true;
        }
        if let (Some(wanted), Some(scope)) = (self.scope, scope)
            && !ends_with_parts(scope, wanted, "/")
            && !ends_with_parts(wanted, scope, "/")
        {
            return false;
        }
        symbol == self.name || (self.could_be(symbol) && self.matches_signature(&signature(symbol)))
    }

    /// Spares the demangling of nearly every name in a large profile.
    fn could_be(&self, symbol: &str) -> bool {
        let bare = bare_name(&self.qualified).trim_start_matches('~');
        bare.starts_with("operator") || symbol.contains(bare)
    }

    fn matches_signature(&self, signature: &str) -> bool {
        let qualified = qualified_name(signature);
        if self.name.starts_with("_Z") {
            return self.exact.as_ref() == Some(&normalized(signature));
        }
        if !ends_with_parts(&qualified, &self.qualified, "::") {
            return false;
        }
        // A C function's symbol does not tell its parameters.
        let Some(exact) = self.exact.as_ref().filter(|_| qualified != signature) else {
            return true;
        };
        let (full, bare) = (normalized(signature), normalized(bare_name(&qualified)));
        // From the function's own name on, since a return type is rarely typed and rarely mangled.
        let own = exact
            .match_indices(&bare)
            .find(|(at, _)| exact[at + bare.len()..].starts_with(['(', '<']));
        full.contains(own.map_or(exact.as_str(), |(at, _)| &exact[at..]))
    }
}

fn lone_colon(text: &str) -> Option<usize> {
    text.find(':')
        .filter(|&at| !text[at + 1..].starts_with(':') && !text[..at].contains(['[', '(']))
}

fn ends_with_parts(whole: &str, end: &str, separator: &str) -> bool {
    whole
        .strip_suffix(end)
        .is_some_and(|before| before.is_empty() || before.ends_with(separator))
}

/// Without what people and demanglers write differently.
fn normalized(signature: &str) -> String {
    static LEADING_CONST: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([(,<] *)const +([A-Za-z0-9_: ]+)").unwrap());
    let text = LEADING_CONST.replace_all(signature, "$1$2 const");
    text.replace("(anonymous namespace)::", "")
        .replace(' ', "")
        .replace("(void)", "()")
        .replace("[abi:cxx11]", "")
}
