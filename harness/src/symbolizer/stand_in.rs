//! The process that a runtime takes for its symbolizer.

use std::collections::HashMap;
use std::io::{self, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Child;

use super::protocol::{self, DECLINED, Question, Recipe, Request};
use super::real::{self, Conversation};
use super::{NAME, PATIENCE, PRIVATE_FOLDER, SOCKET, choice};
use crate::binary::FileIdentity;
use crate::sys::console::print_error;

/// As often as the runtimes themselves restart a symbolizer.
const MAX_FAILURES: usize = 6;

fn own_path() -> PathBuf {
    std::env::args_os().next().unwrap_or_default().into()
}

pub fn is_this_process() -> bool {
    own_path().ends_with(NAME)
}

/// Answers requests until the runtime's process is gone. Every one gets an answer: clang 19 dies of a silent symbolizer.
pub fn serve() -> io::Result<()> {
    let recipe = choice::of_parent(&own_path()).map(|program| Recipe {
        program: program.into(),
        arguments: std::env::args_os().skip(1).collect(),
        variables: std::env::vars_os()
            .filter(|(name, _)| protocol::shapes_answers(name))
            .collect(),
    });
    let mut service = recipe.as_ref().and_then(|recipe| connect(recipe).ok());
    let mut own = Own {
        recipe,
        running: None,
        failures: 0,
    };
    let (mut input, mut output) = (io::stdin().lock(), io::stdout().lock());
    // A runtime asks again for each stack that an address is in.
    let mut known: HashMap<Request, Vec<u8>> = HashMap::new();
    while let Some(request) = Request::read(&mut input)? {
        let answer = known.entry(request).or_insert_with_key(|request| {
            let shared = service
                .as_mut()
                .map(|service| ask(service, request))
                .transpose()
                .unwrap_or_else(|_| {
                    service = None;
                    None
                });
            shared
                .flatten()
                .or_else(|| own.ask(request))
                .unwrap_or_else(|| request.subject.unknown().into())
        });
        output.write_all(answer)?;
    }
    Ok(())
}

fn connect(recipe: &Recipe) -> io::Result<BufReader<UnixStream>> {
    let mut service = UnixStream::connect(own_path().with_file_name(PRIVATE_FOLDER).join(SOCKET))?;
    service.set_read_timeout(Some(PATIENCE))?;
    protocol::send(&mut service, recipe)?;
    Ok(BufReader::new(service))
}

fn ask(service: &mut BufReader<UnixStream>, request: &Request) -> io::Result<Option<Vec<u8>>> {
    let Some((file, module)) =
        FileIdentity::of(Path::new(&request.module)).zip(std::path::absolute(&request.module).ok())
    else {
        return Ok(None);
    };
    protocol::send(
        service.get_mut(),
        &Question {
            request: Request {
                module: module.into(),
                ..*request
            },
            file,
        },
    )?;
    Ok(Some(protocol::read_answer(service)?).filter(|answer| answer != DECLINED))
}

/// The symbolizer of this one process, started only if it is needed.
struct Own {
    recipe: Option<Recipe>,
    running: Option<(Child, Conversation)>,
    failures: usize,
}

impl Own {
    fn ask(&mut self, request: &Request) -> Option<Vec<u8>> {
        let recipe = self.recipe.as_ref()?;
        loop {
            let running = self
                .running
                .take()
                .map_or_else(|| Conversation::with(real::command(recipe).spawn()?), Ok);
            let asked = running.and_then(|(child, mut conversation)| {
                let answer = conversation.ask(request)?;
                self.running = Some((child, conversation));
                Ok(answer)
            });
            self.failures += usize::from(asked.is_err());
            match asked {
                Ok(answer) => return Some(answer),
                Err(_) if self.failures < MAX_FAILURES => {}
                Err(error) => {
                    print_error(&format!(
                        "warning: {} failed: {error}",
                        recipe.program.display()
                    ));
                    self.recipe = None;
                    return None;
                }
            }
        }
    }
}
