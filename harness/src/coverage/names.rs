//! Converts between the ways in which profiles, runtimes and people spell one function.
//!
//! | Form | Example |
//! |---|---|
//! | Profile name | `a.cc;_ZN2nsL1fEi` |
//! | Symbol | `_ZN2nsL1fEi` |
//! | Signature | `ns::f(int)` |
//! | Qualified name | `ns::f` |
//! | Bare name | `f` |

use std::fmt;

use crate::finding::qualified_name;
use crate::text::base_name;

/// A symbol refers back to its own parts, so each few bytes of it can double its demangled form.
/// One that grows beyond this size stays mangled.
const MAX_DEMANGLED_BYTES: usize = 256 << 10;

/// A name with the file that it is local to, if it has one.
pub(super) struct Scoped<'a> {
    pub file: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> Scoped<'a> {
    /// Splits a profile name, which for a local function is `path;name`, or the older `file:name`.
    pub fn of_profile_name(profile_name: &'a str) -> Self {
        Self::split(profile_name, scope_separator(profile_name))
    }

    /// Splits `text` around the one-byte separator at the given index, if there is one.
    pub fn split(text: &'a str, separator: Option<usize>) -> Self {
        match separator {
            Some(index) => Self {
                file: Some(&text[..index]),
                name: &text[index + 1..],
            },
            None => Self {
                file: None,
                name: text,
            },
        }
    }
}

fn scope_separator(profile_name: &str) -> Option<usize> {
    // Objective-C's names, such as `-[A b:]`, have colons of their own.
    let method_start = profile_name.find("-[").or_else(|| profile_name.find("+["));
    let head = &profile_name[..method_start.unwrap_or(profile_name.len())];
    if let Some(semicolon) = head.rfind(';') {
        return Some(semicolon);
    }
    // A double colon belongs to a namespace.
    head.rfind(':')
        .filter(|&colon| !head[..colon].ends_with(':'))
}

/// Splits a symbol before the suffix of a clone, such as `.llvm.1`.
fn split_clone_suffix(symbol: &str) -> (&str, &str) {
    match symbol.find('.') {
        Some(dot) if dot > 0 => symbol.split_at(dot),
        _ => (symbol, ""),
    }
}

/// Only a name with this prefix may be demangled: a C function `f` would become the type `float`.
pub(super) fn is_mangled(name: &str) -> bool {
    name.starts_with("_Z")
}

/// Demangles a profile name, without its file scope or the suffix of a clone. The variants of a
/// constructor come out alike.
pub fn signature(profile_name: &str) -> String {
    let symbol = Scoped::of_profile_name(profile_name).name;
    let (stem, _) = split_clone_suffix(symbol);
    if is_mangled(stem)
        && let Some(demangled) = demangle(stem)
    {
        return demangled;
    }
    stem.into()
}

/// Demangles a name from a stack or from a person, unless it is readable already.
pub(super) fn readable_signature(name: &str) -> String {
    if is_mangled(name) {
        signature(name)
    } else {
        name.into()
    }
}

fn demangle(mangled: &str) -> Option<String> {
    let symbol = cpp_demangle::Symbol::new(mangled).ok()?;
    let mut text = BoundedText(String::new());
    symbol
        .structured_demangle(&mut text, &Default::default())
        .ok()?;
    Some(text.0)
}

/// Stops the demangler once it has written more than [`MAX_DEMANGLED_BYTES`].
struct BoundedText(String);

impl fmt::Write for BoundedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_DEMANGLED_BYTES {
            return Err(fmt::Error);
        }
        Ok(())
    }
}

/// Lists the forms under which a runtime could print or match the function: its signature, its
/// qualified name and its bare name.
pub fn readable_names(profile_name: &str) -> Vec<String> {
    let signature = signature(profile_name);
    let qualified = qualified_name(&signature).into_owned();
    let bare = bare_name(&qualified).to_owned();
    let mut names = vec![signature, qualified, bare];
    names.dedup();
    names
}

/// Spells a profile name for people: demangled, and followed by its file if it is local to one.
pub fn shown_name(profile_name: &str) -> String {
    let scoped = Scoped::of_profile_name(profile_name);
    let (_, clone_suffix) = split_clone_suffix(scoped.name);
    let name = signature(scoped.name) + clone_suffix;
    match scoped.file {
        Some(file) => format!("{name} in {}", base_name(file)),
        None => name,
    }
}

/// Removes the namespaces and classes from a qualified name.
pub fn bare_name(qualified: &str) -> &str {
    // The type of a conversion operator may have namespaces too, and those stay.
    let scopes_end = qualified.find("operator ").unwrap_or(qualified.len());
    match qualified[..scopes_end].rfind("::") {
        Some(index) => &qualified[index + 2..],
        None => qualified,
    }
}
