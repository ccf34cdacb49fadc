//! Whether the libraries that a test's `instrumented` names were loaded, and have checks.

use super::{Case, Cause, Proof, Review, SanitizerCause, Standing, builds, conduct};
use crate::evidence::Image;
use crate::sanitizer::Sanitizer;

/// One item of `instrumented`.
#[derive(Debug)]
pub struct RequiredLibrary {
    pub name: String,
    /// The paths under which the test's processes loaded it.
    pub copies: Vec<String>,
}

impl RequiredLibrary {
    pub(super) fn proof(&self) -> Proof {
        Proof::Library(self.name.clone())
    }
}

pub fn review(case: &Case<'_>, review: &mut Review) {
    if case.evidence.was_cut_short() || conduct::reason_to_skip(case).is_some() {
        return;
    }
    for library in case.libraries {
        // The key often stands under `defaults`, where it reaches the helpers too.
        if case.is_helper() {
            review.proofs.set(&library.proof(), Standing::Waived);
        } else if let Some(cause) = shortcoming(case, library) {
            review.causes.push(cause);
        } else {
            review.proofs.set(&library.proof(), Standing::Shown);
        }
    }
}

/// Every copy that was loaded counts, since any of them may have done the work.
fn shortcoming(case: &Case<'_>, library: &RequiredLibrary) -> Option<Cause> {
    let sanitizers = case.sanitizers();
    let mut is_checked = false;
    for image in &case.evidence.images {
        for path in library.copies.iter().filter(|path| has_loaded(image, path)) {
            // LSan needs no checks, only its runtime in the process.
            for sanitizer in sanitizers.iter().filter(|&kind| kind != Sanitizer::Lsan) {
                if !has_checks(image, path, sanitizer) {
                    return Some(lack_of_checks(case, path, sanitizer));
                }
            }
            is_checked |= !sanitizers.contains(Sanitizer::Lsan) || image.checks_leaks();
        }
    }
    let library = library.name.clone();
    (!is_checked).then_some(SanitizerCause::LibraryNotLoaded { library }.into())
}

fn has_loaded(image: &Image, path: &str) -> bool {
    image.executable == path || image.modules.contains(path)
}

fn has_checks(image: &Image, path: &str, sanitizer: Sanitizer) -> bool {
    let mut modules = image.instrumented.iter();
    modules.any(|module| module.path == path && module.sanitizers.contains(sanitizer))
}

fn lack_of_checks(case: &Case<'_>, path: &str, sanitizer: Sanitizer) -> Cause {
    let binary = case.builds.files.get(path);
    let truer = binary.and_then(|binary| builds::why_without(path, binary, sanitizer));
    let path = path.to_owned();
    truer.unwrap_or(SanitizerCause::LibraryNotInstrumented { path, sanitizer }.into())
}
