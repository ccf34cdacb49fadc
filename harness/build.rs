//! Compiles the probe into a shared library, which the binary embeds.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

const FLAGS: &[&str] = &[
    "-std=gnu11",
    // The dlopen hook relies on a tail call.
    "-O2",
    "-shared",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-omit-frame-pointer",
    // Loops must not become calls that a sanitizer intercepts.
    "-fno-builtin",
    "-U_FORTIFY_SOURCE",
    "-Wall",
    "-Wextra",
    // The probe's frames lie in every stack. Without names, no user's rule can match them.
    "-s",
    "-Wl,-z,initfirst,-z,now,-Bsymbolic-functions",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=harness/probe");
    // `init` embeds these, and cargo would not notice a new file in them.
    println!("cargo::rerun-if-changed=suites");
    println!("cargo::rerun-if-changed=suppressions");
    let mut sources = fs::read_dir("harness/probe")?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    sources.sort();

    // Only the compiler's path is taken: CFLAGS in a sanitizer job would instrument the probe.
    let compiler = cc::Build::new().try_get_compiler()?;
    let library = PathBuf::from(env::var("OUT_DIR")?).join("probe.so");
    let mut command = std::process::Command::new(compiler.path());
    let output = command
        .args(FLAGS)
        .args(&sources)
        .arg("-o")
        .arg(library)
        .args(["-ldl", "-lpthread"])
        .output()?;
    let messages = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        return Err(format!("the probe does not compile:\n{messages}").into());
    }
    messages
        .lines()
        .for_each(|line| println!("cargo::warning={line}"));
    Ok(())
}
