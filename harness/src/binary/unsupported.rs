//! Recognizes the builds whose sanitizer harness cannot run, so that they can be named.

use memchr::memmem;

use super::elf::{Elf, Symbol};
use super::{Binary, checks};
use crate::sanitizer::Sanitizer;

/// A way to build a program whose reports cannot reach harness.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnsupportedBuild {
    Msan,
    Hwasan,
    /// UBSan's checks end in a trap, and not in a report.
    UbsanTrap,
    /// UBSan's minimal runtime obeys no options and prints no report.
    UbsanMinimal,
}

impl UnsupportedBuild {
    pub(super) fn of(elf: &Elf<'_>, binary: &Binary, symbols: &[Symbol<'_>]) -> Option<Self> {
        for symbol in symbols {
            match symbol.name {
                b"__msan_init" => return Some(Self::Msan),
                b"__hwasan_init" => return Some(Self::Hwasan),
                _ => {}
            }
        }
        // The rest takes a search of whole sections, which the many plain libraries are spared.
        if binary.is_library || binary.instrumented.contains(Sanitizer::Ubsan) {
            return None;
        }
        let is_minimal = |symbol: &Symbol<'_>| {
            symbol.name.starts_with(b"__ubsan_handle_") && symbol.name.ends_with(b"_minimal")
        };
        if symbols.iter().any(is_minimal)
            || (binary.clang.is_some() && elf.all_symbols().iter().any(is_minimal))
        {
            return Some(Self::UbsanMinimal);
        }
        has_traps(elf, binary).then_some(Self::UbsanTrap)
    }

    /// Returns whether it is why `sanitizer` is missing. UBSan's flags keep no other one out.
    pub fn explains_lack_of(self, sanitizer: Sanitizer) -> bool {
        matches!(self, Self::Msan | Self::Hwasan) || sanitizer == Sanitizer::Ubsan
    }
}

fn has_traps(elf: &Elf<'_>, binary: &Binary) -> bool {
    /// clang's trap is `ud1` with the check's number as a distance from `%eax`.
    const TRAP: [u8; 3] = [0x67, 0x0f, 0xb9];

    if binary.clang.is_none() {
        // gcc's trap is that of `__builtin_trap`, so only its flags tell.
        return checks::has_recorded_flag(elf, b" -fsanitize-", b"trap");
    }
    let Some(code) = elf.section(".text") else {
        return false;
    };
    memmem::find_iter(code.bytes, &TRAP)
        .any(|index| matches!(code.bytes.get(index + TRAP.len()), Some(0x00 | 0x40)))
}
