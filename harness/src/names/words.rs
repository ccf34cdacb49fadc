//! Picks the words of a pattern that a module must store if one of its names is to match.

/// What the demanglers write although the mangled name does not spell it out.
const GENERATED_WORDS: &str = "\
    std allocator basic_string char_traits basic_istream basic_ostream basic_iostream nullptr_t \
    operator new delete co_await sizeof alignof typeid decltype noexcept throw requires typename \
    static_cast dynamic_cast const_cast reinterpret_cast template this true false friend \
    void bool wchar_t char8_t char16_t char32_t unsigned signed short long double __int128 \
    __float128 _Float128x _Float64x _Float32x _Float16 bfloat16_t decimal128 decimal64 decimal32 \
    half auto _BitInt _Complex _Imaginary complex imaginary _Accum _Fract _Sat __vector pixel \
    volatile restrict transaction_safe enable_if struct union enum class ull fp fL TT N \
    anonymous namespace lambda unnamed type clone abi parm default arg string literal block \
    vtable VTT construction typeinfo name fn for in non virtual covariant return thunk to guard \
    variable reference temporary TLS init wrapper function thread local initialization routine \
    hidden alias global constructors destructors keyed parameter object initializer module \
    invocation subobject offset at java Class resource boolean byte inf nan";
/// [`Frame::names`](crate::finding::Frame::names) puts this before some names.
const INTERCEPTOR_PREFIX: &str = "__interceptor_";

/// Returns the words of `pieces` that can only come from a module's own strings.
pub fn stored_words<'a>(pieces: &[&'a str]) -> Vec<&'a str> {
    let mut words = Vec::new();
    for piece in pieces {
        for word in piece.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
            let word = without_interceptor_prefix(word);
            if !may_be_generated(word) {
                words.push(word);
            }
        }
    }
    words
}

/// A piece may start in the middle of the prefix.
fn without_interceptor_prefix(word: &str) -> &str {
    for start in 0..INTERCEPTOR_PREFIX.len() {
        if let Some(rest) = word.strip_prefix(&INTERCEPTOR_PREFIX[start..]) {
            return rest;
        }
    }
    word
}

/// A piece may start or end in the middle of a word, and numbers are joined to some words, as in
/// `16ul` and `lambda0`.
fn may_be_generated(word: &str) -> bool {
    let stem = word.trim_matches(|c: char| c.is_ascii_digit());
    word.starts_with("0x") || GENERATED_WORDS.contains(stem) || INTERCEPTOR_PREFIX.contains(stem)
}
