//! The kinds that `expect_finding` can name, and the sanitizers that can report each.

use std::fmt;
use std::str::FromStr;

use crate::finding::{DEVICE_LEAK, DIRECT_LEAK, GROWTH, HANDLE_LEAK, INDIRECT_LEAK};
use crate::parse::{self, ubsan};
use crate::sanitizer::Sanitizer;

/// It stands for direct and indirect leaks alike, since one lost structure often gives both.
const ANY_LEAK: &str = "leak";
/// A word that is no more edits than this away from a known kind is taken for a slip.
const MAX_SLIP_EDITS: usize = 2;

const LEAK_KINDS: &[&str] = &[ANY_LEAK, DIRECT_LEAK, INDIRECT_LEAK, GROWTH];

#[rustfmt::skip]
const ASAN_KINDS: &[&str] = &[
    "heap-buffer-overflow", "stack-buffer-overflow", "stack-buffer-underflow",
    "global-buffer-overflow", "dynamic-stack-buffer-overflow", "intra-object-overflow",
    "container-overflow", "stack-use-after-return", "stack-use-after-scope", "use-after-poison",
    "initialization-order-fiasco", "double-free", "bad-free", "alloc-dealloc-mismatch",
    "new-delete-type-mismatch", "bad-malloc_usable_size", "negative-size-param", "odr-violation",
    "invalid-pointer-pair", "unknown-crash", "memcpy-param-overlap", "strcpy-param-overlap",
    "strncpy-param-overlap", "strcat-param-overlap", "strncat-param-overlap", DEVICE_LEAK,
];

const TSAN_KINDS: &[&str] = &[
    "data-race",
    "data-race-on-vptr",
    "lock-order-inversion",
    "thread-leak",
    "destroy-of-a-locked-mutex",
    "double-lock-of-a-mutex",
    "unlock-of-an-unlocked-mutex",
    "use-of-an-invalid-mutex",
    "signal-unsafe-call-inside-of-a-signal",
    "signal-handler-spoils-errno",
];

/// Both ASan and TSan report this one.
const USE_AFTER_FREE: &str = "heap-use-after-free";

/// These need no particular sanitizer.
#[rustfmt::skip]
const COMMON_KINDS: &[&str] = &[
    HANDLE_LEAK, "leak-over-budget", "SEGV", "BUS", "FPE", "ILL", "ABRT", "TRAP", "stack-overflow",
    "allocation-size-too-big", "out-of-memory", "calloc-overflow", "reallocarray-overflow",
    "invalid-allocation-alignment", "invalid-aligned-alloc-alignment",
    "invalid-posix-memalign-alignment",
];

/// A kind of finding that a test must show.
///
/// It need not be one that harness knows, because a newer runtime may have more.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExpectedKind(String);

/// A word that no runtime would print as a kind.
#[derive(Debug, thiserror::Error)]
#[error("`{word}` is not a kind of finding")]
pub struct InvalidKind {
    word: String,
    /// The known kind that it resembles.
    pub meant: Option<&'static str>,
}

impl ExpectedKind {
    pub fn accepts(&self, kind: &str) -> bool {
        self.0 == kind || (self.0 == ANY_LEAK && [DIRECT_LEAK, INDIRECT_LEAK].contains(&kind))
    }

    /// The sanitizers of which a run must have one. It is empty if any may do.
    pub fn seen_by(&self) -> &'static [Sanitizer] {
        let kind = self.0.as_str();
        if self.needs_leak_check() {
            &[Sanitizer::Lsan, Sanitizer::Asan]
        } else if kind == USE_AFTER_FREE {
            &[Sanitizer::Asan, Sanitizer::Tsan]
        } else if ASAN_KINDS.contains(&kind) {
            &[Sanitizer::Asan]
        } else if TSAN_KINDS.contains(&kind) {
            &[Sanitizer::Tsan]
        } else if ubsan::kinds().any(|known| known == kind) {
            &[Sanitizer::Ubsan]
        } else {
            &[]
        }
    }

    pub fn needs_leak_check(&self) -> bool {
        LEAK_KINDS.contains(&self.0.as_str())
    }
}

impl FromStr for ExpectedKind {
    type Err = InvalidKind;

    fn from_str(word: &str) -> Result<Self, InvalidKind> {
        if known_kinds().any(|known| known == word) {
            return Ok(Self(word.into()));
        }
        let meant = kind_meant_by(word);
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if meant.is_some() || word.is_empty() || !word.chars().all(is_word) {
            let word = word.into();
            return Err(InvalidKind { word, meant });
        }
        Ok(Self(word.into()))
    }
}

impl fmt::Display for ExpectedKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn known_kinds() -> impl Iterator<Item = &'static str> {
    let tables = [LEAK_KINDS, ASAN_KINDS, TSAN_KINDS, COMMON_KINDS];
    std::iter::once(USE_AFTER_FREE)
        .chain(tables.into_iter().flatten().copied())
        .chain(ubsan::kinds())
        .chain(parse::gpu_error_kinds())
}

/// The known kind of which `word` is a misspelling, or the end, as `race` is of `data-race`.
fn kind_meant_by(word: &str) -> Option<&'static str> {
    let word = word.to_lowercase().replace([' ', '_'], "-");
    if word == "memory-leak" {
        return Some(ANY_LEAK);
    }
    let edits = |known: &str| strsim::damerau_levenshtein(&word, &known.to_lowercase());
    let closest = known_kinds().min_by_key(|known| edits(known))?;
    if edits(closest) <= MAX_SLIP_EDITS.min(word.len() / 3) {
        return Some(closest);
    }
    let ending = format!("-{word}");
    known_kinds().find(|known| known.ends_with(&ending))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("heap-use-after-fre", Some("heap-use-after-free"))]
    #[case("use_after_free", Some("heap-use-after-free"))]
    #[case("data race", Some("data-race"))]
    #[case("segv", Some("SEGV"))]
    #[case("leaks", Some("leak"))]
    #[case("memory-leak", Some("leak"))]
    #[case("", None)]
    #[case("heap-.*", None)]
    fn a_slip_is_refused(#[case] word: &str, #[case] meant: Option<&str>) {
        assert_eq!(word.parse::<ExpectedKind>().unwrap_err().meant, meant);
    }

    #[test]
    fn known_kinds_and_those_of_a_newer_runtime_are_taken() {
        for word in known_kinds().chain(["tag-mismatch"]) {
            assert!(word.parse::<ExpectedKind>().unwrap().accepts(word));
        }
    }

    #[test]
    fn leak_stands_for_the_leaks_of_the_heap_alone() {
        let leak: ExpectedKind = "leak".parse().unwrap();
        let kinds = [DIRECT_LEAK, INDIRECT_LEAK, HANDLE_LEAK, GROWTH];
        assert_eq!(
            kinds.map(|kind| leak.accepts(kind)),
            [true, true, false, false]
        );
    }
}
