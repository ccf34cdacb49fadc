//! Emits roctx markers and ranges, which the SDK hands to a tool's callbacks and buffers without
//! any GPU.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr;

use nix::libc;

use super::Markers;
use super::abi::ForceConfigure;
use super::library::{function, load};

/// An installation without the development files has only the first of these.
const FILE_NAMES: [&str; 2] = [
    "librocprofiler-sdk-roctx.so.1",
    "librocprofiler-sdk-roctx.so",
];
const OTHER_THREADS: usize = 2;
/// So many rounds fill a buffer of a few pages, which is then flushed while calls still come in.
const ROUNDS: usize = 32;
const RANGES_PER_ROUND: usize = 3;

/// Finds the roctx library of the SDK that has this function. Any other might load a second SDK.
pub fn beside(sdk_function: ForceConfigure) -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` takes any address. If it returns nonzero it has filled `info` in, with a
    // file name that lives as long as the library.
    let sdk = unsafe {
        if libc::dladdr(sdk_function as *const c_void, info.as_mut_ptr()) == 0 {
            return None;
        }
        CStr::from_ptr(info.assume_init().dli_fname)
    };
    let sdk = Path::new(OsStr::from_bytes(sdk.to_bytes()));
    let paths = FILE_NAMES.map(|name| sdk.with_file_name(name));
    paths.into_iter().find(|path| path.is_file())
}

/// The functions of a roctx library.
pub struct Roctx {
    mark: unsafe extern "C" fn(*const c_char),
    push: unsafe extern "C" fn(*const c_char) -> c_int,
    pop: unsafe extern "C" fn() -> c_int,
    start: unsafe extern "C" fn(*const c_char) -> u64,
    stop: unsafe extern "C" fn(u64),
}

impl Roctx {
    pub fn load(path: &Path) -> Result<Self, libloading::Error> {
        let library = load(path.as_os_str())?;
        Ok(Self {
            mark: function(&library, "roctxMarkA")?,
            push: function(&library, "roctxRangePushA")?,
            pop: function(&library, "roctxRangePop")?,
            start: function(&library, "roctxRangeStartA")?,
            stop: function(&library, "roctxRangeStop")?,
        })
    }

    /// Emits from this thread and from others at once, and returns when all have ended.
    pub fn emit(&self) -> Markers {
        // The first call connects roctx to the SDK, and an application makes it from one thread.
        self.emit_round(0);
        let mut others = Vec::new();
        for _ in 0..OTHER_THREADS {
            others.extend(self.start_thread());
        }
        self.emit_rounds();
        for &thread in &others {
            // SAFETY: the thread was started here, and is joined once.
            unsafe { libc::pthread_join(thread, ptr::null_mut()) };
        }
        let threads = 1 + others.len();
        let rounds = 1 + threads * ROUNDS;
        Markers {
            marks: rounds,
            ranges: rounds * RANGES_PER_ROUND,
            threads,
        }
    }

    /// Rust's own threads synchronize in ways that TSan cannot see, and would seem to race.
    fn start_thread(&self) -> Option<libc::pthread_t> {
        extern "C" fn run(roctx: *mut c_void) -> *mut c_void {
            // SAFETY: `emit` borrows the `Roctx` until it has joined this thread.
            unsafe { &*roctx.cast::<Roctx>() }.emit_rounds();
            ptr::null_mut()
        }
        let mut thread = 0;
        let roctx = ptr::from_ref(self).cast_mut().cast();
        // SAFETY: `thread` can be written, and `run` only reads through its argument.
        let status = unsafe { libc::pthread_create(&raw mut thread, ptr::null(), run, roctx) };
        (status == 0).then_some(thread)
    }

    fn emit_rounds(&self) {
        for round in 1..=ROUNDS {
            self.emit_round(round);
        }
    }

    /// The message is freed afterwards, so that ASan catches a tool that keeps the pointer.
    fn emit_round(&self, round: usize) {
        let message = CString::new(format!("harness round {round}")).unwrap_or_default();
        // SAFETY: the functions have roctx's types, and the message outlives the ranges. They call
        // the tool, which is code under test.
        unsafe {
            let range = (self.start)(message.as_ptr());
            (self.push)(message.as_ptr());
            (self.push)(message.as_ptr());
            (self.mark)(message.as_ptr());
            (self.pop)();
            (self.pop)();
            (self.stop)(range);
        }
    }
}
