//! Reads the profiles and run folders that a user names.

use std::path::{Path, PathBuf};

use super::format::Format;
use super::{Profdata, Profile};
use crate::error::{Error, Result};
use crate::sys::files::{self, Limit};
use crate::text;

/// The name of the text profile in a run's folder, and in a test's.
pub const PROFILE_FILE: &str = "coverage.proftext";

/// Everything that some files and folders say about coverage.
#[derive(Default)]
pub struct LoadedProfiles {
    pub merged: Profile,
    /// Each input that holds no data has a warning.
    pub warnings: Vec<String>,
}

/// Merges run folders and profiles of any format.
pub fn load_profiles(paths: &[PathBuf]) -> Result<LoadedProfiles> {
    let mut loaded = LoadedProfiles::default();
    let mut binary_files = Vec::new();
    for path in paths {
        let mut file = path.clone();
        if path.is_dir() {
            file.push(PROFILE_FILE);
            if !file.exists() {
                loaded.add_folder_without_profile(path)?;
                continue;
            }
        }
        let bytes = files::read(&file, Limit::PROFILE)?;
        if Format::of(&bytes) == Format::Text {
            loaded.add_text_file(&file, bytes)?;
        } else {
            binary_files.push(file);
        }
    }
    if !binary_files.is_empty() {
        loaded.add_binary_files(&binary_files)?;
    }
    Ok(loaded)
}

impl LoadedProfiles {
    /// A run without coverage gets a warning. Any other folder was named by mistake.
    fn add_folder_without_profile(&mut self, folder: &Path) -> Result<()> {
        let name = files::shown(folder);
        if !folder.join("report.json").exists() {
            return Err(Error::Usage(format!(
                "no coverage data in {name}, which is no run's folder: \
                 name a run, or profile files"
            )));
        }
        self.warnings.push(format!(
            "no coverage data in {name}: \
             run with --coverage, on programs that clang built for profiling"
        ));
        Ok(())
    }

    fn add_text_file(&mut self, file: &Path, bytes: Vec<u8>) -> Result<()> {
        let name = files::shown(file);
        let profile = Profile::parse(&name, &text::decode_owned(bytes))?;
        if profile.is_empty() {
            self.warnings.push(format!(
                "no coverage data in {name}: its process may have died before it wrote any"
            ));
        }
        self.merged.merge(&profile);
        Ok(())
    }

    /// The files are converted together, which takes one run of the tool for each format.
    fn add_binary_files(&mut self, paths: &[PathBuf]) -> Result<()> {
        let converted = Profdata::new(None)
            .to_text(paths, None)
            .map_err(Error::unusable)?;
        let profile = Profile::parse("the output of llvm-profdata", &converted)?;
        if profile.is_empty() {
            let names = text::listing(paths.iter().map(|path| files::shown(path)), 3);
            self.warnings.push(format!(
                "no coverage data in {names}: the linker may have dropped the profile sections"
            ));
        }
        self.merged.merge(&profile);
        Ok(())
    }
}
