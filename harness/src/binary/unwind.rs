//! Finds out whether a function keeps a frame pointer, which is all that the runtimes' fast
//! unwinder follows.

use std::path::Path;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, UnwindContext, UnwindSection, X86_64,
};

use super::elf::ElfFile;

const ADDRESS_BYTES: u8 = 8;

/// A module's unwind tables. They can be megabytes, so they are read once for all questions.
///
/// The default stands for a module without any, in which no function keeps a frame pointer.
#[derive(Default)]
pub struct UnwindTables {
    header: Vec<u8>,
    frames: Vec<u8>,
    bases: BaseAddresses,
}

impl UnwindTables {
    /// Returns `None` if the module has no unwind tables that can be read.
    pub fn read(path: &Path) -> Option<Self> {
        let file = ElfFile::open(path)?;
        let elf = file.parse()?;
        let header = elf.section(".eh_frame_hdr")?;
        let frames = elf.section(".eh_frame")?;
        Some(Self {
            header: header.bytes.into(),
            frames: frames.bytes.into(),
            bases: BaseAddresses::default()
                .set_eh_frame_hdr(header.address)
                .set_eh_frame(frames.address),
        })
    }

    pub fn bytes(&self) -> usize {
        self.header.len() + self.frames.len()
    }

    /// Returns whether the frame of the call site at `offset` is anchored in `rbp`.
    pub fn has_frame_pointer(&self, offset: u64) -> bool {
        let header = EhFrameHdr::new(&self.header, NativeEndian).parse(&self.bases, ADDRESS_BYTES);
        let Some(table) = header.as_ref().ok().and_then(|header| header.table()) else {
            return false;
        };
        let frames = EhFrame::new(&self.frames, NativeEndian);
        let mut context = UnwindContext::new();
        let row = table.unwind_info_for_address(
            &frames,
            &self.bases,
            &mut context,
            offset,
            EhFrame::cie_from_offset,
        );
        row.is_ok_and(|row| uses_frame_pointer(row.cfa()))
    }
}

/// `rule` says how the start of a frame is found.
fn uses_frame_pointer(rule: &CfaRule<usize>) -> bool {
    match rule {
        CfaRule::RegisterAndOffset { register, .. } => *register == X86_64::RBP,
        // gcc writes an expression for a realigned stack, which has a frame pointer too.
        CfaRule::Expression(_) => true,
    }
}
