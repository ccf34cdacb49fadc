//! The host of a `tool:` test: a child process that calls a tool library as the SDK would.
//!
//! Every `unsafe` call here rests on the same ground: the library is the code under test, its
//! entry points have the types in `abi`, and whatever it does wrong is confined to this process.

use std::collections::HashSet;
use std::ffi::{CStr, OsString, c_void};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::time::{Duration, Instant};
use std::{fs, ptr};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use nix::unistd::{self, ForkResult};

use super::HostReport;
use super::abi::{Attachment, ClientId, Configure, DataCallback, ForceConfigure, Lifecycle};

const SDK_VERSION: (u32, &CStr) = (10_000, c"1.0.0");
/// A thread that waits for the next attach must not hold a measurement up for the whole grace.
const MEASURING_PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct HostArgs {
    library: OsString,
    #[arg(long)]
    report: PathBuf,
    /// Without it: one, if the tool can attach.
    #[arg(long)]
    cycles: Option<u32>,
    #[arg(long)]
    grace_ms: u64,
    /// Check for leaks after the first cycle and after the last.
    #[arg(long)]
    measure: bool,
}

// What the SDK would keep. It also keeps the tool's data reachable, as the SDK's copies do.
static CLIENT: AtomicPtr<ClientId> = AtomicPtr::new(ptr::null_mut());
static RESULTS: [AtomicPtr<c_void>; 2] = [const { AtomicPtr::new(ptr::null_mut()) }; 2];
static LIFECYCLE: AtomicPtr<Lifecycle> = AtomicPtr::new(ptr::null_mut());
static ATTACHMENT: AtomicPtr<Attachment> = AtomicPtr::new(ptr::null_mut());
static IS_DETACHING: AtomicBool = AtomicBool::new(false);
static IS_FINALIZED: AtomicBool = AtomicBool::new(false);

/// An optimizer drops a static that is never read, and the leak check would then report what it held.
fn remember<T>(place: &AtomicPtr<T>, pointer: *mut T) {
    std::hint::black_box(place).store(pointer, Ordering::SeqCst);
}

fn keep<T>(place: &AtomicPtr<T>, value: T) -> *mut T {
    let kept = Box::into_raw(Box::new(value));
    remember(place, kept);
    kept
}

pub fn host(args: &HostArgs) {
    // A missing report breaks the test, so a failure to write one needs no more handling.
    let report = |report: &HostReport| {
        drop(serde_json::to_vec(report).map(|json| fs::write(&args.report, json)))
    };
    let outcome = drive(args, &|call| report(&HostReport::In(call.into())));
    report(&outcome.unwrap_or_else(|stopped| stopped));
}

fn drive(args: &HostArgs, enter: &dyn Fn(&str)) -> Result<HostReport, HostReport> {
    // TSan starts a thread of its own along with the first one, which must not pass for an output thread.
    drop(
        std::thread::Builder::new()
            .spawn(|| ())
            .map(std::thread::JoinHandle::join),
    );
    enter("its constructors");
    // SAFETY: see the module's note.
    let library = unsafe { Library::open(Some(&args.library), RTLD_LOCAL | RTLD_LAZY) };
    let cause = |error: libloading::Error| {
        std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
    };
    // The SDK never unloads a tool.
    let library =
        std::mem::ManuallyDrop::new(library.map_err(|error| HostReport::DidNotLoad(cause(error)))?);
    let configure: Configure<Lifecycle> =
        function(&library, "rocprofiler_configure").ok_or(HostReport::NoEntryPoint)?;
    let client = keep(
        &CLIENT,
        ClientId {
            size: size_of::<ClientId>(),
            name: ptr::null(),
            handle: 1,
        },
    );

    enter("rocprofiler_configure");
    if let Some(force_configure) = function(&library, "rocprofiler_force_configure") {
        return hand_over(force_configure, configure, client);
    }
    let lifecycle = call_configure(configure, client, &RESULTS[0]).ok_or(HostReport::Declined)?;
    keep(&LIFECYCLE, lifecycle);
    enter("rocprofiler_configure_attach");
    let attachment: Option<Attachment> = function(&library, "rocprofiler_configure_attach")
        .and_then(|configure| call_configure(configure, client, &RESULTS[1]));
    attachment.map(|attachment| keep(&ATTACHMENT, attachment));

    enter("initialize");
    if let Some(initialize) = lifecycle.initialize {
        // SAFETY: see the module's note. The SDK ignores the result too.
        unsafe { initialize(Some(finalize_early), lifecycle.data) };
    }
    let mut window = Window {
        threads: HashSet::new(),
        grace: Duration::from_millis(args.grace_ms),
    };
    let attachment = attachment.filter(|hooks| hooks.attach.is_some() || hooks.detach.is_some());
    let cycles = attachment.map_or(0, |hooks| run_cycles(args, &hooks, &mut window, enter));

    enter("finalize");
    window.watch(finalize);
    let threads_left = window.wait_for_threads(Duration::MAX);
    if attachment.is_none() && args.cycles.is_some_and(|cycles| cycles > 0) {
        return Err(HostReport::CannotAttach);
    }
    Ok(HostReport::Finalized {
        cycles,
        threads_left,
    })
}

fn function<T: Copy>(library: &Library, name: &str) -> Option<T> {
    // SAFETY: each caller names a function of the ABI with its type, and the library is never unloaded.
    unsafe { library.get::<T>(name) }.ok().map(|symbol| *symbol)
}

/// A copy of the result, as the SDK takes. `None` if the tool declines.
fn call_configure<T: Copy>(
    configure: Configure<T>,
    client: *mut ClientId,
    kept: &AtomicPtr<c_void>,
) -> Option<T> {
    // SAFETY: see the module's note. `client` is never freed, and the result is null or points to a `T`.
    unsafe {
        let result = configure(SDK_VERSION.0, SDK_VERSION.1.as_ptr(), 0, client);
        remember(kept, result.cast_mut().cast());
        result.as_ref().copied()
    }
}

/// Returns how many ran: a tool may finalize itself early.
fn run_cycles(
    args: &HostArgs,
    hooks: &Attachment,
    window: &mut Window,
    enter: &dyn Fn(&str),
) -> u32 {
    let cycles = args.cycles.unwrap_or(1);
    for cycle in 1..=cycles {
        if IS_FINALIZED.load(Ordering::SeqCst) {
            return cycle - 1;
        }
        enter("tool_attach");
        if let Some(attach) = hooks.attach {
            // SAFETY: see the module's note. The list of contexts is empty, and the SDK passes no `detach` either.
            unsafe { attach(None, ptr::NonNull::dangling().as_ptr(), 0, hooks.data) };
        }
        enter("tool_detach");
        hooks
            .detach
            .into_iter()
            .for_each(|detach| window.watch(|| rocprofiler_register_detach(detach, hooks.data)));
        if args.measure && cycles > 1 && (cycle == 1 || cycle == cycles) {
            window.wait_for_threads(MEASURING_PATIENCE);
            snapshot(cycle);
        }
    }
    cycles
}

/// Has the name of the frame that lies below a real detach, so that rules see the same stack.
// SAFETY: nothing else in this binary has the name.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn rocprofiler_register_detach(detach: DataCallback, data: *mut c_void) {
    IS_DETACHING.store(true, Ordering::SeqCst);
    // SAFETY: see the module's note.
    unsafe { detach(data) };
    IS_DETACHING.store(false, Ordering::SeqCst);
}

extern "C" fn finalize_early(_: ClientId) {
    if !IS_DETACHING.load(Ordering::SeqCst) {
        finalize();
    }
}

#[inline(never)]
fn finalize() {
    // SAFETY: the pointer is null or came from `keep`, which never frees.
    let lifecycle = unsafe { LIFECYCLE.load(Ordering::SeqCst).as_ref() };
    if let Some(&Lifecycle {
        finalize: Some(finalize),
        data,
        ..
    }) = lifecycle.filter(|_| !IS_FINALIZED.swap(true, Ordering::SeqCst))
    {
        // SAFETY: see the module's note.
        unsafe { finalize(data) };
    }
}

/// The SDK must get the tool's own function: it finds that by itself too, and would take a wrapper for a second tool.
fn hand_over(
    force_configure: ForceConfigure,
    configure: Configure<Lifecycle>,
    client: *mut ClientId,
) -> Result<HostReport, HostReport> {
    if would_decline(configure, client) {
        return Err(HostReport::Declined);
    }
    // SAFETY: see the module's note.
    match unsafe { force_configure(configure) } {
        0 => Ok(HostReport::HandedToSdk),
        status => Err(HostReport::SdkRefused(status)),
    }
}

/// The SDK does not tell, so a silent copy of this process asks.
fn would_decline(configure: Configure<Lifecycle>, client: *mut ClientId) -> bool {
    const DECLINED: i32 = 77;
    // SAFETY: the host has no other thread now; should the tool's constructors have one that holds a lock, the alarm ends the child.
    match unsafe { unistd::fork() } {
        Ok(ForkResult::Child) => {
            unistd::alarm::set(30);
            let _ = fs::File::create("/dev/null")
                .map(|null| (unistd::dup2_stdout(&null), unistd::dup2_stderr(&null)));
            let status = if call_configure(configure, client, &RESULTS[0]).is_none() {
                DECLINED
            } else {
                0
            };
            // SAFETY: `_exit` takes any status, and skips the exit handlers that belong to the parent.
            unsafe { nix::libc::_exit(status) }
        }
        Ok(ForkResult::Parent { child }) => {
            nix::sys::wait::waitpid(child, None)
                == Ok(nix::sys::wait::WaitStatus::Exited(child, DECLINED))
        }
        Err(_) => false,
    }
}

/// See probe/snapshot.c.
fn snapshot(cycle: u32) {
    if let Some(snapshot) = function::<extern "C" fn(u32)>(&Library::this(), "hrn_q7_snapshot") {
        snapshot(cycle);
    }
}

/// The threads that a detach or finalize started. They write output, and get the shutdown grace.
struct Window {
    threads: HashSet<OsString>,
    grace: Duration,
}

impl Window {
    fn watch(&mut self, call: impl FnOnce()) {
        let before = threads();
        call();
        self.threads.extend(
            threads()
                .into_iter()
                .filter(|thread| !before.contains(thread)),
        );
    }

    /// Returns how many are still running.
    fn wait_for_threads(&mut self, limit: Duration) -> usize {
        let start = Instant::now();
        loop {
            self.threads
                .retain(|thread| Path::new(TASKS).join(thread).exists());
            if self.threads.is_empty() || start.elapsed() >= limit.min(self.grace) {
                return self.threads.len();
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

const TASKS: &str = "/proc/self/task";

fn threads() -> HashSet<OsString> {
    fs::read_dir(TASKS)
        .into_iter()
        .flatten()
        .flatten()
        .map(|task| task.file_name())
        .collect()
}
