//! Looks into the programs and libraries of a finished launch for what its verdict asks of them.

use std::ffi::OsString;
use std::path::Path;

use indexmap::IndexSet;

use crate::binary;
use crate::evidence::{Image, Launched};
use crate::finding::Block;
use crate::output::{self, CaseCounts, OUTPUT_FILE};
use crate::run::launching::Finished;
use crate::text::base_name;
use crate::toolchain::programs;
use crate::verdict::{Builds, RequiredLibrary, death_tests};

/// The kinds of report that a signal gives, each with the option that has the runtime take it.
const FAULT_OPTIONS: [(&str, &str); 4] = [
    ("SEGV", "handle_segv"),
    ("BUS", "handle_sigbus"),
    ("FPE", "handle_sigfpe"),
    ("ILL", "handle_sigill"),
];

pub struct Inspector<'a> {
    pub finished: &'a Finished,
    pub launched: Launched<'a>,
}

impl Inspector<'_> {
    fn loaded(&self) -> IndexSet<&String> {
        let images = &self.finished.evidence.images;
        images.iter().flat_map(files_of).collect()
    }

    pub fn builds(&self) -> Builds {
        let mut builds = Builds {
            rocm_roots: self.launched.installations.rocm_roots.clone(),
            ..Builds::default()
        };
        for path in self.loaded() {
            if let Some(binary) = self.launched.binaries.get(path) {
                builds.files.insert(path.clone(), binary);
            }
        }
        builds
    }

    /// Finds the loaded files that each of `names` stands for.
    pub fn required_libraries(&self, names: &[OsString]) -> Vec<RequiredLibrary> {
        let mut libraries = Vec::new();
        for name in names {
            let text = name.to_string_lossy();
            let mut copies = Vec::new();
            for path in self.loaded() {
                let real = binary::locate(Path::new(path)).canonicalize().ok();
                let is_meant = if text.contains('/') {
                    real.is_some() && real == self.launched.cwd.join(name).canonicalize().ok()
                } else {
                    is_named(path, &text)
                        || real.is_some_and(|real| is_named(&real.to_string_lossy(), &text))
                };
                if is_meant {
                    copies.push(path.clone());
                }
            }
            let name = base_name(&text).into();
            libraries.push(RequiredLibrary { name, copies });
        }
        libraries
    }
}

fn files_of(image: &Image) -> impl Iterator<Item = &String> {
    std::iter::once(&image.executable).chain(&image.modules)
}

/// `libfoo` and `libfoo.so` both name `libfoo.so.1`.
fn is_named(path: &str, name: &str) -> bool {
    match base_name(path).strip_prefix(name) {
        Some("" | ".so") => true,
        Some(rest) => rest.starts_with(".so.") || (name.contains(".so") && rest.starts_with('.')),
        None => false,
    }
}

pub fn case_counts(finished: &Finished) -> CaseCounts {
    let output = finished.plan.folder().join(OUTPUT_FILE);
    // Output that cannot be read is a gap of its own.
    let mut counts = output::count_cases(&output).unwrap_or_default();
    // A listing has no summary.
    let argv = &finished.plan.job.command.argv;
    if argv.iter().any(|word| word == "--gtest_list_tests") {
        counts.empty_runs += 1;
    }
    counts
}

/// Excuses the deaths that gtest's death tests meant, and explains those that our options caused.
pub fn explain_deaths(finished: &mut Finished) {
    if death_tests::may_have_any(&finished.evidence) {
        let counts = case_counts(finished);
        let find = |path: &str| binary::death_test_functions(Path::new(path));
        let notice = death_tests::excuse(&mut finished.evidence, counts, &find);
        finished.notices.extend(notice);
    }
    let mut notices = IndexSet::new();
    for sighting in finished.evidence.sightings.iter() {
        for image in &finished.evidence.images {
            if image.died && sighting.shares.contains_key(&Some(image.pid)) {
                notices.extend(displaced_handler(finished, image, &sighting.block));
            }
        }
    }
    finished.notices.extend(notices);
}

/// Says so if the image died of a signal for which the runtime would not let it set a handler.
fn displaced_handler(finished: &Finished, image: &Image, report: &Block) -> Option<String> {
    let (signal, option) = FAULT_OPTIONS
        .iter()
        .find(|(kind, _)| report.kind.eq_ignore_ascii_case(kind))?;
    let variable = image.runtime.as_ref()?.kind.options_variable();
    let options = finished.plan.job.command.variable(variable)?;
    let options = options.to_string_lossy();
    let (_, value) = options.rsplit_once(&format!("{option}="))?;
    if !value.starts_with('2') {
        return None;
    }
    let setter = files_of(image).find(|path| {
        !programs::is_in_system_folder(path)
            && binary::runtime_kind(path).is_none()
            && base_name(path) != crate::finding::PROBE_FILE_NAME
            && binary::sets_signal_handler(Path::new(path))
    })?;
    Some(format!(
        "`{}` sets signal handlers, and {option}=2 keeps one for SIG{signal} from running: if it \
         handles such faults on purpose, set {variable}={option}=1",
        base_name(setter)
    ))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("libfoo", "/a/libfoo.so.1.2", true)]
    #[case("libfoo.so", "/a/libfoo.so.1", true)]
    #[case("libfoo.so.1", "/a/libfoo.so.1.2", true)]
    #[case("app", "/a/app", true)]
    #[case("libfoo.so.1", "/a/libfoo.so.12", false)]
    #[case("libfoo", "/a/libfoo-tests.so", false)]
    #[case("app", "/app/app.test", false)]
    fn a_name_may_lack_the_version(#[case] name: &str, #[case] path: &str, #[case] is_it: bool) {
        assert_eq!(super::is_named(path, name), is_it);
    }
}
