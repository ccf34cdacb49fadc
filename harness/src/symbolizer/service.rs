//! harness's end: it installs the stand-in, and answers it from the cache or the pool.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use super::cache::{Cache, Key, Known};
use super::pool::Pool;
use super::protocol::{self, DECLINED, Question, Recipe, Request};
use super::{NAME, PRIVATE_FOLDER, SOCKET};

pub struct Service {
    stand_in: PathBuf,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    cache: Cache,
    pool: Pool,
}

impl Service {
    pub fn start(folder: &Path) -> io::Result<Self> {
        let stand_in = folder.join(NAME);
        install(&stand_in)?;
        DirBuilder::new()
            .mode(0o700)
            .create(folder.join(PRIVATE_FOLDER))?;
        let listener = UnixListener::bind(folder.join(PRIVATE_FOLDER).join(SOCKET))?;

        let service = Self {
            stand_in,
            shared: Arc::default(),
        };
        let shared = Arc::clone(&service.shared);
        thread::Builder::new().spawn(move || {
            // A stand-in that is dropped or refused goes on by itself.
            for stream in listener.incoming().map_while(Result::ok) {
                let shared = Arc::clone(&shared);
                let _ = thread::Builder::new().spawn(move || shared.converse(stream));
            }
        })?;
        Ok(service)
    }

    pub fn stand_in(&self) -> &Path {
        &self.stand_in
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.shared.pool.close();
    }
}

impl Shared {
    /// Ends in an error when the stand-in hangs up.
    fn converse(&self, stream: UnixStream) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        let recipe: Arc<Recipe> = Arc::new(protocol::receive(&mut stream)?);
        loop {
            let answer = self.answer(&recipe, &protocol::receive(&mut stream)?);
            stream
                .get_mut()
                .write_all(answer.as_deref().unwrap_or(DECLINED))?;
        }
    }

    fn answer(&self, recipe: &Arc<Recipe>, question: &Question) -> Option<Arc<[u8]>> {
        let request @ Request {
            subject, offset, ..
        } = &question.request;
        let Known { module, original } =
            self.cache.module(request.module.as_ref(), question.file)?;
        let key = Key {
            recipe: Arc::clone(recipe),
            original,
            subject: *subject,
            offset: *offset,
        };
        self.cache.get(&key).or_else(|| {
            let answer: Arc<[u8]> = self.pool.ask(recipe, &module, request).ok()?.into();
            module
                .is_unchanged()
                .then(|| self.cache.insert(key, Arc::clone(&answer)))?;
            Some(answer)
        })
    }
}

/// Each way outlasts a rebuild of harness.
fn install(stand_in: &Path) -> io::Result<()> {
    let own = format!("/proc/{}/exe", std::process::id());
    let is_public = fs::metadata(&own)?.mode() & 0o001 != 0;
    if is_public
        && std::env::current_exe()
            .and_then(|path| fs::hard_link(path, stand_in))
            .is_ok()
    {
        return Ok(());
    }
    if !nix::unistd::geteuid().is_root() {
        return symlink(own, stand_in);
    }
    // A test that gives up root can no longer follow that link.
    fs::copy(own, stand_in)
        .and_then(|_| fs::set_permissions(stand_in, Permissions::from_mode(0o755)))
        .inspect_err(|_| _ = fs::remove_file(stand_in))
}
