//! Tells LLVM's profile formats apart by their first bytes.

use std::fmt;

/// The first word of a raw profile, from a 64-bit and from a 32-bit program.
const RAW_MAGICS: [u64; 2] = [
    u64::from_be_bytes(*b"\xfflprofr\x81"),
    u64::from_be_bytes(*b"\xfflprofR\x81"),
];
const INDEXED_MAGIC: [u8; 8] = *b"\xfflprofi\x81";

/// The format of a profile. A `variant` holds the flags for the kind of instrumentation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    /// A process writes this format.
    Raw { version: u32, variant: u32 },
    /// `llvm-profdata merge` writes this format by default.
    Indexed { version: u32, variant: u32 },
    /// Whatever is not one of the binary formats counts as text.
    Text,
}

impl Format {
    /// This much of a file's start decides its format.
    pub const HEADER_BYTES: u64 = 16;

    /// Reads the start of a file. A header that is cut short after its magic has version 0.
    pub fn of(bytes: &[u8]) -> Self {
        let Some((&magic, rest)) = bytes.split_first_chunk::<8>() else {
            return Self::Text;
        };
        let second_word = rest.first_chunk().copied().unwrap_or_default();
        if magic == INDEXED_MAGIC {
            let (version, variant) = version_and_variant(u64::from_le_bytes(second_word));
            return Self::Indexed { version, variant };
        }
        // A raw profile has the byte order of the machine that wrote it.
        for read_word in [u64::from_le_bytes, u64::from_be_bytes] {
            if RAW_MAGICS.contains(&read_word(magic)) {
                let (version, variant) = version_and_variant(read_word(second_word));
                return Self::Raw { version, variant };
            }
        }
        Self::Text
    }
}

/// The version is the lower half of its word, and the variant is the upper half.
fn version_and_variant(word: u64) -> (u32, u32) {
    (word as u32, (word >> 32) as u32)
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Raw { version, .. } => write!(f, "raw format version {version}"),
            Self::Indexed { version, .. } => write!(f, "indexed format version {version}"),
            Self::Text => f.write_str("a text format"),
        }
    }
}
