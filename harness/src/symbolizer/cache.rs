//! The answers so far, by build id and offset.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::module::Module;
use super::protocol::{Recipe, Subject};
use crate::binary::FileIdentity;
use crate::sys::sync::lock;

/// Past this, the cache starts afresh.
const MAX_ANSWER_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub struct Known {
    pub module: Arc<Module>,
    /// The first of its copies that was asked about.
    pub original: Arc<Module>,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Key {
    pub recipe: Arc<Recipe>,
    pub original: Arc<Module>,
    pub subject: Subject,
    pub offset: u64,
}

#[derive(Default)]
struct Answers {
    by_key: HashMap<Key, Arc<[u8]>>,
    bytes: usize,
}

#[derive(Default)]
pub struct Cache {
    by_file: Mutex<HashMap<(PathBuf, FileIdentity), Option<Known>>>,
    by_build_id: Mutex<HashMap<Vec<u8>, Arc<Module>>>,
    answers: Mutex<Answers>,
}

impl Cache {
    /// `None` if `path` is not that `file` here, or if its answers cannot be kept.
    pub fn module(&self, path: &Path, file: FileIdentity) -> Option<Known> {
        let key = (FileIdentity::of(path) == Some(file)).then(|| (path.to_owned(), file))?;
        let earlier = lock(&self.by_file).get(&key).cloned();
        earlier
            .filter(|known| {
                known
                    .as_ref()
                    .is_none_or(|known| known.module.is_unchanged())
            })
            .unwrap_or_else(|| {
                let known = Module::at(path).map(Arc::new).map(|module| Known {
                    original: self.original_of(&module),
                    module,
                });
                lock(&self.by_file).insert(key, known.clone());
                known
            })
    }

    fn original_of(&self, module: &Arc<Module>) -> Arc<Module> {
        let first = module
            .build_id
            .clone()
            .map(|id| Arc::clone(lock(&self.by_build_id).entry(id).or_insert(module.clone())));
        first
            .filter(|first| first == module || module.is_copy_of(first))
            .unwrap_or_else(|| Arc::clone(module))
    }

    pub fn get(&self, key: &Key) -> Option<Arc<[u8]>> {
        lock(&self.answers).by_key.get(key).cloned()
    }

    pub fn insert(&self, key: Key, answer: Arc<[u8]>) {
        let mut answers = lock(&self.answers);
        if answers.bytes > MAX_ANSWER_BYTES {
            *answers = Answers::default();
        }
        answers.bytes += answer.len() + size_of::<Key>();
        answers.by_key.insert(key, answer);
    }
}
