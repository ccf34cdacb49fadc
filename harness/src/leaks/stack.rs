//! Reads a leak's stack: how much of it is true, and where the code under test begins.

use crate::finding::{Frame, Owner};
use crate::text::base_name;

/// Below one of these functions lies nothing that a rule should name.
const ENTRY_POINTS: &[&str] = &[
    "main",
    "start_thread",
    "call_init",
    "__run_exit_handlers",
    "__cxa_finalize",
];

/// The functions that an attacher makes a borrowed thread call.
const INJECTED: &[&str] = &["rocprofiler_register_attach", "rocprofiler_register_detach"];
/// An injected call returns to a breakpoint in this function.
const PROGRAM_START: &str = "_start";

/// The templates through which `std::function` and `std::thread` call what they were given, in
/// libstdc++ and in libc++.
const INVOKERS: &[&str] = &[
    "_M_invoke",
    "_M_run",
    "__invoke",
    "__function::",
    "__thread_proxy",
];

/// What is known of the modules in a stack.
pub trait Modules {
    /// False only for a library of the system or of ROCm that is neither a tool nor instrumented.
    fn is_under_test(&self, module: &str) -> bool;

    /// True if the frame that follows this one is sure to be its caller. With the fast unwinder, a
    /// function without a frame pointer either ends the stack or, worse, makes it skip its caller.
    fn shows_caller(&self, frame: &Frame) -> bool;

    /// True if the frame is a static runtime's replacement for a function of libc. It lies in the
    /// program's module and bears libc's name, so only its symbol tells.
    fn is_interceptor(&self, _frame: &Frame) -> bool {
        false
    }
}

/// The same modules, for a stack that was taken with the unwind tables.
pub(super) struct WithWholeStacks<'a, M>(pub &'a M);

impl<M: Modules> Modules for WithWholeStacks<'_, M> {
    fn is_under_test(&self, module: &str) -> bool {
        self.0.is_under_test(module)
    }

    fn shows_caller(&self, _frame: &Frame) -> bool {
        true
    }

    fn is_interceptor(&self, frame: &Frame) -> bool {
        self.0.is_interceptor(frame)
    }
}

/// Whose code a frame is, as far as `match=owner` goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Party {
    /// The runtime, libc and the C++ standard library allocate on behalf of their callers.
    Nobody,
    Installed,
    UnderTest,
}

impl Party {
    /// `owner` is the frame's own, which the caller may have at hand.
    pub(super) fn of(frame: &Frame, owner: Owner, modules: &impl Modules) -> Self {
        let is_under_test = || modules.is_under_test(&frame.module);
        match owner {
            Owner::System if may_hold_callback(frame) && is_under_test() => Self::UnderTest,
            Owner::System | Owner::Runtime => Self::Nobody,
            Owner::Program if modules.is_interceptor(frame) => Self::Nobody,
            Owner::Program | Owner::Unknown if is_under_test() => Self::UnderTest,
            Owner::Program | Owner::Unknown => Self::Installed,
        }
    }
}

/// Without debug info, a callback that was inlined into its invoker has no frame of its own.
fn may_hold_callback(frame: &Frame) -> bool {
    frame.line == 0 && INVOKERS.iter().any(|name| frame.function.contains(name))
}

/// How many frames stand for the allocator itself.
pub fn allocator_length(frames: &[Frame]) -> usize {
    end_of_site(frames, 0)
}

/// The index after the last frame that shares its address with the one at `index`.
fn end_of_site(frames: &[Frame], index: usize) -> usize {
    let Some((first, rest)) = frames.get(index..).and_then(<[Frame]>::split_first) else {
        return frames.len();
    };
    index
        + 1
        + rest
            .iter()
            .take_while(|frame| frame.is_at_same_site(first))
            .count()
}

/// How many frames belong to the injected call, if the stack is that of one.
///
/// The attacher leaves the frame pointer as it is, so the fast unwinder goes on into whatever the
/// thread was doing.
fn injected_length(frames: &[Frame], modules: &impl Modules) -> Option<usize> {
    for (index, frame) in frames.iter().enumerate().skip(allocator_length(frames)) {
        let caller = frames.get(index + 1);
        let returns_to_start = caller.is_some_and(|caller| caller.function == PROGRAM_START);
        let is_injected = if INJECTED.contains(&frame.function.as_str()) {
            // A program may call these itself. In a stripped one, `_start` has no name.
            returns_to_start
                || caller.is_none_or(|caller| caller.function.is_empty())
                || !modules.shows_caller(frame)
        } else {
            returns_to_start
                && !frame.function.contains("libc_start")
                && !frame.is_in_system_module()
        };
        if is_injected {
            return Some(index + 1);
        }
    }
    None
}

/// True if the frame at `index` is part of the probe's call of a tool's attach or detach hook.
fn calls_hook(frames: &[Frame], index: usize) -> bool {
    let is_in_library = |callee: &Frame| {
        base_name(&callee.module).contains(".so")
            && matches!(callee.owner(), Owner::Program | Owner::Unknown)
    };
    let callee = frames[..index].iter().rfind(|frame| !frame.is_probe());
    frames[index].is_probe() && callee.is_some_and(is_in_library)
}

/// The part of a stack in which no frame is missing or made up.
#[derive(Clone, Copy)]
pub struct View<'a> {
    /// The stack, without what lies below an injected call.
    frames: &'a [Frame],
    length: usize,
    is_injected: bool,
}

impl<'a> View<'a> {
    pub fn of(frames: &'a [Frame], modules: &impl Modules) -> Self {
        let injected_length = injected_length(frames, modules);
        let frames = &frames[..injected_length.unwrap_or(frames.len())];
        let mut length = allocator_length(frames);
        while let Some(frame) = frames.get(length) {
            length = end_of_site(frames, length);
            if !modules.shows_caller(frame) {
                break;
            }
        }
        Self {
            frames,
            length,
            is_injected: injected_length.is_some(),
        }
    }

    /// The frames that a plain rule may match. Those beyond the view are callers too, though some
    /// may be missing, unless the unwinder can have skipped from a hook into interrupted code.
    pub fn possible_callers(self) -> &'a [Frame] {
        let is_in_hook = (0..self.frames.len()).any(|index| calls_hook(self.frames, index));
        if is_in_hook && !self.is_injected {
            self.frames()
        } else {
            self.frames
        }
    }

    pub fn frames(self) -> &'a [Frame] {
        &self.frames[..self.length]
    }

    /// The frames beyond the allocator's.
    pub fn callers(self) -> &'a [Frame] {
        &self.frames()[allocator_length(self.frames)..]
    }

    /// True if a frame of the code under test is in view, so that `match=owner` sees all it may.
    pub fn has_owner(self, modules: &impl Modules) -> bool {
        let mut callers = self.callers().iter();
        callers.any(|frame| Party::of(frame, frame.owner(), modules) == Party::UnderTest)
    }

    /// True if the view ends before the place at which the program, its thread or an injected call
    /// began.
    ///
    /// `host` is the module of the tool host, whose frames end the stack of a hosted tool.
    pub fn is_cut_off(self, host: Option<&str>) -> bool {
        if self.is_injected && self.length == self.frames.len() {
            return false;
        }
        let mut has_passed_program = false;
        for index in allocator_length(self.frames)..self.length {
            let frame = &self.frames[index];
            has_passed_program |= frame.owner() == Owner::Program;
            if Some(frame.module.as_str()) == host
                || self.is_entry_point(index)
                || (has_passed_program && self.is_start_in_runtime(index))
            {
                return false;
            }
        }
        !self.callers().is_empty()
    }

    /// True if the frame at `index`, which is not the first, is where a program or a thread began.
    fn is_entry_point(self, index: usize) -> bool {
        let function = self.frames[index].function.as_str();
        ENTRY_POINTS.contains(&function)
            || function.contains("__thread_proxy")
            || self.frames[index - 1].function.contains("_M_run")
    }

    /// True if the frame at `index` is a runtime's start of a thread, or the probe's start of `main`.
    fn is_start_in_runtime(self, index: usize) -> bool {
        if calls_hook(self.frames, index) {
            return false;
        }
        let frame = &self.frames[index];
        let is_near_bottom = index + 2 >= self.frames.len();
        let is_called_by_system = self
            .frames
            .get(index + 1)
            .is_some_and(|caller| caller.owner() == Owner::System);
        (frame.owner() == Owner::Runtime && !frame.is_shim() && is_near_bottom)
            || (frame.is_probe() && is_called_by_system)
    }
}
