//! Reads from machine code what it takes to find a frame pointer whose register is not known.
//!
//! Of a thread that harness cannot halt, the kernel tells only the stack pointer and the address.

use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind, Register};

/// No call that a compiler emits is longer than this.
pub const MAX_CALL_BYTES: usize = 8;

/// How far at least the stack pointer is below the frame pointer, in the function that begins with
/// `code`. Alignment and `alloca` may add to that.
pub fn least_frame_size(code: &[u8]) -> u64 {
    let mut size = None;
    for instruction in Decoder::new(64, code, DecoderOptions::NONE) {
        let target = instruction.op0_register();
        let constant = match instruction.op1_kind() {
            OpKind::Immediate8to64 | OpKind::Immediate32to64 => {
                instruction.immediate(1).cast_signed()
            }
            _ => 0,
        };
        match (instruction.mnemonic(), &mut size) {
            (Mnemonic::Mov, None)
                if target == Register::RBP && instruction.op1_register() == Register::RSP =>
            {
                size = Some(0);
            }
            (Mnemonic::Push, Some(size)) => *size += 8,
            (Mnemonic::Sub, Some(size)) if target == Register::RSP => *size += constant,
            (Mnemonic::Add, Some(size)) if target == Register::RSP => *size -= constant,
            (Mnemonic::Call | Mnemonic::Ret, Some(_)) => break,
            // What follows a jump may not have run.
            (_, Some(_)) if instruction.op0_kind() == OpKind::NearBranch64 => break,
            _ => {}
        }
    }
    size.unwrap_or(0).try_into().unwrap_or(0)
}

/// True if `code` ends with a call, so that the address after it may be a return address.
pub fn ends_with_call(code: &[u8]) -> bool {
    (0..code.len()).any(|start| {
        let instruction = Decoder::new(64, &code[start..], DecoderOptions::NONE).decode();
        instruction.mnemonic() == Mnemonic::Call && start + instruction.len() == code.len()
    })
}
