//! Reads the files and folders that a user names.

use std::path::PathBuf;

use super::format::Format;
use super::{Profdata, Profile};
use crate::error::{Error, Result};
use crate::sys::files;
use crate::text;

pub const PROFILE_FILE: &str = "coverage.proftext";

/// Merges run folders and profiles of any format. There is a warning for each that holds no data.
pub fn load_profiles(paths: &[PathBuf]) -> Result<(Profile, Vec<String>)> {
    let (mut merged, mut warnings, mut binaries) = (Profile::default(), Vec::new(), Vec::new());
    for path in paths {
        let file = if path.is_dir() {
            path.join(PROFILE_FILE)
        } else {
            path.clone()
        };
        if path.is_dir() && !file.exists() {
            let lack = format!("no coverage data in {}", files::shown(path));
            if !path.join("report.json").exists() {
                return Err(Error::Usage(format!(
                    "{lack}, which is no run's folder: name a run, or profile files"
                )));
            }
            warnings.push(format!(
                "{lack}: run with --coverage, on programs that clang built for profiling"
            ));
            continue;
        }
        let bytes = files::read(&file, files::Limit::PROFILE)?;
        if Format::of(&bytes) != Format::Text {
            binaries.push(file);
            continue;
        }
        let name = files::shown(&file);
        let profile = Profile::parse(&name, &text::decode_owned(bytes))?;
        if profile.is_empty() {
            warnings.push(format!(
                "no coverage data in {name}: its process may have died before it wrote any"
            ));
        }
        merged.merge(&profile);
    }
    if !binaries.is_empty() {
        let text = Profdata::new(None)
            .to_text(&binaries, None)
            .map_err(Error::Usage)?;
        let profile = Profile::parse("the output of llvm-profdata", &text)?;
        if profile.is_empty() {
            let names = text::listing(binaries.iter().map(|path| files::shown(path)), 3);
            warnings.push(format!(
                "no coverage data in {names}: the linker may have dropped the profile sections"
            ));
        }
        merged.merge(&profile);
    }
    Ok((merged, warnings))
}
