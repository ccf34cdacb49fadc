//! Reads numbers and parts from streams whose own word on sizes cannot be trusted.

use std::io::{self, Read};

use ruzstd::decoding::StreamingDecoder;
use serde::de::DeserializeOwned;

use super::Unreadable;

/// The most that is held of one code object, one index or one decompressor's window.
pub const MAX_PART_BYTES: u64 = 1 << 30;
/// The documents that are read here nest five levels deep, and each level takes stack.
const MAX_NESTING: usize = 32;

pub fn array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

pub fn u16(input: &mut impl Read) -> io::Result<u16> {
    array(input).map(u16::from_le_bytes)
}

pub fn u32(input: &mut impl Read) -> io::Result<u32> {
    array(input).map(u32::from_le_bytes)
}

pub fn u64(input: &mut impl Read) -> io::Result<u64> {
    array(input).map(u64::from_le_bytes)
}

/// Reads exactly `size` bytes. Memory grows with what arrives, and not with what was promised.
pub fn part(input: &mut impl Read, size: u64) -> Result<Vec<u8>, Unreadable> {
    if size > MAX_PART_BYTES {
        return Err(Unreadable::TooLarge);
    }
    let bytes = rest(input.take(size))?;
    if (bytes.len() as u64) < size {
        return Err(cut_short());
    }
    Ok(bytes)
}

pub fn rest(input: impl Read) -> Result<Vec<u8>, Unreadable> {
    let mut bytes = Vec::new();
    input.take(MAX_PART_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_PART_BYTES {
        return Err(Unreadable::TooLarge);
    }
    Ok(bytes)
}

pub fn skip(input: &mut impl Read, size: u64) -> Result<(), Unreadable> {
    if io::copy(&mut input.take(size), &mut io::sink())? < size {
        return Err(cut_short());
    }
    Ok(())
}

/// Decompresses one frame, and reads nothing beyond it.
pub fn zstd(input: impl Read) -> Result<impl Read, Unreadable> {
    StreamingDecoder::new_with_max_window_size(input, MAX_PART_BYTES).map_err(Unreadable::damaged)
}

/// Decodes the MessagePack value at the start of `bytes`.
pub fn message_pack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Unreadable> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(bytes);
    decoder.set_max_depth(MAX_NESTING);
    T::deserialize(&mut decoder).map_err(Unreadable::damaged)
}

fn cut_short() -> Unreadable {
    Unreadable::damaged("it is cut short")
}
