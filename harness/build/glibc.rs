//! Links the probe and the shim as if this machine had glibc 2.28.
//!
//! They are loaded into workloads, whose glibc may be older than that of the build. Later versions
//! have moved libdl and libpthread into libc, and have given the moved functions new symbol versions.
//! So the linker sees only stubs, which hold the symbols below where glibc 2.28 has them. Every
//! later glibc still answers to those names, and the use of any other symbol fails the build.

use std::error::Error;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

struct Library {
    soname: &'static str,
    /// Each symbol version, with the names that have it.
    versions: &'static [(&'static str, &'static [&'static str])],
}

/// A new name must be one that glibc 2.28 has on x86-64. `scripts/check_old_glibc.sh` tries that.
/// A compiler may call the `mem` functions, `__stack_chk_fail` and `__tls_get_addr` unasked.
#[rustfmt::skip]
const LIBRARIES: &[Library] = &[
    Library {
        soname: "libdl.so.2",
        versions: &[("GLIBC_2.2.5", &["dladdr", "dlvsym"])],
    },
    Library {
        soname: "libpthread.so.0",
        versions: &[
            ("GLIBC_2.2.5", &[
                "pthread_attr_destroy", "pthread_attr_getstack", "pthread_attr_getstacksize",
                "pthread_attr_init", "pthread_attr_setstack", "pthread_attr_setstacksize",
                "pthread_getspecific", "pthread_key_create", "pthread_once", "pthread_setspecific",
                "pthread_sigmask", "sem_init", "sem_post", "sem_trywait", "sem_wait",
            ]),
            ("GLIBC_2.3.3", &[
                "__pthread_register_cancel", "__pthread_unregister_cancel", "__pthread_unwind_next",
            ]),
            ("GLIBC_2.18", &["pthread_getattr_default_np"]),
        ],
    },
    Library {
        soname: "libc.so.6",
        versions: &[
            ("GLIBC_2.2.5", &[
                "__cxa_finalize", "__errno_location", "__sigsetjmp", "calloc", "environ", "free",
                "getpagesize", "malloc", "memcmp", "memmove", "memset", "on_exit", "pthread_self",
                "sigaddset", "sigemptyset", "sigfillset", "syscall",
            ]),
            ("GLIBC_2.3.2", &["__register_atfork"]),
            ("GLIBC_2.4", &["__stack_chk_fail"]),
            ("GLIBC_2.10", &["__cxa_at_quick_exit"]),
            ("GLIBC_2.14", &["memcpy"]),
            ("GLIBC_2.16", &["getauxval"]),
        ],
    },
    Library {
        soname: "ld-linux-x86-64.so.2",
        versions: &[
            ("GLIBC_2.2.5", &["__libc_stack_end", "_r_debug"]),
            ("GLIBC_2.3", &["__tls_get_addr"]),
        ],
    },
];

/// The names above that are not functions.
const VARIABLES: &[&str] = &["environ", "__libc_stack_end", "_r_debug"];

/// Builds the stubs in `out_dir`, and returns the arguments that link against them alone.
pub fn link_arguments(out_dir: &Path) -> Result<Vec<OsString>, Box<dyn Error>> {
    let mut arguments: Vec<OsString> = vec![
        "-nodefaultlibs".into(),
        "-Wl,-z,defs,--as-needed".into(),
        // This part of glibc is always linked statically. It holds pthread_atfork and at_quick_exit.
        "-l:libc_nonshared.a".into(),
    ];
    for library in LIBRARIES {
        let stub = out_dir.join(format!("stub-{}", library.soname));
        let source = stub.with_added_extension("c");
        let script = stub.with_added_extension("map");
        fs::write(&source, library.definitions())?;
        fs::write(&script, library.version_script())?;
        let mut command = crate::compiler()?;
        command
            .args(["-shared", "-fPIC", "-nostdlib", "-fno-builtin", "-w"])
            .arg(format!("-Wl,-soname,{}", library.soname))
            .args(["-Xlinker", "--version-script", "-Xlinker"])
            .args([&script, &source])
            .arg("-o")
            .arg(&stub);
        crate::run(command, library.soname)?;
        arguments.push(stub.into());
    }
    Ok(arguments)
}

impl Library {
    fn definitions(&self) -> String {
        let mut source = String::new();
        for (_, names) in self.versions {
            for name in *names {
                if VARIABLES.contains(name) {
                    source.push_str(&format!("void *{name} = 0;\n"));
                } else {
                    source.push_str(&format!("void {name}(void) {{}}\n"));
                }
            }
        }
        source
    }

    fn version_script(&self) -> String {
        let mut script = String::new();
        for (version, names) in self.versions {
            script.push_str(&format!("{version} {{ {}; }};\n", names.join("; ")));
        }
        script
    }
}
