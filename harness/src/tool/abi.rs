//! The C types of the rocprofiler SDK's tool interface.

use std::ffi::{c_char, c_int, c_void};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ClientId {
    pub size: usize,
    pub name: *const c_char,
    pub handle: u32,
}

pub type ClientCallback = unsafe extern "C" fn(ClientId);
pub type Configure<T> = unsafe extern "C" fn(
    version: u32,
    runtime_version: *const c_char,
    priority: u32,
    *mut ClientId,
) -> *const T;
pub type ForceConfigure = unsafe extern "C" fn(Configure<Lifecycle>) -> c_int;
pub type DataCallback = unsafe extern "C" fn(*mut c_void);

/// `rocprofiler_tool_configure_result_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Lifecycle {
    pub size: usize,
    pub initialize:
        Option<unsafe extern "C" fn(finalize_early: Option<ClientCallback>, *mut c_void) -> c_int>,
    pub finalize: Option<DataCallback>,
    pub data: *mut c_void,
}

/// `rocprofiler_tool_configure_attach_result_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Attachment {
    pub size: usize,
    pub attach: Option<
        unsafe extern "C" fn(
            detach: Option<ClientCallback>,
            contexts: *mut u64,
            count: u64,
            *mut c_void,
        ) -> c_int,
    >,
    pub detach: Option<DataCallback>,
    pub data: *mut c_void,
}

const _: () = assert!(
    size_of::<ClientId>() == 24 && size_of::<Lifecycle>() == 32 && size_of::<Attachment>() == 32
);
