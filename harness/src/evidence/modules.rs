//! Looks into the files that each image loaded.

use std::path::{Path, PathBuf};

use super::events::Stranded;
use super::{Evidence, Image, Launched};
use crate::binary::{self, Binaries};
use crate::sanitizer::Sanitizer;
use crate::text;
use crate::toolchain::programs;

pub fn inspect(launched: &Launched<'_>, binaries: &Binaries, evidence: &mut Evidence) {
    let is_utility =
        |path: &str| programs::is_utility(path) && launched.subject != Some(Path::new(path));
    for image in &mut evidence.images {
        image.is_utility = is_utility(&image.executable);
        inspect_image(launched, binaries, image);
    }
    evidence.absent_tools = absent_tools(launched, binaries, &evidence.images);
    for program in &mut evidence.unentered {
        if let Some(binary) = binaries.get(&program.path) {
            program.is_sanitized = binary.is_sanitized();
            program.is_workload = !is_utility(&program.path);
        }
    }
}

fn absent_tools(launched: &Launched<'_>, binaries: &Binaries, images: &[Image]) -> Vec<String> {
    let modules = || {
        images
            .iter()
            .flat_map(|image| &image.modules)
            .map(Path::new)
    };
    let was_loaded = |tool: &Path| {
        let real = tool
            .is_absolute()
            .then(|| tool.canonicalize().ok())
            .flatten();
        let is_it = |module: &Path| {
            if tool.is_absolute() {
                real.is_some() && module.canonicalize().ok() == real
            } else {
                module.ends_with(tool)
            }
        };
        modules()
            .any(|module| is_it(module) && binaries.get(module).is_none_or(|binary| binary.is_tool))
    };
    let named = launched.tools.iter().filter(|tool| !was_loaded(tool));
    let named = named.map(|tool| {
        format!(
            "{} as a tool library",
            tool.file_name().unwrap_or_default().display()
        )
    });
    let is_tool = |module: &Path| {
        module.to_string_lossy().contains("librocprofiler-sdk-tool")
            || binaries.get(module).is_some_and(|binary| binary.is_tool)
    };
    named
        .chain(
            (launched.is_under_rocprofv3 && !modules().any(is_tool))
                .then(|| "rocprofv3's tool library".into()),
        )
        .collect()
}

fn inspect_image(launched: &Launched<'_>, binaries: &Binaries, image: &mut Image) {
    let program = binaries.get(&image.executable).unwrap_or_default();
    image.has_static_runtime = program.has_static_runtime;

    let loaded = std::iter::once(&image.executable)
        .chain(&image.modules)
        .filter_map(|path| Some((path, binaries.get(path)?)));
    let loaded: Vec<_> = loaded.collect();
    let instrumented = loaded
        .iter()
        .filter(|(_, binary)| !binary.instrumented.is_empty());
    image.instrumented = instrumented
        .map(|(path, binary)| ((*path).clone(), binary.instrumented.clone()))
        .collect();

    // A library that failed to load is known only by the name that was asked for.
    let find = |name: &String| {
        loaded
            .iter()
            .find_map(|(_, binary)| binary.find_library(name, launched.library_path))
    };
    let libraries = image
        .modules
        .iter()
        .map(PathBuf::from)
        .chain(image.requested.keys().filter_map(find));
    let lacks = |needs: Sanitizer| match &image.runtime {
        None => !program.has_static_runtime,
        Some(runtime) if needs == Sanitizer::Ubsan => {
            runtime.preloaded && !runtime.path.contains("libclang_rt")
        }
        Some(runtime) => {
            runtime.kind != needs && !(needs == Sanitizer::Lsan && runtime.kind == Sanitizer::Asan)
        }
    };
    let stranded = libraries.filter_map(|library| {
        let needs = binaries
            .get(&library)?
            .runtime_needed_first()
            .filter(|&needs| lacks(needs))?;
        Some(Stranded { library, needs })
    });
    image.stranded = stranded.collect();

    let mut runtimes: Vec<_> = image
        .modules
        .iter()
        .filter(|path| is_exclusive_runtime(path))
        .collect();
    runtimes.retain(|path| {
        image
            .runtime
            .as_ref()
            .is_some_and(|runtime| text::base_name(&runtime.path) != text::base_name(path))
    });
    image.has_mixed_runtimes |= !runtimes.is_empty();
}

fn is_exclusive_runtime(path: &str) -> bool {
    binary::runtime_kind(path).is_some_and(|kind| kind != Sanitizer::Ubsan)
}
