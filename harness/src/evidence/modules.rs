//! Looks into the files that each image loaded.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::image::{InstrumentedModule, LibraryWithoutRuntime};
use super::{Evidence, Image, Launched};
use crate::binary::{self, Binaries, Binary};
use crate::sanitizer::Sanitizer;
use crate::text::base_name;
use crate::toolchain::programs;

pub fn inspect(launched: &Launched<'_>, evidence: &mut Evidence) {
    let binaries = launched.binaries;
    for image in &mut evidence.images {
        inspect_image(launched, binaries, image);
    }
    for program in &mut evidence.unentered {
        if let Some(binary) = binaries.get(&program.path) {
            program.is_sanitized = binary.is_sanitized();
            program.is_workload = !is_utility(launched, &program.path);
        }
    }
}

fn is_utility(launched: &Launched<'_>, path: &str) -> bool {
    let file = binary::locate(Path::new(path));
    if !programs::is_utility(path) || launched.subject == Some(&file) {
        return false;
    }
    // A name only keeps the probe from preloading a runtime. It takes a place to excuse a program.
    let roots = &launched.installations.rocm_roots;
    programs::is_in_system_folder(path)
        || roots.iter().any(|root| file.starts_with(root))
        || programs::is_installed(&file, launched.cwd)
}

fn inspect_image(launched: &Launched<'_>, binaries: &Binaries, image: &mut Image) {
    image.is_utility = is_utility(launched, &image.executable);
    let mut loaded: Vec<Arc<Binary>> = Vec::new();
    for path in std::iter::once(&image.executable).chain(&image.modules) {
        let Some(binary) = binaries.get(path) else {
            continue;
        };
        if *path == image.executable {
            image.has_static_runtime = binary.has_static_runtime;
        }
        if !binary.instrumented.is_empty() {
            image.instrumented.push(InstrumentedModule {
                path: path.clone(),
                sanitizers: binary.instrumented.clone(),
            });
        }
        loaded.push(binary);
    }

    let mut libraries: Vec<PathBuf> = image.modules.iter().map(PathBuf::from).collect();
    // A library that failed to load is known only by the name that was asked for.
    // Most modules search the same folders, and one of each kind is enough to ask.
    let mut runpaths = HashSet::new();
    loaded.retain(|binary| runpaths.insert(binary.runpath.clone()));
    for name in &image.requested {
        if let Some(path) = loaded
            .iter()
            .find_map(|binary| binary.find_library(name, launched.library_path.as_deref()))
        {
            libraries.push(path);
        }
    }
    for path in libraries {
        if let Some(library) = binaries.get(&path)
            && let Some(needs) = library.runtime_needed_first()
            && (!can_serve(image, needs) || was_given_another_runtime(image, &library))
        {
            image
                .libraries_without_runtime
                .push(LibraryWithoutRuntime { path, needs });
        }
    }
    image.has_mixed_runtimes |= has_second_runtime(image);
}

/// True if the image has a runtime that will do for a library which needs that of `needed`.
fn can_serve(image: &Image, needed: Sanitizer) -> bool {
    let Some(runtime) = &image.runtime else {
        return image.has_static_runtime;
    };
    match needed {
        // clang's runtimes all include UBSan, and gcc's that we preload do not.
        Sanitizer::Ubsan => !runtime.preloaded || runtime.path.contains("libclang_rt"),
        Sanitizer::Lsan => runtime.kind.checks_leaks(),
        Sanitizer::Asan | Sanitizer::Tsan => runtime.kind == needed,
    }
}

/// True if harness preloaded a runtime, and `library` was built for that of another compiler.
fn was_given_another_runtime(image: &Image, library: &Binary) -> bool {
    let Some(runtime) = image.runtime.as_ref().filter(|runtime| runtime.preloaded) else {
        return false;
    };
    let Some((wanted, _)) = library.named_runtime() else {
        return library.clang.is_some() && !runtime.path.contains("libclang_rt");
    };
    // `libasan.so` and `libasan.so.8` are both links to `libasan.so.8.0.0`.
    let file = Path::new(&runtime.path).canonicalize().unwrap_or_default();
    let names = [runtime.path.as_str(), &file.to_string_lossy()];
    !names
        .iter()
        .any(|name| base_name(name).starts_with(base_name(wanted)))
}

/// UBSan's runtime does not count, since it is made to run beside another.
fn has_second_runtime(image: &Image) -> bool {
    let Some(runtime) = &image.runtime else {
        return false;
    };
    image.modules.iter().any(|path| {
        binary::runtime_kind(path).is_some_and(|kind| kind != Sanitizer::Ubsan)
            && base_name(path) != base_name(&runtime.path)
    })
}
