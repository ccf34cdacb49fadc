//! Demangles C++ names into the text that each runtime prints.
//!
//! gcc's runtimes and libstdc++ are built from the same demangler, so libstdc++'s gives the exact
//! text. LLVM's spelling is made from that.

use std::ffi::{CStr, CString, c_char, c_int};
use std::fmt;
use std::ptr::null_mut;
use std::sync::LazyLock;

use libloading::Library;
use regex::Regex;

use super::Spelling;

/// A name refers back to its own parts, so each few bytes of it can double its demangled form.
const MAX_DEMANGLED_BYTES: usize = 1 << 20;
/// With no more back references than this, a name cannot grow out of bounds.
const HARMLESS_REFERENCES: usize = 24;

type CxaDemangle =
    unsafe extern "C" fn(*const c_char, *mut c_char, *mut usize, *mut c_int) -> *mut c_char;

static LIBSTDCXX: LazyLock<Option<Library>> = LazyLock::new(|| {
    // SAFETY: The library's initializers set up only its own state, and it is never unloaded.
    unsafe { Library::new("libstdc++.so.6") }.ok()
});

/// Returns `name` itself if it is not a mangled name, or cannot be demangled.
pub fn demangle(name: &str, spelling: Spelling) -> String {
    // Without this check, a C function `f` would become the type `float`.
    if !name.starts_with("_Z") || is_explosive(name) {
        return name.to_owned();
    }
    let demangled = match (spelling, &*LIBSTDCXX) {
        (Spelling::Gcc, Some(library)) => by_libstdcxx(library, name),
        // libstdc++ refuses very long names and clang's newest forms, which LLVM accepts.
        (Spelling::Clang, Some(library)) => by_libstdcxx(library, name).or_else(|| by_crate(name)),
        (_, None) => by_crate(name),
    };
    match (demangled, spelling) {
        (Some(text), Spelling::Gcc) => text,
        (Some(text), Spelling::Clang) => respell_as_llvm(&text),
        (None, _) => name.to_owned(),
    }
}

fn by_libstdcxx(library: &Library, name: &str) -> Option<String> {
    let name = CString::new(name).ok()?;
    let mut status = 0;
    // SAFETY: The C++ ABI fixes the function's type. Given no buffer, it returns null or a string
    // from `malloc`, which is copied before it is freed.
    unsafe {
        let function = library.get::<CxaDemangle>("__cxa_demangle").ok()?;
        let result = function(name.as_ptr(), null_mut(), null_mut(), &mut status);
        if result.is_null() {
            return None;
        }
        let text = CStr::from_ptr(result).to_string_lossy().into_owned();
        nix::libc::free(result.cast());
        Some(text)
    }
}

fn by_crate(name: &str) -> Option<String> {
    let mut text = BoundedText::default();
    text.demangle(name)?;
    Some(text.text)
}

/// libstdc++ cannot be stopped once it has begun, so a doubtful name is tried out first.
fn is_explosive(name: &str) -> bool {
    if name.matches(['S', 'T']).count() <= HARMLESS_REFERENCES {
        return false;
    }
    let mut text = BoundedText::default();
    text.demangle(name).is_none() && text.text.len() > MAX_DEMANGLED_BYTES
}

/// Stops the demangler once it has written more than [`MAX_DEMANGLED_BYTES`].
#[derive(Default)]
struct BoundedText {
    text: String,
}

impl BoundedText {
    fn demangle(&mut self, name: &str) -> Option<()> {
        let symbol = cpp_demangle::Symbol::new(name).ok()?;
        symbol.structured_demangle(self, &Default::default()).ok()
    }
}

impl fmt::Write for BoundedText {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        self.text.push_str(part);
        if self.text.len() > MAX_DEMANGLED_BYTES {
            return Err(fmt::Error);
        }
        Ok(())
    }
}

fn respell_as_llvm(gnu: &str) -> String {
    static AUTO: LazyLock<Regex> = LazyLock::new(|| Regex::new("auto:[0-9]+").unwrap());

    let mut text = gnu.replace("decltype(nullptr)", "std::nullptr_t");
    while text.contains("> >") {
        text = text.replace("> >", ">>");
    }
    text = text.replace("operator<< <", "operator<<<");
    text = text.replace("operator< <", "operator<<");
    text = text.replace("decltype (", "decltype(");
    if text.contains("auto:") {
        text = AUTO.replace_all(&text, "auto").into_owned();
    }
    if let Some((function, clones)) = text.split_once(" [clone ") {
        let suffix = clones.replace("] [clone ", "");
        text = format!("{function} ({})", suffix.trim_end_matches(']'));
    }
    respell_unnamed_types(text)
}

/// Turns `{lambda(int)#1}` into `'lambda'(int)`, and `{unnamed type#2}` into `'unnamed0'`.
fn respell_unnamed_types(mut text: String) -> String {
    // The last one to open holds no other.
    let mut end = text.len();
    while let Some(start) = text[..end].rfind('{') {
        end = start;
        if let Some((inside, after)) = text[start + 1..].split_once('}')
            && let Some(respelled) = unnamed_type(inside)
        {
            text = format!("{}{respelled}{after}", &text[..start]);
        }
    }
    text
}

fn unnamed_type(gnu: &str) -> Option<String> {
    let (what, number) = gnu.rsplit_once('#')?;
    let index = number.parse::<u32>().ok()?.checked_sub(2);
    let index = index.map(|index| index.to_string()).unwrap_or_default();
    if what == "unnamed type" {
        return Some(format!("'unnamed{index}'"));
    }
    let parameters = what.strip_prefix("lambda")?;
    Some(format!("'lambda{index}'{parameters}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_would_demangle_to_gigabytes_stays_mangled() {
        // Each parameter is a template of two copies of the one before.
        let mut name = "_Z1f1AIiE".to_owned();
        for digit in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars() {
            name.push_str(&format!("S_IS{digit}_S{digit}_E"));
        }
        assert_eq!(demangle(&name, Spelling::Gcc), name);
    }

    #[rstest::rstest]
    #[case("f", "f", "f")]
    #[case("_Zx", "_Zx", "_Zx")]
    #[case(
        "_Z1fv.part.0.cold",
        "f() [clone .part.0] [clone .cold]",
        "f() (.part.0.cold)"
    )]
    #[case("_ZN1AUt0_1fEv", "A::{unnamed type#2}::f()", "A::'unnamed0'::f()")]
    fn each_runtime_has_its_spelling(#[case] name: &str, #[case] gcc: &str, #[case] clang: &str) {
        assert_eq!(demangle(name, Spelling::Gcc), gcc);
        assert_eq!(demangle(name, Spelling::Clang), clang);
    }
}
