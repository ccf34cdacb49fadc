//! Finds and reads the archives into which kpack has moved a file's code objects.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde::Deserialize;

use super::{CodeObject, Unreadable, stream, target};
use crate::sys::Interrupted;
use crate::text;

const MAGIC: &[u8; 4] = b"KPAK";
const VERSION: u32 = 1;
/// In a search path, this stands for each target that the GPU can run.
const TARGET_PLACEHOLDER: &str = "@GFXARCH@";
const FEATURES: [&str; 6] = [
    "",
    ":xnack+",
    ":sramecc+",
    ":sramecc-",
    ":sramecc+:xnack+",
    ":sramecc-:xnack+",
];

/// The archives that a process's variables name.
#[derive(Clone, Debug, Default)]
pub struct ArchiveSearch {
    /// From `ROCM_KPACK_PATH`. If there are any, no others are searched.
    pub only: Vec<PathBuf>,
    /// From `ROCM_KPACK_PATH_PREFIX`.
    pub first: Vec<PathBuf>,
}

/// What a packed file holds in place of its code.
#[derive(Deserialize)]
struct Reference {
    /// The name of the file in the archives.
    kernel_name: String,
    kpack_search_paths: Vec<String>,
}

#[derive(Deserialize)]
struct Index {
    /// The objects by unit, and then by target. A unit is called `FILE` or `FILE#NUMBER`.
    toc: BTreeMap<String, BTreeMap<String, Entry>>,
    compression_scheme: Option<String>,
    #[serde(default)]
    zstd_offset: u64,
    #[serde(default)]
    blobs: Vec<Blob>,
}

#[derive(Deserialize)]
struct Entry {
    ordinal: usize,
}

#[derive(Deserialize)]
struct Blob {
    offset: u64,
    size: u64,
}

/// Reads the objects for `gpu` of the file at `path`, whose marker section holds `reference`.
///
/// HIP takes each from the first archive that has it. Here all count, which can only ask more.
pub fn read(
    path: &Path,
    reference: &[u8],
    gpu: &str,
    search: &ArchiveSearch,
) -> Result<Vec<CodeObject>, Unreadable> {
    let reference: Reference = stream::message_pack(reference)?;
    let candidates = archive_paths(path, &reference, gpu, search);
    let mut objects = None;
    for archive in candidates.iter().filter(|archive| archive.is_file()) {
        match read_archive(archive, &reference.kernel_name, gpu) {
            Ok(Some(found)) => objects.get_or_insert_with(Vec::new).extend(found),
            Ok(None) => {}
            Err(reason) => {
                return Err(Unreadable::InArchive {
                    path: archive.clone(),
                    reason: Box::new(reason),
                });
            }
        }
    }
    objects.ok_or_else(|| {
        let names = candidates.iter().map(|path| path.to_string_lossy());
        Unreadable::NoArchive(text::listing(names, 2))
    })
}

fn archive_paths(
    path: &Path,
    reference: &Reference,
    gpu: &str,
    search: &ArchiveSearch,
) -> IndexSet<PathBuf> {
    if !search.only.is_empty() {
        return search.only.iter().cloned().collect();
    }
    let folder = path.parent().unwrap_or(path);
    let mut paths: IndexSet<PathBuf> = search.first.iter().cloned().collect();
    for pattern in &reference.kpack_search_paths {
        for processor in target::processors(gpu) {
            for features in FEATURES {
                let target = format!("{processor}{features}");
                paths.insert(folder.join(pattern.replace(TARGET_PLACEHOLDER, &target)));
            }
        }
    }
    paths
}

/// Returns `None` if the archive has nothing of the file `name`, for any GPU.
fn read_archive(path: &Path, name: &str, gpu: &str) -> Result<Option<Vec<CodeObject>>, Unreadable> {
    let mut file = BufReader::new(File::open(path)?);
    if stream::array(&mut file)? != *MAGIC || stream::u32(&mut file)? != VERSION {
        return Err(Unreadable::Unknown("the format of the archive".into()));
    }
    let index_offset = stream::u64(&mut file)?;
    file.seek(SeekFrom::Start(index_offset))?;
    let mut index: Index = stream::message_pack(&stream::rest(&mut file)?)?;

    index.toc.retain(|unit, _| is_unit_of(unit, name));
    if index.toc.is_empty() {
        return Ok(None);
    }
    let mut entries = Vec::new();
    for by_target in index.toc.into_values() {
        entries.extend(target::loadable(by_target.into_iter().collect(), gpu)?);
    }

    let (blobs, is_compressed) = match index.compression_scheme.as_deref() {
        None | Some("none") => (index.blobs, false),
        Some("zstd-per-kernel") => (list_frames(&mut file, index.zstd_offset, &entries)?, true),
        Some(other) => return Err(Unreadable::Unknown(format!("the compression `{other}`"))),
    };
    let mut objects = Vec::new();
    for entry in entries {
        Interrupted::check().map_err(Unreadable::damaged)?;
        let Some(blob) = blobs.get(entry.ordinal) else {
            return Err(Unreadable::damaged("its index names a missing object"));
        };
        file.seek(SeekFrom::Start(blob.offset))?;
        let bytes = if is_compressed {
            stream::rest(stream::zstd((&mut file).take(blob.size))?)?
        } else {
            stream::part(&mut file, blob.size)?
        };
        objects.push(CodeObject::parse(&bytes)?);
    }
    Ok(Some(objects))
}

fn is_unit_of(unit: &str, file: &str) -> bool {
    unit.strip_prefix(file)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('#'))
}

/// Walks the frames as far as the last of `wanted`, since only its predecessor says where one is.
fn list_frames(
    file: &mut BufReader<File>,
    start: u64,
    wanted: &[Entry],
) -> Result<Vec<Blob>, Unreadable> {
    let Some(last) = wanted.iter().map(|entry| entry.ordinal).max() else {
        return Ok(Vec::new());
    };
    file.seek(SeekFrom::Start(start))?;
    let count = stream::u32(file)? as usize;
    let mut frames = Vec::new();
    while frames.len() < count && frames.len() <= last {
        let size = stream::u32(file)?;
        if size == 0 {
            return Err(Unreadable::damaged("a frame is empty"));
        }
        frames.push(Blob {
            offset: file.stream_position()?,
            size: size.into(),
        });
        file.seek_relative(size.into())?;
    }
    Ok(frames)
}
