//! Reads clang's offload bundles, plain or compressed, in one pass from start to end.

use std::io::{self, BufRead, Read};

use flate2::bufread::ZlibDecoder;

use super::{CodeObject, Unreadable, stream, target};
use crate::sys::Interrupted;

pub const PLAIN_MAGIC: &[u8; 24] = b"__CLANG_OFFLOAD_BUNDLE__";
pub const COMPRESSED_MAGIC: &[u8; 4] = b"CCOB";
pub const ZLIB: u16 = 0;
pub const ZSTD: u16 = 1;
/// A bundle has an entry for each target, of which there are some dozens.
const MAX_ENTRIES: u64 = 4096;
const MAX_ID_BYTES: u64 = 4096;

/// Reads the objects for `gpu` from a section, which has a bundle for each translation unit.
pub fn read_all(section: &mut impl BufRead, gpu: &str) -> Result<Vec<CodeObject>, Unreadable> {
    let mut objects = Vec::new();
    while skip_padding(section)? {
        Interrupted::check().map_err(Unreadable::damaged)?;
        let start = stream::array(section)?;
        if start == *COMPRESSED_MAGIC {
            objects.extend(read_compressed(section, gpu)?);
        } else {
            objects.extend(read_plain(&mut start.chain(&mut *section), gpu)?);
        }
    }
    Ok(objects)
}

/// Passes over the zeros between two bundles. Returns false at the end of the section.
fn skip_padding(section: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let buffer = section.fill_buf()?;
        if buffer.is_empty() {
            return Ok(false);
        }
        let zeros = buffer.iter().take_while(|&&byte| byte == 0).count();
        let has_found_more = zeros < buffer.len();
        section.consume(zeros);
        if has_found_more {
            return Ok(true);
        }
    }
}

/// Where an entry lies, counted from the start of its bundle.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    offset: u64,
    size: u64,
}

/// Reads a bundle up to the end of its last entry.
fn read_plain(input: &mut impl Read, gpu: &str) -> Result<Vec<CodeObject>, Unreadable> {
    if stream::array(input)? != *PLAIN_MAGIC {
        return Err(Unreadable::Unknown("the format of its bundle".into()));
    }
    let count = stream::u64(input)?;
    if count > MAX_ENTRIES {
        return Err(Unreadable::damaged("a bundle has too many entries"));
    }
    let mut position = (PLAIN_MAGIC.len() + size_of::<u64>()) as u64;
    let mut end = 0;
    let mut entries = Vec::new();
    for _ in 0..count {
        let (offset, size) = (stream::u64(input)?, stream::u64(input)?);
        let id_size = stream::u64(input)?;
        if id_size > MAX_ID_BYTES {
            return Err(Unreadable::damaged("a target's name is too long"));
        }
        let id = String::from_utf8_lossy(&stream::part(input, id_size)?).into_owned();
        position += 3 * size_of::<u64>() as u64 + id_size;
        if size > 0 {
            end = end.max(offset.saturating_add(size));
            entries.push((id, Place { offset, size }));
        }
    }

    let mut places = target::loadable(entries, gpu)?;
    places.sort();
    places.dedup();
    let mut objects = Vec::new();
    for Place { offset, size } in places {
        let Some(gap) = offset.checked_sub(position) else {
            return Err(Unreadable::damaged("the entries of a bundle overlap"));
        };
        stream::skip(input, gap)?;
        objects.push(CodeObject::parse(&stream::part(input, size)?)?);
        position = offset + size;
    }
    stream::skip(input, end.saturating_sub(position))?;
    Ok(objects)
}

/// Reads what follows the magic number of a compressed bundle.
fn read_compressed(input: &mut impl BufRead, gpu: &str) -> Result<Vec<CodeObject>, Unreadable> {
    let (version, method) = (stream::u16(input)?, stream::u16(input)?);
    // The total size includes the header. Version 1 has none, and ends where its stream does.
    let (total_size, plain_size, header_size) = match version {
        1 => (None, stream::u32(input)?.into(), 20),
        2 => (
            Some(stream::u32(input)?.into()),
            stream::u32(input)?.into(),
            24,
        ),
        3 => (Some(stream::u64(input)?), stream::u64(input)?, 32),
        _ => {
            let what = format!("version {version} of compressed bundles");
            return Err(Unreadable::Unknown(what));
        }
    };
    let _hash = stream::u64(input)?;

    let mut packed = input.take(total_size.unwrap_or(u64::MAX).saturating_sub(header_size));
    let objects = match method {
        ZLIB => read_unpacked(ZlibDecoder::new(&mut packed), plain_size, gpu)?,
        ZSTD => read_unpacked(stream::zstd(&mut packed)?, plain_size, gpu)?,
        _ => return Err(Unreadable::Unknown(format!("compression method {method}"))),
    };
    if total_size.is_some() {
        let left = packed.limit();
        stream::skip(&mut packed, left)?;
    }
    Ok(objects)
}

/// Reads a decompressor to its end, where it tells whether the data was whole.
fn read_unpacked(decoder: impl Read, size: u64, gpu: &str) -> Result<Vec<CodeObject>, Unreadable> {
    let mut plain = decoder.take(size);
    let objects = read_plain(&mut plain, gpu)?;
    let left = plain.limit();
    stream::skip(&mut plain, left)?;
    if plain.into_inner().read(&mut [0])? > 0 {
        return Err(Unreadable::damaged("a bundle is larger than it says"));
    }
    Ok(objects)
}
