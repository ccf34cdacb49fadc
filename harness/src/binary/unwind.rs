//! Finds out whether a function keeps a frame pointer, which is all that the runtimes' fast
//! unwinder follows.

use std::collections::HashSet;
use std::path::Path;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, UnwindContext, UnwindSection, X86_64,
};

use super::elf::ElfFile;

const ADDRESS_BYTES: u8 = 8;

/// Returns those of `offsets` whose frame is anchored in `rbp`. They are call sites in the module
/// at `path`.
///
/// Returns `None` if the module has no unwind tables that can be read.
pub fn with_frame_pointer(path: &Path, offsets: &HashSet<u64>) -> Option<HashSet<u64>> {
    let file = ElfFile::open(path)?;
    let elf = file.parse()?;
    let header_section = elf.section(".eh_frame_hdr")?;
    let frame_section = elf.section(".eh_frame")?;
    let bases = BaseAddresses::default()
        .set_eh_frame_hdr(header_section.address)
        .set_eh_frame(frame_section.address);
    let header = EhFrameHdr::new(header_section.bytes, NativeEndian)
        .parse(&bases, ADDRESS_BYTES)
        .ok()?;
    let table = header.table()?;
    let frames = EhFrame::new(frame_section.bytes, NativeEndian);

    let mut context = UnwindContext::new();
    let mut anchored = HashSet::new();
    for &offset in offsets {
        let row = table.unwind_info_for_address(
            &frames,
            &bases,
            &mut context,
            offset,
            EhFrame::cie_from_offset,
        );
        if row.is_ok_and(|row| uses_frame_pointer(row.cfa())) {
            anchored.insert(offset);
        }
    }
    Some(anchored)
}

/// `rule` says how the start of a frame is found.
fn uses_frame_pointer(rule: &CfaRule<usize>) -> bool {
    match rule {
        CfaRule::RegisterAndOffset { register, .. } => *register == X86_64::RBP,
        // gcc writes an expression for a realigned stack, which has a frame pointer too.
        CfaRule::Expression(_) => true,
    }
}
