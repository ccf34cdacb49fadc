//! Loads libraries into the host, and looks up their functions.

use std::error::Error;
use std::ffi::OsStr;
use std::mem::ManuallyDrop;

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

/// Loads a library for good, since the SDK never unloads a tool either.
pub fn load(path: &OsStr) -> Result<ManuallyDrop<Library>, libloading::Error> {
    // SAFETY: the library's constructors are code under test, and whatever they do wrong is
    // confined to the host.
    let library = unsafe { Library::open(Some(path), RTLD_LOCAL | RTLD_LAZY) }?;
    Ok(ManuallyDrop::new(library))
}

/// Looks up a function whose type is `T`, in the library and in those that it links.
pub fn function<T: Copy>(library: &Library, name: &str) -> Result<T, libloading::Error> {
    // SAFETY: each caller names a function with its own type, and no library is ever unloaded.
    let symbol = unsafe { library.get::<T>(name) }?;
    Ok(*symbol)
}

pub fn loaders_message(error: &libloading::Error) -> String {
    match error.source() {
        Some(source) => source.to_string(),
        None => error.to_string(),
    }
}
