//! Questions about a file's own code that are asked only after one of its processes has died.

use std::ops::Range;
use std::path::Path;

use super::code::Code;
use super::elf::ElfFile;
use super::identity::locate;

/// Returns whether the file's own code installs a handler for some signal.
pub fn sets_signal_handler(path: &Path) -> bool {
    const SETTERS: [&[u8]; 4] = [b"sigaction", b"signal", b"__sysv_signal", b"sigset"];

    let answer = with_code(path, |code| {
        !code.calls_to(|name| SETTERS.contains(&name)).is_empty()
    });
    answer.unwrap_or(false)
}

/// Lists the addresses of the functions that hold one of gtest's death tests.
pub fn death_test_functions(path: &Path) -> Vec<Range<u64>> {
    const CREATE: &[u8] = b"_ZN7testing8internal9DeathTest6Create";

    let functions = with_code(path, |code| {
        let calls = code.calls_to(|name| name.starts_with(CREATE));
        let callers = calls.iter().map(|call| code.own_function_at(call.site));
        callers.flatten().collect()
    });
    functions.unwrap_or_default()
}

fn with_code<T>(path: &Path, ask: impl FnOnce(&Code<'_>) -> T) -> Option<T> {
    let file = ElfFile::open(&locate(path))?;
    let elf = file.parse()?;
    let dynamic_symbols = elf.dynamic_symbols();
    Some(ask(&Code::of(&elf, &dynamic_symbols)))
}
