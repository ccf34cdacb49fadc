//! What a file says about where the names of its addresses come from.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::elf::{Elf, ElfFile};

const SYSTEM_DEBUG_FOLDER: &str = "/usr/lib/debug";
const BUILD_ID_HEADER_BYTES: usize = 16;

/// Finds the file to which the debug info of the module at `path` was moved. A file that belongs to
/// another build is passed over, since its names would be wrong.
pub fn separate_debug_file(path: &Path) -> Option<PathBuf> {
    let file = ElfFile::open(path)?;
    let elf = file.parse()?;
    if let Some(place) = build_id(&elf).and_then(place_by_build_id)
        && place.is_file()
    {
        return Some(place);
    }
    let link = elf.section(".gnu_debuglink")?;
    let expected = u32::from_le_bytes(*link.bytes.last_chunk()?);
    let mut places = places_by_link(&elf, path.parent()?);
    places.extend(places_by_link(&elf, path.canonicalize().ok()?.parent()?));
    places
        .into_iter()
        .find(|place| place.is_file() && checksum(place).is_ok_and(|found| found == expected))
}

/// Finds the file in which `dwz` has put what the debug info at `path` shares with other modules.
pub fn supplementary_debug_file(path: &Path) -> Option<PathBuf> {
    let file = ElfFile::open(path)?;
    let link = file.parse()?.section(".gnu_debugaltlink")?;
    let name = CStr::from_bytes_until_nul(link.bytes).ok()?.to_bytes();
    let real_path = path.canonicalize().ok()?;
    let place = real_path.parent()?.join(OsStr::from_bytes(name));
    if place.is_file() {
        return Some(place);
    }
    place_by_build_id(&link.bytes[name.len() + 1..])
}

fn checksum(path: &Path) -> io::Result<u32> {
    let mut reader = flate2::CrcReader::new(File::open(path)?);
    io::copy(&mut reader, &mut io::sink())?;
    Ok(reader.crc().sum())
}

fn build_id<'a>(elf: &Elf<'a>) -> Option<&'a [u8]> {
    let note = elf.section(".note.gnu.build-id")?;
    note.bytes.get(BUILD_ID_HEADER_BYTES..)
}

/// Lists the places of the file that `.gnu_debuglink` names, for a module that lies in `folder`.
fn places_by_link(elf: &Elf<'_>, folder: &Path) -> Vec<PathBuf> {
    let Some(section) = elf.section(".gnu_debuglink") else {
        return Vec::new();
    };
    let Ok(link) = CStr::from_bytes_until_nul(section.bytes) else {
        return Vec::new();
    };
    let name = OsStr::from_bytes(link.to_bytes());
    let relative_folder = folder.strip_prefix("/").unwrap_or(folder);
    vec![
        folder.join(name),
        folder.join(".debug").join(name),
        Path::new(SYSTEM_DEBUG_FOLDER)
            .join(relative_folder)
            .join(name),
    ]
}

fn place_by_build_id(build_id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = build_id.split_first()?;
    let name = format!(".build-id/{first:02x}/{}.debug", hex::encode(rest));
    Some(Path::new(SYSTEM_DEBUG_FOLDER).join(name))
}
