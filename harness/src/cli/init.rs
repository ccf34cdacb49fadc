//! `init`.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use crate::error::{FileContext, Result};
use crate::report::exit::Exit;
use crate::sys::console::Console;
use crate::sys::files;
use crate::text;

static SHIPPED: [(&str, Dir<'_>); 2] = [
    ("suites", include_dir!("$CARGO_MANIFEST_DIR/suites")),
    (
        "suppressions",
        include_dir!("$CARGO_MANIFEST_DIR/suppressions"),
    ),
];

#[derive(clap::Args)]
pub struct InitArgs {
    /// Where `suites/` and `suppressions/` go. Nothing in it is overwritten
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

pub fn init(args: &InitArgs, console: &Console) -> Result<Exit> {
    fs::create_dir_all(&args.folder).cannot("create", &args.folder)?;
    let mut unpacker = Unpacker {
        console,
        written: 0,
        kept: 0,
    };
    for (name, shipped) in &SHIPPED {
        unpacker.folder(shipped, &args.folder.join(name))?;
    }
    let suite = from_here(&args.folder.join("suites/rocprof.yaml"));
    // So that a folder named `-x` is not taken for a flag.
    let suite = if suite.starts_with('-') {
        format!("./{suite}")
    } else {
        suite
    };
    let next = text::shell_line(["harness", "run", "--sanitizer", "lsan", &suite]);
    let written = text::count(unpacker.written, "file");
    console.print(&format!(
        "\nWrote {written}, kept {}. Next:\n  {}\n",
        unpacker.kept,
        text::printable(&next)
    ));
    Ok(Exit::Success)
}

struct Unpacker<'a> {
    console: &'a Console,
    written: usize,
    kept: usize,
}

impl Unpacker<'_> {
    fn folder(&mut self, shipped: &Dir<'_>, path: &Path) -> Result<()> {
        match path.symlink_metadata() {
            Ok(existing) if existing.is_dir() => {}
            Ok(existing) => {
                let what = if existing.is_symlink() {
                    "a symbolic link"
                } else {
                    "not a folder"
                };
                self.keep(path, &format!("{what}, so nothing was written below it"));
                return Ok(());
            }
            Err(_) => fs::create_dir(path).cannot("create", path)?,
        }
        for entry in shipped.entries() {
            let path = path.join(entry.path().file_name().unwrap_or_default());
            match entry {
                include_dir::DirEntry::Dir(folder) => self.folder(folder, &path)?,
                include_dir::DirEntry::File(file) => self.file(file.contents(), &path)?,
            }
        }
        Ok(())
    }

    fn file(&mut self, content: &[u8], path: &Path) -> Result<()> {
        match path.symlink_metadata() {
            Ok(existing) if existing.is_symlink() => self.keep(path, "a symbolic link"),
            Ok(existing)
                if existing.is_file()
                    && files::read_input(path).is_ok_and(|theirs| theirs == content) =>
            {
                self.keep(path, "same as shipped");
            }
            Ok(_) => self.keep(path, "differs from the shipped one"),
            Err(_) => match write_new(path, content) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    self.keep(path, "appeared meanwhile")
                }
                outcome => {
                    outcome.cannot("write", path)?;
                    self.written += 1;
                    self.console
                        .print(&format!("wrote {}\n", text::printable(&from_here(path))));
                }
            },
        }
        Ok(())
    }

    fn keep(&mut self, path: &Path, remark: &str) {
        self.kept += 1;
        self.console.print(&format!(
            "kept  {} ({remark})\n",
            text::printable(&from_here(path))
        ));
    }
}

/// Whole or not at all: the next `init` would keep half a file.
fn write_new(path: &Path, content: &[u8]) -> io::Result<()> {
    // Embedding loses the modes.
    let mode = if content.starts_with(b"#!") {
        0o777
    } else {
        0o666
    };
    let mut file = tempfile::Builder::new()
        .prefix(".partial-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(content)?;
    file.persist_noclobber(path)?;
    Ok(())
}

fn from_here(path: &Path) -> String {
    path.strip_prefix(".")
        .unwrap_or(path)
        .to_string_lossy()
        .into_owned()
}
