//! Starts a real llvm-symbolizer, and talks to it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::fd::AsRawFd;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use super::protocol::{self, Recipe, Request};

/// Prepares a symbolizer. Of the variables that shape its answers, it sees only the recipe's.
pub fn command(recipe: &Recipe) -> Command {
    let mut command = Command::new(&recipe.program);
    command
        .args(&recipe.arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    for (name, _) in protocol::variables_that_shape_answers() {
        command.env_remove(name);
    }
    command.envs(recipe.variables.iter().cloned());
    command
}

/// The pipes to a running symbolizer, which ends when they are dropped.
pub struct Conversation {
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
    /// The modules whose names cannot be spelt in a request. They are named by these descriptors.
    opened: HashMap<OsString, File>,
}

impl Conversation {
    /// Takes the pipes of a process that was started from [`command`].
    pub fn with(child: &mut Child) -> io::Result<Self> {
        let requests = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let answers = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self {
            requests,
            answers: BufReader::new(answers),
            opened: HashMap::new(),
        })
    }

    pub fn ask(&mut self, request: &Request) -> io::Result<Vec<u8>> {
        let line = match request.line() {
            Some(line) => line,
            None => self.line_by_descriptor(request)?,
        };
        self.requests.write_all(&line)?;
        protocol::read_answer(&mut self.answers)
    }

    /// Words a request with a path in /proc in the place of the module's own.
    fn line_by_descriptor(&mut self, request: &Request) -> io::Result<Vec<u8>> {
        if !self.opened.contains_key(&request.module) {
            let file = File::open(&request.module)?;
            self.opened.insert(request.module.clone(), file);
        }
        let descriptor = self.opened[&request.module].as_raw_fd();
        let renamed = Request {
            module: format!("/proc/{}/fd/{descriptor}", std::process::id()).into(),
            ..*request
        };
        Ok(renamed.line().ok_or(io::ErrorKind::InvalidFilename)?)
    }
}
