//! The C types of the rocprofiler SDK's tool interface.

use std::ffi::{c_char, c_int, c_void};

/// `rocprofiler_client_id_t`, by which the SDK and a tool refer to the tool.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ClientId {
    pub size: usize,
    pub name: *const c_char,
    pub handle: u32,
}

/// `rocprofiler_tool_configure_result_t`, which holds the hooks for a tool's start and end.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Lifecycle {
    pub size: usize,
    pub initialize: Option<Initialize>,
    pub finalize: Option<DataCallback>,
    /// The tool's own pointer, which it gets back in each hook.
    pub data: *mut c_void,
}

/// `rocprofiler_tool_configure_attach_result_t`, which holds the hooks for attaching and detaching.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Attachment {
    pub size: usize,
    pub attach: Option<Attach>,
    pub detach: Option<DataCallback>,
    /// The tool's own pointer, which it gets back in each hook.
    pub data: *mut c_void,
}

/// A tool's `rocprofiler_configure` or `rocprofiler_configure_attach`. It returns null to decline.
pub type Configure<T> = unsafe extern "C" fn(
    version: u32,
    runtime_version: *const c_char,
    priority: u32,
    client: *mut ClientId,
) -> *const T;

/// The SDK's `rocprofiler_force_configure`, which makes it take on a tool at once.
pub type ForceConfigure = unsafe extern "C" fn(Configure<Lifecycle>) -> c_int;

/// The SDK's `rocprofiler_is_initialized`, which writes 0 until the SDK has begun to take on tools.
pub type IsInitialized = unsafe extern "C" fn(state: *mut c_int) -> c_int;

pub type Initialize =
    unsafe extern "C" fn(finalize_early: Option<ClientCallback>, data: *mut c_void) -> c_int;

pub type Attach = unsafe extern "C" fn(
    detach: Option<ClientCallback>,
    contexts: *mut u64,
    count: u64,
    data: *mut c_void,
) -> c_int;

/// A function that the SDK gives to a tool, so that the tool can finalize or detach itself.
pub type ClientCallback = unsafe extern "C" fn(ClientId);

/// A tool's hook that takes only the tool's own pointer.
pub type DataCallback = unsafe extern "C" fn(data: *mut c_void);

// These are the sizes that the SDK's own structs have.
const _: () = assert!(size_of::<ClientId>() == 24);
const _: () = assert!(size_of::<Lifecycle>() == 32);
const _: () = assert!(size_of::<Attachment>() == 32);
