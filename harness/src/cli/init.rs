//! Implements `harness init`, which unpacks the shipped suites and rules, and overwrites nothing.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};

use crate::error::{FileContext, Result};
use crate::report::exit::ExitCode;
use crate::sys::console::Console;
use crate::sys::files;
use crate::text;

static SUITES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/suites");
static SUPPRESSIONS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/suppressions");

#[derive(clap::Args)]
pub struct InitArgs {
    /// Where `suites/` and `suppressions/` go. Nothing in it is overwritten
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

pub fn init(args: &InitArgs, console: &Console) -> Result<ExitCode> {
    fs::create_dir_all(&args.folder).cannot("create", &args.folder)?;
    let mut unpacker = Unpacker {
        console,
        written: 0,
        kept: 0,
    };
    unpacker.unpack_folder(&SUITES, &args.folder.join("suites"))?;
    unpacker.unpack_folder(&SUPPRESSIONS, &args.folder.join("suppressions"))?;
    console.print(&format!(
        "\nWrote {}, kept {}. Next:\n  {}\n",
        text::count(unpacker.written, "file"),
        unpacker.kept,
        text::printable(&next_command(&args.folder))
    ));
    Ok(ExitCode::Success)
}

/// Returns the command that runs the main suite in `folder`.
fn next_command(folder: &Path) -> String {
    let mut suite = without_leading_dot(&folder.join("suites/rocprof.yaml"));
    // A folder named `-x` must not be taken for a flag.
    if suite.starts_with('-') {
        suite.insert_str(0, "./");
    }
    text::shell_line(["harness", "run", "--sanitizer", "lsan", &suite])
}

/// Why something that was in the way has been left as it is.
#[derive(Clone, Copy, strum::Display)]
enum Kept {
    #[strum(to_string = "a symbolic link, so nothing was written below it")]
    LinkInPlaceOfFolder,
    #[strum(to_string = "not a folder, so nothing was written below it")]
    FileInPlaceOfFolder,
    #[strum(to_string = "a symbolic link")]
    Link,
    #[strum(to_string = "same as shipped")]
    Same,
    #[strum(to_string = "differs from the shipped one")]
    Different,
    #[strum(to_string = "appeared meanwhile")]
    AppearedMeanwhile,
}

/// Writes shipped files, and prints and counts what became of each.
struct Unpacker<'a> {
    console: &'a Console,
    written: usize,
    kept: usize,
}

impl Unpacker<'_> {
    fn unpack_folder(&mut self, shipped: &Dir<'_>, path: &Path) -> Result<()> {
        match path.symlink_metadata() {
            Ok(existing) if existing.is_dir() => {}
            Ok(existing) if existing.is_symlink() => {
                self.keep(path, Kept::LinkInPlaceOfFolder);
                return Ok(());
            }
            Ok(_) => {
                self.keep(path, Kept::FileInPlaceOfFolder);
                return Ok(());
            }
            Err(_) => fs::create_dir(path).cannot("create", path)?,
        }
        for entry in shipped.entries() {
            let entry_path = path.join(entry.path().file_name().unwrap_or_default());
            match entry {
                DirEntry::Dir(folder) => self.unpack_folder(folder, &entry_path)?,
                DirEntry::File(file) => self.unpack_file(file.contents(), &entry_path)?,
            }
        }
        Ok(())
    }

    fn unpack_file(&mut self, shipped: &[u8], path: &Path) -> Result<()> {
        if let Ok(existing) = path.symlink_metadata() {
            self.keep(path, compare(path, &existing, shipped));
            return Ok(());
        }
        match write_new(path, shipped) {
            Ok(()) => {
                self.written += 1;
                self.console.print(&format!("wrote {}\n", shown(path)));
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                self.keep(path, Kept::AppearedMeanwhile);
            }
            Err(error) => return Err(error).cannot("write", path),
        }
        Ok(())
    }

    fn keep(&mut self, path: &Path, reason: Kept) {
        self.kept += 1;
        self.console
            .print(&format!("kept  {} ({reason})\n", shown(path)));
    }
}

/// Compares what is at `path` with the file that would have gone there.
fn compare(path: &Path, existing: &Metadata, shipped: &[u8]) -> Kept {
    if existing.is_symlink() {
        return Kept::Link;
    }
    if existing.is_file() && files::read_input(path).is_ok_and(|content| content == shipped) {
        return Kept::Same;
    }
    Kept::Different
}

/// Writes a file whole or not at all, because the next `init` would keep half a file.
fn write_new(path: &Path, content: &[u8]) -> io::Result<()> {
    // Embedding loses the modes, so a script is recognized by its first line.
    let is_script = content.starts_with(b"#!");
    let mode = if is_script { 0o777 } else { 0o666 };
    let mut file = tempfile::Builder::new()
        .prefix(".partial-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(content)?;
    file.persist_noclobber(path)?;
    Ok(())
}

fn shown(path: &Path) -> String {
    text::printable(&without_leading_dot(path)).into_owned()
}

fn without_leading_dot(path: &Path) -> String {
    let relative = path.strip_prefix(".").unwrap_or(path);
    relative.to_string_lossy().into_owned()
}
