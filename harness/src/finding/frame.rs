//! A stack frame, and whose code it is in.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::function_name::qualified_name;
use crate::text::base_name;

/// Chosen so that no plausible rule matches it: the probe's frames lie below `main`.
pub const PROBE_FILE_NAME: &str = "hrn-q7.so";

/// What is not known is empty, or 0.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema,
)]
pub struct Frame {
    pub function: String,
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub module: String,
    /// From the module's load address.
    pub offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// A sanitizer runtime, or the probe.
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
];
const RUNTIME_FOLDERS: &[&str] = &["libsanitizer/", "compiler-rt/"];
const RUNTIME_PREFIXES: &[&str] = &["interceptor_", "asan", "lsan", "tsan", "ubsan", "sanitizer"];
/// A static runtime's interceptors print under libc's names, in the executable's module.
#[rustfmt::skip]
const INTERCEPTED: &[&str] = &[
    "malloc", "calloc", "realloc", "reallocarray", "free", "cfree", "memalign", "aligned_alloc", "posix_memalign",
    "valloc", "pvalloc", "strdup", "strndup", "wcsdup", "asprintf", "vasprintf", "getline", "getdelim", "realpath",
    "memcpy", "memmove", "memset", "memcmp", "bcmp", "memchr", "strcpy", "strncpy", "strcat", "strncat", "strlen",
    "strnlen", "strcmp", "strncmp", "strcasecmp", "strchr", "strrchr", "strstr", "strtol", "atoi", "printf", "fprintf",
    "sprintf", "snprintf", "vprintf", "vfprintf", "vsprintf", "vsnprintf", "sscanf", "puts", "fputs", "fgets", "fread",
    "fwrite", "fopen", "fclose", "read", "write", "open", "close", "qsort", "sleep", "usleep", "nanosleep", "dlopen",
    "dlclose", "printf_common", "scanf_common", "MemcmpInterceptorCommon", "QuickCheckForUnpoisonedRegion",
];
#[rustfmt::skip]
const SYSTEM_MODULES: &[&str] = &[
    "libc.so", "libc-2.", "libm.so", "libpthread", "libdl.so", "librt.so", "ld-linux", "ld-2.", "libstdc++", "libc++",
    "libgcc_s", "linux-vdso",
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
    "_start", "start_thread", "clone", "clone3", "__clone", "__clone3", "call_init", "exit", "__run_exit_handlers",
    "execute_native_thread_routine", "__strdup", "__vasprintf_internal", "__asprintf", "___asprintf",
];

impl Frame {
    pub fn owner(&self) -> Owner {
        let (module, name) = (base_name(&self.module), qualified_name(&self.function));
        let starts_with_any =
            |text: &str, prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
        let file_is_in = |folders: &[&str]| folders.iter().any(|folder| self.file.contains(folder));
        let is_intercepted = || INTERCEPTED.contains(&&*name) || name.starts_with("pthread_");

        if starts_with_any(module, RUNTIME_MODULES)
            || file_is_in(RUNTIME_FOLDERS)
            || (name.starts_with("__")
                && starts_with_any(name.trim_start_matches('_'), RUNTIME_PREFIXES))
            || starts_with_any(
                &name,
                &["operator new", "operator delete", "asan_thread_start"],
            )
            || (self.line == 0 && is_intercepted())
        {
            Owner::Runtime
        } else if starts_with_any(module, SYSTEM_MODULES)
            || file_is_in(SYSTEM_FOLDERS)
            || starts_with_any(self.file.trim_start_matches(['.', '/']), GLIBC_FOLDERS)
            || starts_with_any(&name, SYSTEM_PREFIXES)
            || SYSTEM_FUNCTIONS.contains(&&*name)
        {
            Owner::System
        } else if self.function.is_empty() && self.module.is_empty() && self.file.is_empty() {
            Owner::Unknown
        } else {
            Owner::Program
        }
    }

    /// In a library that came with the system or with ROCm, or without source.
    pub fn is_installed(&self) -> bool {
        self.file.is_empty()
            || ["/usr/lib", "/lib", "/opt/rocm"]
                .iter()
                .any(|folder| self.module.starts_with(folder))
    }

    /// What rules are compared with, in the order of credit. Newer runtimes print `malloc` but match its real name.
    pub fn names(&self) -> [Cow<'_, str>; 3] {
        let is_shortened = INTERCEPTED.contains(&&*self.function) && self.owner() == Owner::Runtime;
        let function = if is_shortened {
            format!("__interceptor_{}", self.function).into()
        } else {
            Cow::from(&self.function)
        };
        [Cow::from(&self.module), function, Cow::from(&self.file)]
    }

    pub fn is_probe(&self) -> bool {
        base_name(&self.module) == PROBE_FILE_NAME
    }

    /// `file:line`, or `module+0xoffset` without debug info.
    pub fn place(&self) -> String {
        match (&*self.file, self.line, &*self.module) {
            ("", _, "") => "<unknown module>".into(),
            ("", _, module) => format!("{module}+{:#x}", self.offset),
            (file, 0, _) => file.into(),
            (file, line, _) => format!("{file}:{line}"),
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.function {
            "" => f.write_str(&self.place()),
            function => write!(f, "{function} {}", self.place()),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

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
        "std::string app::name()",
        "/src/app.cpp",
        "/build/app",
        Owner::Program
    )]
    #[case("read", "/src/stream.cpp", "/build/app", Owner::Program)]
    #[case("", "", "/lib/x86_64-linux-gnu/libc.so.6", Owner::System)]
    #[case("", "", "/opt/rocm/lib/libhsa-runtime64.so.1", Owner::Program)]
    #[case("", "", "", Owner::Unknown)]
    fn frames_have_owners(
        #[case] function: &str,
        #[case] file: &str,
        #[case] module: &str,
        #[case] owner: Owner,
    ) {
        let line = u32::from(!file.is_empty());
        let frame = Frame {
            function: function.into(),
            file: file.into(),
            line,
            module: module.into(),
            ..Frame::default()
        };
        assert_eq!(frame.owner(), owner);
    }
}
