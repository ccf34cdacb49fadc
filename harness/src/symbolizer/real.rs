//! A running llvm-symbolizer.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::fd::AsRawFd;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use super::protocol::{self, Recipe, Request};

/// The symbolizer ends when this is dropped.
pub struct Conversation {
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
    /// The modules whose names cannot be spelled, and which it knows by our descriptors.
    opened: Vec<(std::ffi::OsString, File)>,
}

pub fn command(recipe: &Recipe) -> Command {
    let mut command = Command::new(&recipe.program);
    command
        .args(&recipe.arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    std::env::vars_os()
        .map(|(name, _)| name)
        .filter(protocol::shapes_answers)
        .for_each(|name| {
            command.env_remove(name);
        });
    command.envs(recipe.variables.iter().cloned());
    command
}

impl Conversation {
    /// `child` comes from `command()`.
    pub fn with(mut child: Child) -> io::Result<(Child, Self)> {
        let (requests, answers) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((
            child,
            Self {
                requests,
                answers: BufReader::new(answers),
                opened: Vec::new(),
            },
        ))
    }

    pub fn ask(&mut self, request: &Request) -> io::Result<Vec<u8>> {
        let line = match request.line() {
            Some(line) => line,
            None => self
                .by_descriptor(request)?
                .line()
                .ok_or(io::ErrorKind::InvalidFilename)?,
        };
        self.requests.write_all(&line)?;
        protocol::read_answer(&mut self.answers)
    }

    fn by_descriptor(&mut self, request: &Request) -> io::Result<Request> {
        let known = self
            .opened
            .iter()
            .position(|(module, _)| *module == request.module);
        if known.is_none() {
            self.opened
                .push((request.module.clone(), File::open(&request.module)?));
        }
        let descriptor = self.opened[known.unwrap_or(self.opened.len() - 1)]
            .1
            .as_raw_fd();
        Ok(Request {
            module: format!("/proc/{}/fd/{descriptor}", std::process::id()).into(),
            ..*request
        })
    }
}
