//! What the way in which a test's programs were built says about a sanitizer that did not look.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use super::{Case, Cause, LeakCheckCause, Proof, SanitizerCause};
use crate::binary::Binary;
use crate::sanitizer::Sanitizer;
use crate::text::{self, base_name};
use crate::toolchain::programs;

/// The programs and libraries that a test loaded.
#[derive(Debug, Default)]
pub struct Builds {
    /// What each readable file says, by its path.
    pub files: IndexMap<String, Arc<Binary>>,
    pub rocm_roots: Vec<PathBuf>,
}

impl Builds {
    pub(super) fn is_of_rocm(&self, path: &str) -> bool {
        let mut roots = self.rocm_roots.iter();
        roots.any(|root| Path::new(path).starts_with(root))
    }
}

/// A truer cause than that nothing was built with the sanitizer, where a file shows one.
pub fn explain_absence(case: &Case<'_>, proof: &Proof) -> Option<Cause> {
    let sanitizers = match proof {
        Proof::Instrumented(sanitizer) => std::slice::from_ref(sanitizer),
        Proof::LeakCheck => &[Sanitizer::Lsan],
        _ => &Sanitizer::ALL,
    };
    for (path, binary) in &case.builds.files {
        // A distribution may harden its own programs with traps.
        if programs::is_in_system_folder(path) {
            continue;
        }
        for &sanitizer in sanitizers {
            if let Some(cause) = why_without(path, binary, sanitizer) {
                return Some(cause);
            }
        }
    }
    None
}

/// Why a file that was built with some sanitizer's flag has no checks of `sanitizer`.
pub fn why_without(path: &str, binary: &Binary, sanitizer: Sanitizer) -> Option<Cause> {
    let name = base_name(path).to_owned();
    if binary.compiled_for.contains(sanitizer) && !binary.instrumented.contains(sanitizer) {
        let module = name;
        return Some(SanitizerCause::ChecksLeftOut { module, sanitizer }.into());
    }
    let build = binary
        .unsupported
        .filter(|build| build.explains_lack_of(sanitizer))?;
    let program = name;
    Some(SanitizerCause::Unsupported { program, build }.into())
}

/// MSan's runtime holds UBSan's, and the probe knows it only as that.
pub fn name_other_runtime(case: &Case<'_>, cause: Cause) -> Cause {
    if let Cause::LeakCheck(LeakCheckCause::OtherRuntime { program, .. }) = &cause {
        for (path, binary) in &case.builds.files {
            if base_name(path) == program
                && let Some(truer) = why_without(path, binary, Sanitizer::Lsan)
            {
                return truer;
            }
        }
    }
    cause
}

/// Says which builds narrow what the sanitizers see.
pub fn notices(case: &Case<'_>) -> Vec<String> {
    let mut notices = Vec::new();
    let sanitizers = case.sanitizers();
    for (path, binary) in &case.builds.files {
        let name = base_name(path);
        for sanitizer in binary.compiled_for.iter() {
            if sanitizer == Sanitizer::Ubsan || !sanitizers.contains(sanitizer) {
                continue;
            }
            if !binary.instrumented.contains(sanitizer) {
                // Where nothing else has checks, this is the test's cause.
                let mut images = case.evidence.images.iter();
                if images.any(|image| image.is_instrumented_for(sanitizer)) {
                    notices.push(format!(
                        "`{name}` was compiled for {sanitizer}, but its code has not one check"
                    ));
                }
            } else if !binary.fortified.is_empty() {
                notices.push(format!(
                    "`{name}` was built with _FORTIFY_SOURCE, so {sanitizer} does not see what {} \
                     touches: compile it with -U_FORTIFY_SOURCE",
                    text::listing(&binary.fortified, 3)
                ));
            }
        }
    }
    notices
}
