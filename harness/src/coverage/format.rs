//! Tells LLVM's profile formats apart by their first bytes.

const RAW_MAGICS: [[u8; 8]; 2] = [*b"\xfflprofr\x81", *b"\xfflprofR\x81"];
const INDEXED_MAGIC: [u8; 8] = *b"\xfflprofi\x81";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    /// What a process writes. `variant` holds the flags for the kind of instrumentation.
    Raw {
        version: u32,
        variant: u32,
    },
    Indexed {
        version: u32,
        variant: u32,
    },
    /// Or anything else.
    Text,
}

impl Format {
    pub const HEADER_BYTES: u64 = 16;

    /// A header that is cut short after its magic has version 0.
    pub fn of(bytes: &[u8]) -> Self {
        let Some((magic, rest)) = bytes.split_first_chunk::<8>() else {
            return Self::Text;
        };
        let word = rest.first_chunk().copied().unwrap_or_default();
        let halves = |word: u64| (word as u32, (word >> 32) as u32);
        if *magic == INDEXED_MAGIC {
            let (version, variant) = halves(u64::from_le_bytes(word));
            return Self::Indexed { version, variant };
        }
        // A raw profile has the byte order of the machine that wrote it.
        let (version, variant) = if RAW_MAGICS.contains(&u64::from_le_bytes(*magic).to_be_bytes()) {
            halves(u64::from_le_bytes(word))
        } else if RAW_MAGICS.contains(magic) {
            halves(u64::from_be_bytes(word))
        } else {
            return Self::Text;
        };
        Self::Raw { version, variant }
    }
}
