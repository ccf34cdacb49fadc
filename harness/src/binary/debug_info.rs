//! What a file says about how its addresses get their names.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::elf::{Data, Elf};
use crate::sanitizer::Sanitizer;

const SYSTEM_DEBUG_FOLDER: &str = "/usr/lib/debug";

pub struct DebugInfo {
    pub build_id: Option<Vec<u8>>,
    /// Where llvm-symbolizer looks for the rest, whether or not there is a file.
    pub other_places: Vec<PathBuf>,
    /// Part of it lies in `.dwo` files, which may be anywhere, and may be named relative to the working directory.
    pub is_split: bool,
}

impl DebugInfo {
    pub fn of(path: &Path) -> Option<Self> {
        let data = Data::new(File::open(path).ok()?);
        let elf = Elf::parse(&data)?;
        // The note has a header of 16 bytes.
        let build_id = elf
            .section(".note.gnu.build-id")
            .and_then(|note| note.bytes.get(16..))
            .map(<[u8]>::to_vec);
        let (folder, system) = (path.parent()?, Path::new(SYSTEM_DEBUG_FOLDER));
        let link = elf
            .section(".gnu_debuglink")
            .and_then(|link| CStr::from_bytes_until_nul(link.bytes).ok());
        let linked = link
            .map(|name| OsStr::from_bytes(name.to_bytes()))
            .into_iter()
            .flat_map(|name| {
                let in_system = system.join(folder.strip_prefix("/").unwrap_or(folder));
                [
                    folder.join(name),
                    folder.join(".debug").join(name),
                    in_system.join(name),
                ]
            });
        let by_id = build_id
            .as_deref()
            .and_then(<[u8]>::split_first)
            .map(|(first, rest)| {
                let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
                system.join(format!(".build-id/{first:02x}/{rest}.debug"))
            });
        Some(Self {
            build_id,
            other_places: linked.chain(by_id).collect(),
            is_split: is_split(&elf, path)?,
        })
    }
}

fn is_split(elf: &Elf<'_>, path: &Path) -> Option<bool> {
    // These come with split debug info, and show where its names are compressed.
    if elf.has_section(".debug_gnu_pubnames")
        || (elf.is_compressed(".debug_str") && elf.has_section(".gdb_index"))
    {
        return Some(true);
    }
    let Some(mut names) = elf.stream(".debug_str", File::open(path).ok()?) else {
        return Some(false);
    };
    // In pieces, for a large library has hundreds of megabytes of them.
    let (ending, mut piece) = (b".dwo\0", Vec::new());
    while names
        .by_ref()
        .take(256 << 10)
        .read_to_end(&mut piece)
        .ok()?
        > 0
    {
        if memmem::find(&piece, ending).is_some() {
            return Some(true);
        }
        piece.drain(..piece.len().saturating_sub(ending.len()));
    }
    Some(false)
}

/// How a clang runtime chooses its symbolizer when no option names one.
#[derive(Default)]
pub struct SymbolizerHabits {
    /// Each runtime reads only its own `*SAN_SYMBOLIZER_PATH`.
    pub variable: Option<String>,
    /// What Debian and its kin compile in, such as `/usr/bin/llvm-symbolizer-19`.
    pub built_in: Option<PathBuf>,
}

impl SymbolizerHabits {
    pub fn of(runtime: &Path) -> Option<Self> {
        let data = Data::new(File::open(runtime).ok()?);
        let constants = Elf::parse(&data)?.section(".rodata")?.bytes;
        let built_in = memmem::find(constants, b"/usr/bin/llvm-symbolizer").and_then(|start| {
            CStr::from_bytes_until_nul(&constants[start..])
                .ok()?
                .to_str()
                .ok()
        });
        // The runtimes that contain another come first.
        let order = [
            Sanitizer::Asan,
            Sanitizer::Tsan,
            Sanitizer::Lsan,
            Sanitizer::Ubsan,
        ];
        let mut variables = order.into_iter().map(Sanitizer::symbolizer_variable);
        let variable = variables.find(|name| memmem::find(constants, name.as_bytes()).is_some());
        Some(Self {
            variable,
            built_in: built_in.map(PathBuf::from),
        })
    }
}
