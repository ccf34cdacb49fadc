//! The answers so far, which all copies of a module share.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::module::Module;
use super::protocol::{Recipe, Subject};
use crate::binary::FileIdentity;
use crate::sys::sync::lock;

/// When the answers take more memory than this, the cache starts afresh.
const MAX_ANSWER_BYTES: usize = 32 << 20;

/// A module whose answers can be kept.
#[derive(Clone)]
pub struct KnownModule {
    pub module: Arc<Module>,
    /// The first of its copies that was asked about, under which the answers are kept.
    pub original: Arc<Module>,
}

/// All that an answer depends on.
#[derive(PartialEq, Eq, Hash)]
pub struct Key {
    pub recipe: Arc<Recipe>,
    pub original: Arc<Module>,
    pub subject: Subject,
    pub offset: u64,
}

/// What the service remembers about modules and their addresses.
#[derive(Default)]
pub struct Cache {
    /// `None` stands for a file whose answers cannot be kept.
    modules: Mutex<HashMap<(PathBuf, FileIdentity), Option<KnownModule>>>,
    /// The first module that was met with each build id.
    first_by_build_id: Mutex<HashMap<Vec<u8>, Arc<Module>>>,
    answers: Mutex<Answers>,
}

#[derive(Default)]
struct Answers {
    by_key: HashMap<Key, Arc<[u8]>>,
    bytes: usize,
}

impl Cache {
    /// Looks up the module that a stand-in sees at `path`.
    ///
    /// Returns `None` if that path leads to another file here, or if its answers cannot be kept.
    pub fn module(&self, path: &Path, identity: FileIdentity) -> Option<KnownModule> {
        if FileIdentity::of(path) != Some(identity) {
            return None;
        }
        let key = (path.to_owned(), identity);
        let earlier = lock(&self.modules).get(&key).cloned();
        match earlier {
            Some(None) => None,
            Some(Some(known)) if known.module.is_unchanged() => Some(known),
            // The module is new, or one of its debug files has changed.
            _ => {
                let known = self.read_module(path);
                lock(&self.modules).insert(key, known.clone());
                known
            }
        }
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

    fn read_module(&self, path: &Path) -> Option<KnownModule> {
        let module = Arc::new(Module::read(path)?);
        let original = self.original_of(&module);
        Some(KnownModule { module, original })
    }

    /// Returns the earlier module of which this is a copy, or else the module itself.
    fn original_of(&self, module: &Arc<Module>) -> Arc<Module> {
        let Some(build_id) = &module.build_id else {
            return Arc::clone(module);
        };
        let first = lock(&self.first_by_build_id)
            .entry(build_id.clone())
            .or_insert_with(|| Arc::clone(module))
            .clone();
        if first == *module || module.is_copy_of(&first) {
            first
        } else {
            Arc::clone(module)
        }
    }
}
