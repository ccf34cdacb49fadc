//! Opens an earlier run for the commands that repeat it, and puts harness where that run stood.

use std::fs::File;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::{live, next_step, standard_input};
use crate::error::{Error, FileContext, Result};
use crate::record::{OsText, RunRequest, Source, StandardInput, StoredRun, out_dir};
use crate::report::{self, Report};
use crate::run;
use crate::sys::console::Console;
use crate::text;

/// Why a folder cannot be run again.
#[derive(Debug, thiserror::Error)]
enum NoRun {
    #[error("{0} holds no run of harness: name the output folder of `run` or `exec`")]
    Nothing(String),
    #[error("{0} is from `triage`, and saved logs cannot be run: give `triage` the new logs")]
    SavedLogs(String),
    #[error("{folder} is a merged report: name one of the runs that it joins, such as {parts}")]
    Merged { folder: String, parts: String },
    #[error(
        "{0} has a report but no journal, as the folders of older releases have, so its suite and \
         flags are not known: use the `reproduce` lines in its report.json, or run the suite anew"
    )]
    NoJournal(String),
    #[error(
        "the command read harness's standard input, which the run could not keep: give the same \
         input again, as a pipe or a file"
    )]
    InputLost,
}

/// The output folder of an earlier run.
pub struct EarlierFolder {
    /// The folder as the user named it.
    pub named: PathBuf,
    /// Its canonical path, which stays true in any working directory.
    pub path: PathBuf,
}

impl EarlierFolder {
    /// `named` is the folder, or the `report.json` in it.
    pub fn find(named: &Path) -> Result<Self> {
        let mut named: PathBuf = named.components().collect();
        if named.ends_with(out_dir::JSON) && named.is_file() {
            named.pop();
            if named.as_os_str().is_empty() {
                named.push(".");
            }
        }
        let path = named.canonicalize().cannot("open the run", &named)?;
        Ok(Self { named, path })
    }

    pub fn shown(&self) -> String {
        self.named.display().to_string()
    }

    /// The report of a folder without a journal, if it has one.
    pub fn report_without_journal(&self) -> Result<Option<Report>> {
        if out_dir::has_journal(&self.path) || !self.path.join(out_dir::JSON).is_file() {
            return Ok(None);
        }
        report::load(&self.path).map(Some)
    }

    /// Reads the journal of a live run, or says what the folder holds instead.
    pub fn read(&self) -> Result<StoredRun> {
        let refusal = match StoredRun::read(&self.path)? {
            Some(run) if run.start.run.from_saved_logs => NoRun::SavedLogs(self.shown()),
            Some(run) => return Ok(run),
            None => match self.report_without_journal()? {
                Some(report) => self.refusal_of(report),
                None => NoRun::Nothing(self.shown()),
            },
        };
        Err(Error::unusable(refusal))
    }

    fn refusal_of(&self, mut report: Report) -> NoRun {
        if report.run.from_saved_logs {
            return NoRun::SavedLogs(self.shown());
        }
        // The runs in which something went wrong are named first.
        report.tests.sort_by_key(|test| test.status);
        let folders = report.tests.iter().filter_map(next_step::run_folder_of);
        let parts: IndexSet<_> = folders.map(Path::to_string_lossy).collect();
        if parts.is_empty() {
            return NoRun::NoJournal(self.shown());
        }
        NoRun::Merged {
            folder: self.shown(),
            parts: text::listing(parts, 5),
        }
    }

    /// Goes to the run's working directory, and returns its request as it would be made there now.
    pub fn enter(&self, stored: &RunRequest, console: &Console) -> Result<RunRequest> {
        let mut request = stored.clone();
        let here = std::env::current_dir().cannot("find", "the working directory")?;
        let there = stored.folder.as_path();
        if !there.is_dir() {
            // A project that was moved or checked out again still has the same relative paths.
            let line = format!(
                "The run's working directory, {}, is gone, so this one stands in for it.",
                there.display()
            );
            say(console, &line);
            request.folder = OsText::new(here);
        } else if here != there {
            std::env::set_current_dir(there).cannot("enter", there)?;
            say(console, &format!("Working in {}.", there.display()));
        }

        if !self.is_at(stored.out.as_path()) {
            request.out = OsText::new(&self.path);
            // A copy of the baseline has moved with the folder.
            if let Some(baseline) = &stored.baseline
                && let Ok(within) = baseline.as_path().strip_prefix(stored.out.as_path())
                && self.path.join(within).exists()
            {
                request.baseline = Some(OsText::new(self.path.join(within)));
            }
        }
        Ok(request)
    }

    pub fn is_at(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|path| path == self.path)
    }

    /// Fails if a run into `out` would change this folder's run.
    pub fn check_apart_from(&self, out: &Path) -> Result<()> {
        if !out_dir::overlap(&self.path, out) {
            return Ok(());
        }
        Err(Error::Usage(format!(
            "--out {} would overwrite the run in {}: choose another folder",
            out.display(),
            self.shown()
        )))
    }
}

/// What a variable that is set now does to the one that the run inherited.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PresentVariables {
    /// It takes its place, so that the user can try an option.
    Win,
    /// It only supplies the options that were too secret to be stored.
    FillIn,
}

pub fn take_variables(request: &mut RunRequest, present: PresentVariables) {
    let stored = &mut request.live.inherited_options;
    for (variable, list) in live::inherited_options() {
        let is_same = stored.get(&variable) == Some(&run::public_options(&list));
        if is_same || present == PresentVariables::Win {
            stored.insert(variable, list);
        }
    }
    if present == PresentVariables::Win
        && let Some(tools) = live::inherited_tools()
    {
        request.live.inherited_tools = Some(tools);
    }
}

/// Gives the command of an `exec` run the input that it had.
pub fn restore_input(request: &mut RunRequest) -> Result<()> {
    let Source::Command(command) = &mut request.source else {
        return Ok(());
    };
    match &command.input {
        StandardInput::Nothing => {}
        StandardInput::File {
            path: Some(path), ..
        } => {
            let file = File::open(path.as_path()).cannot("read the input", path.as_path())?;
            let replaced = nix::unistd::dup2_stdin(file).map_err(Into::into);
            replaced.cannot("read the input", path.as_path())?;
        }
        StandardInput::File { path: None, .. } | StandardInput::Stream => {
            command.input = standard_input::inspect().cannot("inspect", "standard input")?;
            // Without its input the command may well pass, and that would show nothing.
            if command.input == StandardInput::Nothing {
                return Err(Error::unusable(NoRun::InputLost));
            }
        }
    }
    Ok(())
}

/// Prints one line of harness's own.
pub fn say(console: &Console, line: &str) {
    console.print(&format!("{}\n", text::one_line(line, 2000)));
}
