//! Whose code a frame is in.
//!
//! Version 1 of the fingerprints rests on [`Frame::guessed_owner`], so that function and its lists
//! must not change. It takes a project's own `bits/` folder or `clone` function for the system's,
//! so everything else uses [`Frame::owner`], which wants the guess confirmed.

use super::{Frame, PROBE_FILE_NAME, SHIM_FILE_NAME, qualified_name};
use crate::text::base_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// A sanitizer runtime, the probe or the shim.
    Runtime,
    /// libc, the loader, or the C++ standard library.
    System,
    Program,
    Unknown,
}

const RUNTIME_MODULES: &[&str] = &[
    "libasan.so",
    "liblsan.so",
    "libtsan.so",
    "libubsan.so",
    "libclang_rt.",
    PROBE_FILE_NAME,
    SHIM_FILE_NAME,
];
const RUNTIME_FOLDERS: &[&str] = &["libsanitizer/", "compiler-rt/"];
const RUNTIME_PREFIXES: &[&str] = &["interceptor_", "asan", "lsan", "tsan", "ubsan", "sanitizer"];
/// A static runtime's interceptors print under libc's names, in the executable's module.
#[rustfmt::skip]
pub(super) const INTERCEPTED: &[&str] = &[
    "malloc", "calloc", "realloc", "reallocarray", "free", "cfree", "memalign", "aligned_alloc",
    "posix_memalign", "valloc", "pvalloc", "strdup", "strndup", "wcsdup", "asprintf", "vasprintf",
    "getline", "getdelim", "realpath", "memcpy", "memmove", "memset", "memcmp", "bcmp", "memchr",
    "strcpy", "strncpy", "strcat", "strncat", "strlen", "strnlen", "strcmp", "strncmp",
    "strcasecmp", "strchr", "strrchr", "strstr", "strtol", "atoi", "printf", "fprintf", "sprintf",
    "snprintf", "vprintf", "vfprintf", "vsprintf", "vsnprintf", "sscanf", "puts", "fputs", "fgets",
    "fread", "fwrite", "fopen", "fclose", "read", "write", "open", "close", "qsort", "sleep",
    "usleep", "nanosleep", "dlopen", "dlclose", "printf_common", "scanf_common",
    "MemcmpInterceptorCommon", "QuickCheckForUnpoisonedRegion",
];
#[rustfmt::skip]
const SYSTEM_MODULES: &[&str] = &[
    "libc.so", "libc-2.", "libm.so", "libpthread", "libdl.so", "librt.so", "ld-linux", "ld-2.",
    "libstdc++", "libc++", "libgcc_s", "linux-vdso",
];
const SYSTEM_FOLDERS: &[&str] = &[
    "sysdeps/",
    "/glibc-",
    "include/c++/",
    "libstdc++-v3/",
    "/bits/",
];
/// glibc's debug info has paths such as `elf/dl-init.c` and `./nptl/pthread_create.c`.
const GLIBC_FOLDERS: &[&str] = &[
    "csu/",
    "nptl/",
    "elf/dl-",
    "elf/rtld",
    "libio/",
    "stdio-common/",
    "dlfcn/",
    "stdlib/exit",
];
const SYSTEM_PREFIXES: &[&str] = &[
    "std::",
    "__gnu_cxx::",
    "__libc_",
    "__GI_",
    "_IO_",
    "_dl_",
    "__cxa_",
    "__pthread_",
];
#[rustfmt::skip]
const SYSTEM_FUNCTIONS: &[&str] = &[
    "_start", "start_thread", "clone", "clone3", "__clone", "__clone3", "call_init", "exit",
    "__run_exit_handlers", "execute_native_thread_routine", "__strdup", "__vasprintf_internal",
    "__asprintf", "___asprintf",
];

/// Folders that hold only the sources of a toolchain, whichever module the code was compiled into.
const TOOLCHAIN_FOLDERS: &[&str] = &[
    "/usr/include/",
    "include/c++/",
    "libstdc++-v3/",
    "libsanitizer/",
    "compiler-rt/lib/",
];
/// The languages reserve these names, so no project's own function has one.
const RESERVED_PREFIXES: &[&str] = &["__", "std::", "operator new", "operator delete", "_start"];

/// clang stores why a check traps as the name of an inlined frame, which is no function at all.
const TRAP_MESSAGE_PREFIX: &str = "__clang_trap_msg";

impl Frame {
    pub fn owner(&self) -> Owner {
        if self.function.starts_with(TRAP_MESSAGE_PREFIX) {
            return Owner::Runtime;
        }
        let name = qualified_name(&self.function);
        match self.guess_owner(&name) {
            guess @ (Owner::Runtime | Owner::System) if !self.confirms(guess, &name) => {
                Owner::Program
            }
            guess => guess,
        }
    }

    /// True if its module is libc, the loader, or another part of the toolchain's own libraries.
    pub fn is_in_system_module(&self) -> bool {
        starts_with_any(base_name(&self.module), SYSTEM_MODULES)
    }

    /// The owner by any one sign in the module, the path or the name.
    pub(super) fn guessed_owner(&self) -> Owner {
        self.guess_owner(&qualified_name(&self.function))
    }

    fn guess_owner(&self, name: &str) -> Owner {
        if self.looks_like_runtime(name) {
            Owner::Runtime
        } else if self.looks_like_system(name) {
            Owner::System
        } else if self.function.is_empty() && self.module.is_empty() && self.file.is_empty() {
            Owner::Unknown
        } else {
            Owner::Program
        }
    }

    fn looks_like_runtime(&self, name: &str) -> bool {
        let is_intercepted = || INTERCEPTED.contains(&name) || name.starts_with("pthread_");
        starts_with_any(base_name(&self.module), RUNTIME_MODULES)
            || contains_any(&self.file, RUNTIME_FOLDERS)
            || (name.starts_with("__")
                && starts_with_any(name.trim_start_matches('_'), RUNTIME_PREFIXES))
            || starts_with_any(
                name,
                &["operator new", "operator delete", "asan_thread_start"],
            )
            || (self.line == 0 && is_intercepted())
    }

    fn looks_like_system(&self, name: &str) -> bool {
        self.is_in_system_module()
            || contains_any(&self.file, SYSTEM_FOLDERS)
            || self.has_path_of_glibc()
            || starts_with_any(name, SYSTEM_PREFIXES)
            || SYSTEM_FUNCTIONS.contains(&name)
    }

    fn has_path_of_glibc(&self) -> bool {
        starts_with_any(self.file.trim_start_matches(['.', '/']), GLIBC_FOLDERS)
    }

    /// True if something that a project cannot have by accident backs the guess.
    fn confirms(&self, guess: Owner, name: &str) -> bool {
        let module = base_name(&self.module);
        if starts_with_any(module, RUNTIME_MODULES)
            || starts_with_any(module, SYSTEM_MODULES)
            || starts_with_any(name, RESERVED_PREFIXES)
            || contains_any(&self.file, TOOLCHAIN_FOLDERS)
        {
            return true;
        }
        if guess == Owner::Runtime {
            // A static runtime lies in the program's own module, and usually has no line numbers.
            return self.line == 0;
        }
        // The runtimes' default format leaves the module out where there is a source file.
        module.is_empty()
            && (self.has_path_of_glibc()
                || self
                    .file
                    .trim_start_matches(['.', '/'])
                    .starts_with("sysdeps/")
                || contains_any(&self.file, &["/../sysdeps/", "/glibc-"]))
    }
}

fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

fn contains_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn frame(function: &str, file: &str, module: &str) -> Frame {
        Frame {
            function: function.into(),
            file: file.into(),
            line: u32::from(!file.is_empty()),
            module: module.into(),
            ..Frame::default()
        }
    }

    #[rstest]
    #[case("malloc", "", "/build/app", Owner::Runtime)]
    #[case(
        "__interceptor_calloc",
        "../src/libsanitizer/asan/x.cpp",
        "",
        Owner::Runtime
    )]
    #[case("operator new[](unsigned long)", "", "/build/app", Owner::Runtime)]
    #[case(
        "int* std::allocator<int>::allocate(unsigned long)",
        "",
        "/build/app",
        Owner::System
    )]
    #[case(
        "allocate",
        "/usr/include/c++/12/bits/new_allocator.h",
        "/build/app",
        Owner::System
    )]
    #[case(
        "clone3",
        "../sysdeps/unix/sysv/linux/x86_64/clone3.S",
        "",
        Owner::System
    )]
    #[case("start_thread", "nptl/pthread_create.c", "", Owner::System)]
    #[case(
        "std::string app::name()",
        "/src/app.cpp",
        "/build/app",
        Owner::Program
    )]
    #[case("read", "/src/stream.cpp", "/build/app", Owner::Program)]
    #[case("", "", "/lib/x86_64-linux-gnu/libc.so.6", Owner::System)]
    #[case("", "", "/opt/rocm/lib/libhsa-runtime64.so.1", Owner::Program)]
    #[case("", "", "", Owner::Unknown)]
    #[case(
        "__clang_trap_msg$Bounds$index is too large",
        "/src/a.c",
        "/app",
        Owner::Runtime
    )]
    fn frames_have_owners(
        #[case] function: &str,
        #[case] file: &str,
        #[case] module: &str,
        #[case] owner: Owner,
    ) {
        assert_eq!(frame(function, file, module).owner(), owner);
    }

    #[rstest]
    #[case("allocate", "/project/bits/app.c", "/build/app")]
    #[case("allocate", "/project/bits/app.c", "")]
    #[case("allocate", "/project/sysdeps/app.c", "")]
    #[case("allocate", "/work/glibc-2.36-tests/app.c", "/build/app")]
    #[case("allocate", "/project/compiler-rt/app.c", "/build/app")]
    #[case("clone", "/project/tree.c", "/build/libtree.so")]
    #[case("call_init", "", "/build/app")]
    fn a_name_alone_does_not_take_code_from_the_program(
        #[case] function: &str,
        #[case] file: &str,
        #[case] module: &str,
    ) {
        let frame = frame(function, file, module);
        assert_ne!(frame.guessed_owner(), Owner::Program);
        assert_eq!(frame.owner(), Owner::Program);
    }
}
