//! Whether a function keeps a frame pointer, which is all that the runtimes' fast unwinder follows.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, UnwindContext, UnwindSection, X86_64,
};

use super::elf::{Data, Elf};

/// Those of `offsets`, call sites in the module at `path`, whose frame is anchored in `rbp`.
pub fn with_frame_pointer(path: &Path, offsets: &HashSet<u64>) -> Option<HashSet<u64>> {
    let data = Data::new(File::open(path).ok()?);
    let elf = Elf::parse(&data)?;
    let (index, frames) = (elf.section(".eh_frame_hdr")?, elf.section(".eh_frame")?);
    let bases = BaseAddresses::default()
        .set_eh_frame_hdr(index.address)
        .set_eh_frame(frames.address);
    let index = EhFrameHdr::new(index.bytes, NativeEndian)
        .parse(&bases, 8)
        .ok()?;
    let (table, frames) = (index.table()?, EhFrame::new(frames.bytes, NativeEndian));
    let mut context = UnwindContext::new();
    let mut keeps_it = |offset: u64| {
        let row = table.unwind_info_for_address(
            &frames,
            &bases,
            &mut context,
            offset,
            EhFrame::cie_from_offset,
        );
        // An expression is what gcc writes for a realigned stack, which has a frame pointer too.
        row.is_ok_and(|row| {
            matches!(
                row.cfa(),
                CfaRule::RegisterAndOffset {
                    register: X86_64::RBP,
                    ..
                } | CfaRule::Expression(_)
            )
        })
    };
    Some(
        offsets
            .iter()
            .copied()
            .filter(|&offset| keeps_it(offset))
            .collect(),
    )
}
