//! Turns binary profiles into text with an `llvm-profdata` that can read them.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::format::Format;
use super::instrumentation;
use crate::sys::sync::lock;
use crate::sys::{files, helper};
use crate::text;
use crate::toolchain::{Compiler, rocm};

const TOOL: &str = "llvm-profdata";
const OVERRIDE: &str = "LLVM_PROFDATA";

pub struct Profdata {
    compiler: Vec<OsString>,
    /// The tool that has read each format.
    proven: Mutex<BTreeMap<Format, PathBuf>>,
}

enum Failure {
    Version,
    Other(String),
}

impl Profdata {
    /// Runs nothing yet.
    pub fn new(compiler: Option<&Compiler>) -> Self {
        Self {
            compiler: compiler
                .map(|compiler| compiler.words.clone())
                .unwrap_or_default(),
            proven: Mutex::default(),
        }
    }

    /// Merges raw, indexed and text profiles. Empty files add nothing, and it is an error if there are no others.
    pub fn to_text(
        &self,
        profiles: &[PathBuf],
        clang_major: Option<u32>,
    ) -> Result<String, String> {
        // No one tool reads two raw versions, or merges two kinds of instrumentation.
        let mut groups = BTreeMap::<Format, Vec<&Path>>::new();
        for path in profiles {
            let header = header(path)
                .map_err(|error| format!("cannot read {}: {error}", files::shown(path)))?;
            if !header.is_empty() {
                groups.entry(Format::of(&header)).or_default().push(path);
            }
        }
        if groups.is_empty() {
            return Err("no coverage data: nothing was written to a profile, so let the program exit normally".into());
        }
        let mut merged = String::new();
        for (&format, paths) in &groups {
            let text = self
                .convert(format, paths, clang_major)
                .map_err(|error| text::one_line(&error, 600))?;
            if merged.is_empty() {
                merged = text;
                continue;
            }
            // Only the first text may have a header.
            let records =
                instrumentation::records(TOOL, &text).map_err(|mistake| mistake.to_string())?;
            merged.extend(
                text.split_inclusive('\n')
                    .skip(records.first().map_or(usize::MAX, |first| first.line - 1)),
            );
        }
        Ok(merged)
    }

    fn convert(
        &self,
        format: Format,
        paths: &[&Path],
        clang_major: Option<u32>,
    ) -> Result<String, String> {
        let proven = || lock(&self.proven);
        let known = proven().get(&format).cloned();
        let (mut tried, mut seen, mut first_error) = (Vec::new(), HashSet::new(), None);
        for tool in known
            .into_iter()
            .chain(std::iter::once_with(|| self.candidates(clang_major)).flatten())
        {
            if !seen.insert(tool.canonicalize().unwrap_or_else(|_| tool.clone())) {
                continue;
            }
            match merge(&tool, paths) {
                Ok(text) => {
                    proven().insert(format, tool);
                    return Ok(text);
                }
                Err(Failure::Version) => tried.push(tool.display().to_string()),
                // Old tools call some newer formats malformed, so the next may still do.
                Err(Failure::Other(error)) => drop(first_error.get_or_insert(error)),
            }
        }
        let wanted = clang_major.map_or_else(
            || format!("the {TOOL} of the clang that built the program"),
            |major| format!("{TOOL}-{major}"),
        );
        let cure = format!("install {wanted}, or set {OVERRIDE} to it");
        let found = match format {
            Format::Raw { version, .. } => format!("raw format version {version}"),
            Format::Indexed { version, .. } => format!("indexed format version {version}"),
            Format::Text => "a text format".into(),
        };
        Err(first_error.unwrap_or_else(|| match &*tried {
            [] => format!("no {TOOL} was found: {cure}"),
            _ => format!(
                "version mismatch: the profile has {found}, unlike {}: {cure}",
                text::listing(&tried, 3)
            ),
        }))
    }

    /// The likeliest first.
    fn candidates(&self, clang_major: Option<u32>) -> Vec<PathBuf> {
        if let Some(named) = std::env::var_os(OVERRIDE).filter(|named| !named.is_empty()) {
            return vec![named.into()];
        }
        let numbered = clang_major.and_then(|major| which::which(format!("{TOOL}-{major}")).ok());
        let rocms = rocm::root()
            .into_iter()
            .flat_map(|root| ["llvm/bin", "lib/llvm/bin"].map(|bin| root.join(bin)));
        let likely = self
            .beside_compiler()
            .into_iter()
            .chain(numbered)
            .chain(rocms.map(|bin| bin.join(TOOL)));
        likely
            .chain(on_path())
            .filter(|tool| tool.is_file())
            .collect()
    }

    /// The compiler is asked, because the command may be a wrapper or a link.
    fn beside_compiler(&self) -> Option<PathBuf> {
        let (program, arguments) = self.compiler.split_first()?;
        let arguments = arguments
            .iter()
            .cloned()
            .chain([format!("-print-prog-name={TOOL}").into()]);
        let answer = PathBuf::from(
            helper::read(&duct::cmd(program, arguments).stdin_null().stderr_null()).ok()?,
        );
        answer.is_absolute().then_some(answer)
    }
}

fn header(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(Format::HEADER_BYTES)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Every `llvm-profdata*` on `PATH`, the newest first.
fn on_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let entries = std::env::split_paths(&path)
        .filter_map(|folder| fs::read_dir(folder).ok())
        .flatten()
        .flatten();
    let with_major = |entry: fs::DirEntry| {
        let major = entry
            .file_name()
            .to_str()?
            .strip_prefix(TOOL)?
            .trim_start_matches('-')
            .parse::<u32>()
            .ok();
        Some((major, entry.path()))
    };
    let mut tools: Vec<_> = entries.filter_map(with_major).collect();
    tools.sort_by_key(|&(major, _)| std::cmp::Reverse(major));
    tools.into_iter().map(|(_, tool)| tool).collect()
}

fn merge(tool: &Path, paths: &[&Path]) -> Result<String, Failure> {
    let cannot_run = |error| {
        Failure::Other(format!(
            "cannot run {}: {error}: check {OVERRIDE}",
            tool.display()
        ))
    };
    // A list on standard input, since a large run's files would overflow a command line.
    let mut list = Vec::new();
    let mut arguments =
        Vec::from(["merge", "--text", "--output=-", "--input-files=-"].map(OsString::from));
    for path in paths {
        let mut weighted = OsString::from("1,");
        weighted.push(Path::new(".").join(path));
        if weighted.as_bytes().contains(&b'\n')
            || weighted
                .as_bytes()
                .last()
                .is_some_and(u8::is_ascii_whitespace)
        {
            arguments.extend(["--weighted-input".into(), weighted]);
        } else {
            list.extend(weighted.as_bytes().iter().chain(b"\n"));
        }
    }
    let command = duct::cmd(tool.as_os_str(), arguments)
        .stdin_bytes(list)
        .stdout_capture()
        .stderr_capture();
    let output = helper::run(&command.unchecked()).map_err(cannot_run)?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    if said.contains("version mismatch") || said.contains("format version") {
        return Err(Failure::Version);
    }
    let reason = said.lines().next().map_or_else(
        || output.status.to_string(),
        |line| line.replace("warning: ", ""),
    );
    Err(Failure::Other(format!(
        "{} failed: {reason}: if the profile is truncated, record it again",
        tool.display()
    )))
}
