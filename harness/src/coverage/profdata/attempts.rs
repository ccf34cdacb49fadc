//! Runs one `llvm-profdata` after another on the same profiles, and explains it if none succeeds.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{TOOL, TOOL_VARIABLE};
use crate::coverage::format::Format;
use crate::sys::helper;
use crate::text;

/// Why no tool converted the profiles of one format.
#[derive(Debug, thiserror::Error)]
pub enum ConversionError {
    #[error("no {TOOL} was found: {}", install_cure(*.clang_major))]
    NoTool { clang_major: Option<u32> },
    #[error(
        "version mismatch: the profile has {format}, unlike {}: {}",
        text::listing(.tools.iter().map(|tool| tool.to_string_lossy()), 3),
        install_cure(*.clang_major)
    )]
    VersionMismatch {
        format: Format,
        tools: Vec<PathBuf>,
        clang_major: Option<u32>,
    },
    #[error("cannot run {}: {source}: check {TOOL_VARIABLE}", tool.display())]
    CannotRun { tool: PathBuf, source: io::Error },
    #[error(
        "{} failed: {reason}: if the profile is truncated, record it again",
        tool.display()
    )]
    Failed { tool: PathBuf, reason: String },
}

fn install_cure(clang_major: Option<u32>) -> String {
    let wanted = match clang_major {
        Some(major) => format!("{TOOL}-{major}"),
        None => format!("the {TOOL} of the clang that built the program"),
    };
    format!("install {wanted}, or set {TOOL_VARIABLE} to it")
}

/// The attempts so far to convert some profiles of one format.
pub struct Attempts<'a> {
    profiles: &'a [&'a Path],
    /// The real paths of the tools that were tried, since one tool often has several names.
    tried: HashSet<PathBuf>,
    tools_of_other_versions: Vec<PathBuf>,
    first_error: Option<ConversionError>,
}

impl<'a> Attempts<'a> {
    pub fn new(profiles: &'a [&'a Path]) -> Self {
        Self {
            profiles,
            tried: HashSet::new(),
            tools_of_other_versions: Vec::new(),
            first_error: None,
        }
    }

    /// Returns the profiles as text, if `tool` can read them. No failure is final, because old
    /// tools call some newer formats malformed.
    pub fn try_tool(&mut self, tool: &Path) -> Option<String> {
        let real_path = tool.canonicalize().unwrap_or_else(|_| tool.into());
        if !self.tried.insert(real_path) {
            return None;
        }
        match merge(tool, self.profiles) {
            Ok(Answer::Text(text)) => return Some(text),
            Ok(Answer::OtherVersion) => self.tools_of_other_versions.push(tool.into()),
            Err(error) => {
                self.first_error.get_or_insert(error);
            }
        }
        None
    }

    /// Explains why all the attempts have failed.
    pub fn into_error(self, format: Format, clang_major: Option<u32>) -> ConversionError {
        if let Some(error) = self.first_error {
            return error;
        }
        if self.tools_of_other_versions.is_empty() {
            return ConversionError::NoTool { clang_major };
        }
        ConversionError::VersionMismatch {
            format,
            tools: self.tools_of_other_versions,
            clang_major,
        }
    }
}

/// What a working tool makes of sound profiles.
enum Answer {
    Text(String),
    OtherVersion,
}

fn merge(tool: &Path, profiles: &[&Path]) -> Result<Answer, ConversionError> {
    let output = helper::run(&merge_command(tool, profiles)).map_err(|source| {
        ConversionError::CannotRun {
            tool: tool.into(),
            source,
        }
    })?;
    if output.status.success() {
        let text = String::from_utf8_lossy(&output.stdout).into_owned();
        return Ok(Answer::Text(text));
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    if stderr.contains("version mismatch") || stderr.contains("format version") {
        return Ok(Answer::OtherVersion);
    }
    let reason = match stderr.lines().next() {
        Some(line) => line.replace("warning: ", ""),
        None => output.status.to_string(),
    };
    Err(ConversionError::Failed {
        tool: tool.into(),
        reason,
    })
}

/// The files are listed on standard input, since those of a large run would overflow a command
/// line. Only a name that such a list cannot hold becomes an argument.
fn merge_command(tool: &Path, profiles: &[&Path]) -> duct::Expression {
    let mut arguments =
        Vec::from(["merge", "--text", "--output=-", "--input-files=-"].map(OsString::from));
    let mut list = Vec::new();
    for profile in profiles {
        // With an explicit weight and folder, no part of the name can be mistaken for syntax.
        let mut entry = OsString::from("1,");
        entry.push(Path::new(".").join(profile));
        if fits_on_list(entry.as_bytes()) {
            list.extend_from_slice(entry.as_bytes());
            list.push(b'\n');
        } else {
            arguments.push("--weighted-input".into());
            arguments.push(entry);
        }
    }
    duct::cmd(tool.as_os_str(), arguments)
        .stdin_bytes(list)
        .stdout_capture()
        .stderr_capture()
        .unchecked()
}

/// The tool reads the list line by line, and trims each line.
fn fits_on_list(entry: &[u8]) -> bool {
    !entry.contains(&b'\n') && !entry.last().is_some_and(u8::is_ascii_whitespace)
}
