//! Names the kind of an error from the first line of its report.

use crate::text;

/// A report's kind is cut after this many characters.
pub const MAX_KIND_CHARACTERS: usize = 80;

/// The errors whose description does not start with their kind, by how it does start.
const KINDS_BY_PHRASE: &[(&str, &str)] = &[
    ("attempting double-free", "double-free"),
    ("attempting free on address", "bad-free"),
    (
        "attempting to call malloc_usable_size",
        "bad-malloc_usable_size",
    ),
    ("requested allocation size", "allocation-size-too-big"),
    ("allocator is out of memory", "out-of-memory"),
    ("out of memory", "out-of-memory"),
    ("calloc parameters overflow", "calloc-overflow"),
    ("reallocarray parameters overflow", "reallocarray-overflow"),
    (
        "invalid allocation alignment",
        "invalid-allocation-alignment",
    ),
    (
        "invalid alignment requested in aligned_alloc",
        "invalid-aligned-alloc-alignment",
    ),
    (
        "invalid alignment requested in posix_memalign",
        "invalid-posix-memalign-alignment",
    ),
];

/// Derives the word that the SUMMARY line would use, because a log may be cut before that line.
///
/// Fingerprints are made from the result, so any change here breaks stored baselines.
pub fn error_kind(description: &str) -> String {
    for &(phrase, kind) in KINDS_BY_PHRASE {
        if description.starts_with(phrase) {
            return kind.into();
        }
    }
    let first_word = description.split([' ', ':']).next().unwrap_or_default();
    text::one_line(first_word, MAX_KIND_CHARACTERS)
}

/// True if `kind` is merely the word that a sentence begins with. A real kind has a hyphen in it,
/// or is the name of a signal.
pub fn is_stray_word(kind: &str) -> bool {
    !kind.contains('-') && kind.contains(|c: char| c.is_ascii_lowercase())
}
