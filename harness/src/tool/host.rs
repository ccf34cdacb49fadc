//! The host of a `tool:` test, which is a child process that calls a tool library as the SDK would.
//!
//! Every `unsafe` call into the tool rests on the same ground: the library is the code under test,
//! its entry points have the types in `abi`, and whatever it does wrong is confined to this
//! process.

use std::ffi::{CStr, OsString, c_void};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::time::Duration;
use std::{fs, ptr};

use libloading::os::unix::Library;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{self, ForkResult};

use super::abi::{
    Attachment, ClientId, Configure, DataCallback, ForceConfigure, IsInitialized, Lifecycle,
};
use super::library::{function, load, loaders_message};
use super::roctx::{self, Roctx};
use super::window::Window;
use super::{HostReport, Lull};
use crate::sys::sync::lock;

/// The version of the SDK that the host claims to be, as a number and as text.
const SDK_VERSION: u32 = 10_000;
const SDK_VERSION_TEXT: &CStr = c"1.0.0";
/// A thread that waits for the next attach must not hold a measurement up for the whole grace.
const MEASURING_PATIENCE: Duration = Duration::from_secs(5);

// These hold what the SDK would keep. They also keep the tool's data reachable for the leak check,
// as the SDK's copies do. Each result is kept both as the tool returned it and as a copy.
static CLIENT: AtomicPtr<ClientId> = AtomicPtr::new(ptr::null_mut());
static RETURNED_LIFECYCLE: AtomicPtr<Lifecycle> = AtomicPtr::new(ptr::null_mut());
static RETURNED_ATTACHMENT: AtomicPtr<Attachment> = AtomicPtr::new(ptr::null_mut());
static LIFECYCLE: AtomicPtr<Lifecycle> = AtomicPtr::new(ptr::null_mut());
static ATTACHMENT: AtomicPtr<Attachment> = AtomicPtr::new(ptr::null_mut());

static ENDING: Mutex<Option<Ending>> = Mutex::new(None);
static IS_DETACHING: AtomicBool = AtomicBool::new(false);
static IS_FINALIZED: AtomicBool = AtomicBool::new(false);

/// The arguments of the hidden subcommand that runs the host.
#[derive(Clone, clap::Args)]
pub struct HostArgs {
    library: OsString,
    /// The file that says how far the host got.
    #[arg(long)]
    report: PathBuf,
    /// How many times to attach and detach. The default is once, if the tool can attach.
    #[arg(long)]
    cycles: Option<u32>,
    /// How long to wait for the threads that a detach or finalize starts.
    #[arg(long)]
    grace_ms: u64,
    /// Check for leaks after the first cycle and after the last.
    #[arg(long)]
    measure: bool,
    /// List all live blocks after each cycle.
    #[arg(long)]
    list_heap: bool,
}

impl HostArgs {
    fn write_report(&self, report: &HostReport) {
        if let Ok(json) = serde_json::to_vec(report) {
            // A missing report breaks the test, so a failure to write one needs no more handling.
            let _ = fs::write(&self.report, json);
        }
    }

    /// Records which of the tool's functions is about to run, in case it never returns.
    fn enter(&self, call: &str) {
        self.write_report(&HostReport::In(call.into()));
    }
}

/// What is left to do at exit for a tool that has come through its cycles.
struct Ending {
    args: HostArgs,
    window: Window,
    /// It is `None` if the tool has no attach hooks.
    cycles: Option<u32>,
}

/// The host's `main`.
pub fn host(args: &HostArgs) {
    let window = Window::new(Duration::from_millis(args.grace_ms));
    args.enter("its constructors");
    let library = match load(&args.library) {
        Ok(library) => library,
        Err(error) => return args.write_report(&HostReport::DidNotLoad(loaders_message(&error))),
    };

    args.enter("rocprofiler_configure");
    let configure = function(&library, "rocprofiler_configure").ok();
    let report = match (function(&library, "rocprofiler_force_configure"), configure) {
        (Ok(force_configure), _) => hand_over(args, &library, force_configure, configure),
        (Err(_), Some(configure)) => drive(args, &library, configure, window),
        (Err(_), None) => HostReport::NoEntryPoint,
    };
    args.write_report(&report);
}

/// Takes a tool that does not link the SDK through its life, up to the start of `exit`.
fn drive(
    args: &HostArgs,
    library: &Library,
    configure: Configure<Lifecycle>,
    mut window: Window,
) -> HostReport {
    let client = new_client();
    let Some(lifecycle) = call_configure(configure, client, &RETURNED_LIFECYCLE) else {
        return HostReport::Declined;
    };
    keep(&LIFECYCLE, lifecycle);

    args.enter("rocprofiler_configure_attach");
    let mut attach_hooks = None;
    if let Ok(configure_attach) = function(library, "rocprofiler_configure_attach")
        && let Some(attachment) = call_configure(configure_attach, client, &RETURNED_ATTACHMENT)
    {
        keep(&ATTACHMENT, attachment);
        if attachment.attach.is_some() || attachment.detach.is_some() {
            attach_hooks = Some(attachment);
        }
    }

    args.enter("initialize");
    if let Some(initialize) = lifecycle.initialize {
        // SAFETY: see the module's note. The SDK ignores the result too.
        unsafe { initialize(Some(finalize_early), lifecycle.data) };
    }
    // The SDK registers its handler at this point too. So what the tool registers or constructs
    // later is gone by the time of finalize, and what it has done so far is still there.
    // SAFETY: the handler is a function of this program, which is never unloaded.
    unsafe { nix::libc::atexit(finalize_at_exit) };

    let cycles = attach_hooks.map(|hooks| run_cycles(args, &hooks, &mut window));
    *lock(&ENDING) = Some(Ending {
        args: args.clone(),
        window,
        cycles,
    });
    HostReport::In("its exit handlers".into())
}

extern "C" fn finalize_at_exit() {
    let ending = lock(&ENDING).take();
    let Some(Ending {
        args,
        mut window,
        cycles,
    }) = ending
    else {
        // The tool itself called `exit` during a cycle, and the report goes on saying so.
        return finalize();
    };
    args.enter("finalize");
    window.watch(finalize);
    let threads_left = window.wait_for_threads(Duration::MAX);
    if cycles.is_none() && args.cycles.is_some_and(|asked| asked > 0) {
        return args.write_report(&HostReport::CannotAttach);
    }
    args.write_report(&HostReport::Finalized {
        cycles: cycles.unwrap_or(0),
        threads_left,
    });
}

fn new_client() -> *mut ClientId {
    let client = ClientId {
        size: size_of::<ClientId>(),
        name: ptr::null(),
        handle: 1,
    };
    keep(&CLIENT, client)
}

/// Stores a pointer where the leak check will find it.
fn remember<T>(place: &AtomicPtr<T>, pointer: *mut T) {
    // An optimizer drops a static that is never read, and what it held would then count as leaked.
    std::hint::black_box(place).store(pointer, Ordering::SeqCst);
}

/// Moves a value to the heap, where it stays, and remembers it in `place`.
fn keep<T>(place: &AtomicPtr<T>, value: T) -> *mut T {
    let kept = Box::into_raw(Box::new(value));
    remember(place, kept);
    kept
}

/// Returns a copy of the tool's result, as the SDK takes one, or `None` if the tool declines.
fn call_configure<T: Copy>(
    configure: Configure<T>,
    client: *mut ClientId,
    place: &AtomicPtr<T>,
) -> Option<T> {
    // SAFETY: see the module's note. `client` is never freed.
    let result = unsafe { configure(SDK_VERSION, SDK_VERSION_TEXT.as_ptr(), 0, client) };
    remember(place, result.cast_mut());
    // SAFETY: the ABI says that the result is null or points to a `T`.
    unsafe { result.as_ref() }.copied()
}

/// Returns how many cycles ran, which is fewer than were asked for if the tool finalized itself.
fn run_cycles(args: &HostArgs, hooks: &Attachment, window: &mut Window) -> u32 {
    let cycles = args.cycles.unwrap_or(1);
    for cycle in 1..=cycles {
        if IS_FINALIZED.load(Ordering::SeqCst) {
            return cycle - 1;
        }
        let grace = Duration::from_millis(args.grace_ms);
        let lull = args
            .list_heap
            .then(|| Lull::before(cycle, unistd::getpid(), grace));
        args.enter("tool_attach");
        if let Some(attach) = hooks.attach {
            let no_contexts = ptr::NonNull::dangling().as_ptr();
            // SAFETY: see the module's note. The list of contexts is empty, and the SDK passes no
            // `detach` either.
            unsafe { attach(None, no_contexts, 0, hooks.data) };
        }
        args.enter("tool_detach");
        if let Some(detach) = hooks.detach {
            window.watch(|| rocprofiler_register_detach(detach, hooks.data));
        }
        if args.measure && cycles > 1 && (cycle == 1 || cycle == cycles) {
            window.wait_for_threads(MEASURING_PATIENCE);
            tell_probe("hrn_q7_snapshot", cycle);
        }
        if let Some(lull) = lull {
            lull.wait();
            drop(lull);
            tell_probe("hrn_q7_list_heap", cycle);
        }
    }
    cycles
}

/// Calls the tool's detach hook. This has the name of the frame that lies below a real detach, so
/// that rules see the same stack.
// SAFETY: nothing else in this binary has the name.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn rocprofiler_register_detach(detach: DataCallback, data: *mut c_void) {
    IS_DETACHING.store(true, Ordering::SeqCst);
    // SAFETY: see the module's note.
    unsafe { detach(data) };
    IS_DETACHING.store(false, Ordering::SeqCst);
}

/// The tool calls this to finalize itself. A call from within a detach is ignored.
extern "C" fn finalize_early(_: ClientId) {
    if !IS_DETACHING.load(Ordering::SeqCst) {
        finalize();
    }
}

/// Calls the tool's finalize hook, unless that has been done already.
#[inline(never)]
fn finalize() {
    // SAFETY: the pointer is null or came from `keep`, which never frees.
    let Some(lifecycle) = (unsafe { LIFECYCLE.load(Ordering::SeqCst).as_ref() }) else {
        return;
    };
    let was_finalized = IS_FINALIZED.swap(true, Ordering::SeqCst);
    if !was_finalized && let Some(hook) = lifecycle.finalize {
        // SAFETY: see the module's note.
        unsafe { hook(lifecycle.data) };
    }
}

/// Leaves a tool that links the SDK to that SDK, and gives it calls to trace.
///
/// The SDK must get the tool's own function. It finds that by itself too, and would take a wrapper
/// for a second tool.
fn hand_over(
    args: &HostArgs,
    library: &Library,
    force_configure: ForceConfigure,
    configure: Option<Configure<Lifecycle>>,
) -> HostReport {
    if configure.is_some_and(would_decline) {
        return HostReport::Declined;
    }
    // A tool may register itself from a constructor, and then needs no entry point.
    if !has_sdk_started(library) {
        let Some(configure) = configure else {
            return HostReport::NoEntryPoint;
        };
        args.enter("rocprofiler_configure or initialize");
        // SAFETY: see the module's note.
        let status = unsafe { force_configure(configure) };
        if status != 0 {
            return HostReport::SdkRefused(status);
        }
    }

    args.enter("a callback");
    let Some(path) = roctx::beside(force_configure) else {
        return HostReport::HandedToSdk;
    };
    match Roctx::load(&path) {
        Ok(roctx) => HostReport::Emitted(roctx.emit()),
        Err(error) => HostReport::RoctxUnusable(loaders_message(&error)),
    }
}

fn has_sdk_started(library: &Library) -> bool {
    let mut state = 0;
    if let Ok(ask) = function::<IsInitialized>(library, "rocprofiler_is_initialized") {
        // SAFETY: the SDK writes one `int`.
        unsafe { ask(&raw mut state) };
    }
    state != 0
}

/// The SDK does not tell whether a tool declined, so a silent copy of this process asks the tool.
fn would_decline(configure: Configure<Lifecycle>) -> bool {
    const DECLINED: i32 = 77;
    const PATIENCE_SECONDS: u32 = 30;

    // SAFETY: the host has no other thread now. Should the tool's constructors have started one
    // that holds a lock, the alarm ends the child.
    match unsafe { unistd::fork() } {
        Ok(ForkResult::Child) => {
            unistd::alarm::set(PATIENCE_SECONDS);
            discard_output();
            let status = match call_configure(configure, new_client(), &RETURNED_LIFECYCLE) {
                Some(_) => 0,
                None => DECLINED,
            };
            // SAFETY: `_exit` takes any status, and skips the exit handlers, which are the
            // parent's.
            unsafe { nix::libc::_exit(status) }
        }
        Ok(ForkResult::Parent { child }) => {
            waitpid(child, None) == Ok(WaitStatus::Exited(child, DECLINED))
        }
        Err(_) => false,
    }
}

fn discard_output() {
    if let Ok(null) = fs::File::create("/dev/null") {
        let _ = unistd::dup2_stdout(&null);
        let _ = unistd::dup2_stderr(&null);
    }
}

/// Calls one of the functions that the probe, if it is loaded, has for the end of a cycle.
fn tell_probe(name: &str, cycle: u32) {
    if let Ok(take) = function::<extern "C" fn(u32)>(&Library::this(), name) {
        take(cycle);
    }
}
