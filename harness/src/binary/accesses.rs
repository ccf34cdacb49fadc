//! Tells code that has nothing to check from code whose checks were left out.
//!
//! Both have a sanitizer's constructor and not one check. Only the second touches memory in a way
//! that the sanitizer would have checked.

use std::collections::HashSet;
use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use memchr::memmem;

use super::code::Code;
use super::elf::Elf;
use super::{Binary, checks};
use crate::sanitizer::Sanitizer;

/// Where ASan's shadow begins on x86-64.
const SHADOW_OFFSET: u32 = 0x7fff_8000;

/// Returns whether the file's own code has an access that `sanitizer` would check.
pub fn has_any(elf: &Elf<'_>, code: &Code<'_>, binary: &Binary, sanitizer: Sanitizer) -> bool {
    if binary.clang.is_none() && checks::has_recorded_flag(elf, b" --param=asan-instrument-", b"=0")
    {
        return true;
    }
    let mut pending = Vec::new();
    for function in code.functions() {
        // Not all of a static runtime's functions are known by name, so the walk begins at `main`.
        if !binary.has_static_runtime || function.name == b"main" {
            pending.push(function.address);
        }
    }
    if !pending
        .iter()
        .any(|&start| code.own_function_at(start).is_some())
    {
        // The file is stripped. Of the two compilers, only clang has ignorelists.
        let guards_frames = |name: &[u8]| name.starts_with(b"__asan_stack_malloc");
        return binary.clang.is_some() && code.calls_to(guards_frames).is_empty();
    }
    let walk = Walk {
        code,
        sanitizer,
        offset_table: elf.addresses_of(".got"),
        variables: [elf.addresses_of(".data"), elf.addresses_of(".bss")],
    };
    // A static runtime's `operator new` and `operator delete` have no other name.
    let mut seen = HashSet::new();
    for function in code.functions() {
        if [b"_Znw", b"_Zna", b"_Zdl", b"_Zda"]
            .iter()
            .any(|prefix| function.name.starts_with(*prefix))
        {
            seen.insert(function.address);
        }
    }
    while let Some(address) = pending.pop() {
        if let Some(function) = code.own_function_at(address)
            && seen.insert(function.start)
            && walk.has_access(&function, &mut pending)
        {
            return true;
        }
    }
    false
}

struct Walk<'a> {
    code: &'a Code<'a>,
    sanitizer: Sanitizer,
    offset_table: Range<u64>,
    variables: [Range<u64>; 2],
}

impl Walk<'_> {
    /// Also adds the addresses that the function calls or takes to `pending`.
    fn has_access(&self, function: &Range<u64>, pending: &mut Vec<u64>) -> bool {
        let Some(bytes) = self.code.bytes_at(function) else {
            return false;
        };
        // These registers point at a variable or into the frame, where the compiler knows the bounds.
        let mut bounded = HashSet::from([Register::RSP, Register::RIP, Register::None]);
        let mut has_access = false;
        for instruction in Decoder::with_ip(64, bytes, function.start, DecoderOptions::NONE) {
            has_access |= self.is_access(&instruction, &bounded);
            pending.push(match instruction.op1_kind() {
                OpKind::Memory => instruction.memory_displacement64(),
                OpKind::Immediate32 | OpKind::Immediate64 => instruction.immediate(1),
                _ => instruction.near_branch_target(),
            });
            self.follow_registers(&instruction, &mut bounded);
        }
        // A function that gives its variables redzones was not left out. It reaches them and the
        // shadow through pointers, and needs no check for either.
        has_access && memmem::find(bytes, &SHADOW_OFFSET.to_le_bytes()).is_none()
    }

    fn is_access(&self, instruction: &Instruction, bounded: &HashSet<Register>) -> bool {
        let is_exempt = matches!(
            instruction.mnemonic(),
            Mnemonic::Lea | Mnemonic::Nop | Mnemonic::Call | Mnemonic::Jmp
        );
        if is_exempt || !instruction.op_kinds().any(|kind| kind == OpKind::Memory) {
            return false;
        }
        if !is_bounded(instruction, bounded) {
            return true;
        }
        // A variable cannot be overrun in this way, but it can be raced for.
        let address = instruction.memory_displacement64();
        self.sanitizer == Sanitizer::Tsan
            && self.variables.iter().any(|range| range.contains(&address))
    }

    fn follow_registers(&self, instruction: &Instruction, bounded: &mut HashSet<Register>) {
        let target = instruction.op0_register();
        let is_bounded_now = match (instruction.mnemonic(), instruction.op1_kind()) {
            (Mnemonic::Call, _) => {
                bounded.remove(&Register::RAX);
                return;
            }
            _ if matches!(target, Register::None | Register::RSP) => return,
            (Mnemonic::Lea, _) => is_bounded(instruction, bounded),
            (Mnemonic::Mov, OpKind::Register) => bounded.contains(&instruction.op1_register()),
            (Mnemonic::Mov, OpKind::Memory) => {
                instruction.is_ip_rel_memory_operand()
                    && self
                        .offset_table
                        .contains(&instruction.memory_displacement64())
            }
            _ => return,
        };
        if is_bounded_now {
            bounded.insert(target);
        } else {
            bounded.remove(&target);
        }
    }
}

fn is_bounded(instruction: &Instruction, bounded: &HashSet<Register>) -> bool {
    instruction.memory_index() == Register::None && bounded.contains(&instruction.memory_base())
}
