//! Walks the stacks of one process by its unwind tables, so that no frame pointers are needed.

use std::collections::HashMap;
use std::sync::Arc;

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{FrameAddress, Module, Unwinder};

use super::code::{Bytes, Mapping, TableCache, Tables};
use super::frame_pointer::{self, MAX_CALL_BYTES};
use super::memory::Memory;

const MAX_FRAMES: usize = 256;
/// Stands for a frame pointer that is not known. Nothing can be read at this address.
pub const UNKNOWN_FRAME_POINTER: u64 = 1 << 62;
/// How far a frame is searched for its end.
const MAX_SEARCH_BYTES: u64 = 256 << 10;
const PROLOGUE_BYTES: u64 = 256;

/// A signal handler returns to this code, which calls `rt_sigreturn`.
const SIGNAL_RETURN: [u8; 9] = [0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];
/// The distance from the start of a `ucontext_t` to its registers.
const CONTEXT_REGISTERS: u64 = 40;

/// An address in a stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// It is empty if the address lies in no module.
    pub module: Arc<str>,
    pub offset: u64,
}

struct Loaded {
    name: Arc<str>,
    address: u64,
    tables: Option<Arc<Tables>>,
}

pub struct Walker<'a> {
    tid: u32,
    memory: &'a Memory,
    tables: &'a TableCache,
    /// They are in the order of their addresses.
    mappings: Vec<Mapping>,
    /// The mappings that some stack has passed through, by their index.
    loaded: HashMap<usize, Loaded>,
    is_signal_return: HashMap<u64, bool>,
    unwinder: UnwinderX86_64<Bytes>,
    rules: CacheX86_64,
}

impl<'a> Walker<'a> {
    /// `tid` is any living thread of the process.
    pub fn new(tid: u32, memory: &'a Memory, tables: &'a TableCache) -> Self {
        Self {
            tid,
            memory,
            tables,
            mappings: Mapping::all_of(tid),
            loaded: HashMap::new(),
            is_signal_return: HashMap::new(),
            unwinder: UnwinderX86_64::new(),
            rules: CacheX86_64::new(),
        }
    }

    /// Returns the stack from the innermost frame on, as far as it can be followed.
    pub fn walk(&mut self, mut registers: UnwindRegsX86_64) -> Vec<Site> {
        let mut sites = Vec::new();
        let mut address = FrameAddress::from_instruction_pointer(registers.ip());
        while sites.len() < MAX_FRAMES {
            if let Some(interrupted) = self.interrupted_by_signal(&registers) {
                registers = interrupted;
                address = FrameAddress::from_instruction_pointer(registers.ip());
            }
            let in_call = address.address_for_lookup();
            match self.load(in_call) {
                Some(loaded) => sites.push(Site {
                    module: Arc::clone(&loaded.name),
                    offset: in_call.wrapping_sub(loaded.address),
                }),
                None => break,
            }
            match self.step(address, &mut registers) {
                Some(caller) => address = caller,
                None => break,
            }
        }
        sites
    }

    fn step(
        &mut self,
        address: FrameAddress,
        registers: &mut UnwindRegsX86_64,
    ) -> Option<FrameAddress> {
        let memory = self.memory;
        let mut read = |address| memory.word(address).ok_or(());
        let mut caller = self
            .unwinder
            .unwind_frame(address, registers, &mut self.rules, &mut read);
        if caller.is_err() && registers.bp() == UNKNOWN_FRAME_POINTER {
            registers
                .set_bp(self.find_frame_pointer(address.address_for_lookup(), registers.sp())?);
            caller = self
                .unwinder
                .unwind_frame(address, registers, &mut self.rules, &mut read);
        }
        FrameAddress::from_return_address(caller.ok()??)
    }

    /// The tables describe a signal's frame with expressions that framehop cannot evaluate.
    fn interrupted_by_signal(&mut self, registers: &UnwindRegsX86_64) -> Option<UnwindRegsX86_64> {
        let memory = self.memory;
        let is_signal_return = self
            .is_signal_return
            .entry(registers.ip())
            .or_insert_with(|| {
                let code = memory.bytes(registers.ip(), SIGNAL_RETURN.len());
                code.is_some_and(|code| code == SIGNAL_RETURN)
            });
        if !*is_signal_return {
            return None;
        }
        let saved = |index: i32| {
            let offset = CONTEXT_REGISTERS + 8 * u64::from(index.cast_unsigned());
            memory.word(registers.sp().checked_add(offset)?)
        };
        Some(UnwindRegsX86_64::new(
            saved(nix::libc::REG_RIP)?,
            saved(nix::libc::REG_RSP)?,
            saved(nix::libc::REG_RBP)?,
        ))
    }

    /// Finds the slot below the frame's return address. The search begins beyond the variables
    /// that the prologue makes room for, since those may hold the return addresses of earlier calls.
    fn find_frame_pointer(&mut self, address: u64, stack_pointer: u64) -> Option<u64> {
        let start = stack_pointer.checked_add(self.least_frame_size(address).unwrap_or(0))?;
        for slot in (start..start.checked_add(MAX_SEARCH_BYTES)?).step_by(8) {
            let candidate = self.memory.word(slot + 8)?;
            if self.index_of(candidate).is_some()
                && let Some(before) = candidate.checked_sub(MAX_CALL_BYTES as u64)
                && let Some(code) = self
                    .memory
                    .bytes(before, MAX_CALL_BYTES + SIGNAL_RETURN.len())
                && let (call, after) = code.split_at(MAX_CALL_BYTES)
                && (frame_pointer::ends_with_call(call) || after == SIGNAL_RETURN)
            {
                return Some(slot);
            }
        }
        None
    }

    fn least_frame_size(&mut self, address: u64) -> Option<u64> {
        let loaded = self.load(address)?;
        let offset = address.wrapping_sub(loaded.address);
        let start = loaded.tables.as_ref()?.start_of_function(offset)?;
        let length = offset.checked_sub(start)?.min(PROLOGUE_BYTES);
        let start = start.wrapping_add(loaded.address);
        let code = self.memory.bytes(start, length as usize)?;
        Some(frame_pointer::least_frame_size(&code))
    }

    fn index_of(&self, address: u64) -> Option<usize> {
        let mappings = &self.mappings;
        let index = mappings.partition_point(|mapping| mapping.range.end <= address);
        mappings
            .get(index)?
            .range
            .contains(&address)
            .then_some(index)
    }

    /// Gives the unwinder the tables for `address`. Returns `None` if there is no code there.
    fn load(&mut self, address: u64) -> Option<&Loaded> {
        let index = self.index_of(address)?;
        let mapping = &self.mappings[index];
        Some(self.loaded.entry(index).or_insert_with(|| {
            let mut loaded = Loaded {
                name: mapping.module().into(),
                address: mapping.range.start.wrapping_sub(mapping.file_offset),
                tables: self.tables.get(mapping, self.tid, self.memory),
            };
            if let Some(tables) = &loaded.tables
                && let Some(address) = tables.load_address(mapping)
            {
                loaded.address = address;
                let (name, range) = (mapping.path.clone(), mapping.range.clone());
                let module = Module::new(name, range, address, tables.sections.clone());
                self.unwinder.add_module(module);
            }
            loaded
        }))
    }
}
