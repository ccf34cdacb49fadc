//! The process that a runtime takes for its symbolizer.

use std::collections::HashMap;
use std::io::{self, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use super::protocol::{self, DECLINED, Question, Recipe, Request};
use super::real::{self, Conversation};
use super::{NAME, PATIENCE, choice, socket_path};
use crate::binary::FileIdentity;
use crate::sys::console::print_error;

/// A real symbolizer is restarted as often as the runtimes themselves would restart it.
const MAX_FAILURES: usize = 6;

/// Returns whether harness was started under the stand-in's name.
pub fn is_this_process() -> bool {
    own_path().ends_with(NAME)
}

/// The stand-in's `main`. It answers requests until the runtime's process has gone.
///
/// Every request gets an answer, because clang 19's runtimes die of a silent symbolizer.
pub fn serve() -> io::Result<()> {
    let mut sources = Sources::find();
    let mut input = io::stdin().lock();
    let mut output = io::stdout().lock();
    // A runtime asks again for each stack that an address is in.
    let mut answers: HashMap<Request, Vec<u8>> = HashMap::new();
    while let Some(request) = Request::read(&mut input)? {
        let answer = answers
            .entry(request)
            .or_insert_with_key(|new| sources.answer(new));
        output.write_all(answer)?;
    }
    Ok(())
}

fn own_path() -> PathBuf {
    std::env::args_os().next().unwrap_or_default().into()
}

/// Where answers come from, in the order in which they are tried. A source that fails is dropped.
#[derive(Default)]
struct Sources {
    service: Option<ServiceConnection>,
    own: Option<OwnSymbolizer>,
}

impl Sources {
    fn find() -> Self {
        let Some(program) = choice::of_parent(&own_path()) else {
            return Self::default();
        };
        let recipe = Recipe {
            program: program.into(),
            arguments: std::env::args_os().skip(1).collect(),
            variables: protocol::variables_that_shape_answers(),
        };
        Self {
            service: ServiceConnection::open(&recipe).ok(),
            own: Some(OwnSymbolizer {
                recipe,
                conversation: None,
                failures: 0,
            }),
        }
    }

    fn answer(&mut self, request: &Request) -> Vec<u8> {
        if let Some(service) = &mut self.service {
            match service.ask(request) {
                Ok(Some(answer)) => return answer,
                Ok(None) => {}
                Err(_) => self.service = None,
            }
        }
        if let Some(own) = &mut self.own {
            match own.ask(request) {
                Ok(answer) => return answer,
                Err(error) => {
                    let program = own.recipe.program.display();
                    print_error(&format!("warning: {program} failed: {error}"));
                    self.own = None;
                }
            }
        }
        request.subject.unknown().into()
    }
}

struct ServiceConnection(BufReader<UnixStream>);

impl ServiceConnection {
    fn open(recipe: &Recipe) -> io::Result<Self> {
        let mut socket = UnixStream::connect(socket_path(&own_path()))?;
        socket.set_read_timeout(Some(PATIENCE))?;
        protocol::send(&mut socket, recipe)?;
        Ok(Self(BufReader::new(socket)))
    }

    /// Returns `None` if the service cannot answer this request, though it may answer others.
    fn ask(&mut self, request: &Request) -> io::Result<Option<Vec<u8>>> {
        let Some(question) = question_for(request) else {
            return Ok(None);
        };
        protocol::send(self.0.get_mut(), &question)?;
        let answer = protocol::read_answer(&mut self.0)?;
        if answer == DECLINED {
            return Ok(None);
        }
        Ok(Some(answer))
    }
}

/// Returns `None` if the request's module is not a file.
fn question_for(request: &Request) -> Option<Question> {
    let path = Path::new(&request.module);
    Some(Question {
        file: FileIdentity::of(path)?,
        request: Request {
            module: std::path::absolute(path).ok()?.into(),
            ..*request
        },
    })
}

/// A real symbolizer for this one process, which is started only if it is needed.
struct OwnSymbolizer {
    recipe: Recipe,
    conversation: Option<Conversation>,
    failures: usize,
}

impl OwnSymbolizer {
    /// Restarts the symbolizer as needed, and fails only once that has been tried too often.
    fn ask(&mut self, request: &Request) -> io::Result<Vec<u8>> {
        loop {
            let error = match self.ask_once(request) {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            self.failures += 1;
            if self.failures >= MAX_FAILURES {
                return Err(error);
            }
        }
    }

    fn ask_once(&mut self, request: &Request) -> io::Result<Vec<u8>> {
        let mut conversation = match self.conversation.take() {
            Some(running) => running,
            None => Conversation::with(&mut real::command(&self.recipe).spawn()?)?,
        };
        let answer = conversation.ask(request)?;
        self.conversation = Some(conversation);
        Ok(answer)
    }
}
