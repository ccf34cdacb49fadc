//! harness's end of the sharing. It installs the stand-in, and answers it from the cache or the
//! pool.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use super::cache::{Cache, Key};
use super::pool::Pool;
use super::protocol::{self, DECLINED, Question, Recipe};
use super::{NAME, private_folder, socket_path};

/// The run's symbolizer service. Dropping it ends the symbolizers that it has started.
pub struct Service {
    stand_in: PathBuf,
    shared: Arc<Shared>,
}

impl Service {
    /// Puts the stand-in and the socket into `folder`, and begins to answer on threads of its own.
    pub fn start(folder: &Path) -> io::Result<Self> {
        let stand_in = folder.join(NAME);
        install(&stand_in)?;
        DirBuilder::new()
            .mode(0o700)
            .create(private_folder(&stand_in))?;
        let listener = UnixListener::bind(socket_path(&stand_in))?;

        let service = Self {
            stand_in,
            shared: Arc::default(),
        };
        let shared = Arc::clone(&service.shared);
        thread::Builder::new().spawn(move || accept_stand_ins(&listener, &shared))?;
        Ok(service)
    }

    /// Returns the path that a runtime should be given for its symbolizer.
    pub fn stand_in(&self) -> &Path {
        &self.stand_in
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.shared.pool.close();
    }
}

/// Gives each stand-in a thread. Errors need no handling, because a stand-in that is refused or
/// dropped goes on by itself.
fn accept_stand_ins(listener: &UnixListener, shared: &Arc<Shared>) {
    while let Ok((socket, _)) = listener.accept() {
        let shared = Arc::clone(shared);
        let _ = thread::Builder::new().spawn(move || shared.converse(socket));
    }
}

/// What the service's threads have in common.
#[derive(Default)]
struct Shared {
    cache: Cache,
    pool: Pool,
}

impl Shared {
    /// Answers one stand-in until it hangs up, which shows as an error.
    fn converse(&self, socket: UnixStream) -> io::Result<()> {
        let mut stream = BufReader::new(socket);
        let recipe: Arc<Recipe> = Arc::new(protocol::receive(&mut stream)?);
        loop {
            let question = protocol::receive(&mut stream)?;
            let answer = self.answer(&recipe, &question);
            stream
                .get_mut()
                .write_all(answer.as_deref().unwrap_or(DECLINED))?;
        }
    }

    /// Returns `None` if the stand-in must ask a symbolizer of its own.
    fn answer(&self, recipe: &Arc<Recipe>, question: &Question) -> Option<Arc<[u8]>> {
        let request = &question.request;
        let known = self.cache.module(request.module.as_ref(), question.file)?;
        let key = Key {
            recipe: Arc::clone(recipe),
            original: known.original,
            subject: request.subject,
            offset: request.offset,
        };
        if let Some(answer) = self.cache.get(&key) {
            return Some(answer);
        }

        let answer: Arc<[u8]> = self.pool.ask(recipe, &known.module, request).ok()?.into();
        // If the module changed meanwhile, the answer may be about either version.
        if !known.module.is_unchanged() {
            return None;
        }
        self.cache.insert(key, Arc::clone(&answer));
        Some(answer)
    }
}

/// Makes this program available under the stand-in's path, in a way that outlasts a rebuild of it.
fn install(stand_in: &Path) -> io::Result<()> {
    let own_program = PathBuf::from(format!("/proc/{}/exe", std::process::id()));
    let may_anyone_run_it = fs::metadata(&own_program)?.mode() & 0o001 != 0;
    if may_anyone_run_it
        && let Ok(path) = std::env::current_exe()
        && fs::hard_link(path, stand_in).is_ok()
    {
        return Ok(());
    }
    if !nix::unistd::geteuid().is_root() {
        return symlink(own_program, stand_in);
    }
    // A test that gives up root could not follow a link into /proc.
    let copied = copy_for_everyone(&own_program, stand_in);
    if copied.is_err() {
        let _ = fs::remove_file(stand_in);
    }
    copied
}

fn copy_for_everyone(program: &Path, copy: &Path) -> io::Result<()> {
    fs::copy(program, copy)?;
    fs::set_permissions(copy, Permissions::from_mode(0o755))
}
