//! The answers so far, by build id and offset.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::protocol::{Question, Recipe, Subject};
use crate::binary::{self, FileIdentity};
use crate::sync::lock;

/// Past this, the cache starts afresh.
const MAX_ANSWER_BYTES: usize = 32 << 20;

/// One file as it was at one time. It also stands for its copies.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Module {
    pub path: PathBuf,
    pub file: FileIdentity,
}

impl Module {
    pub fn is_unchanged(&self) -> bool {
        FileIdentity::of(&self.path) == Some(self.file)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    recipe: Arc<Recipe>,
    original: Arc<Module>,
    subject: Subject,
    offset: u64,
}

#[derive(Default)]
struct Answers {
    by_key: HashMap<Key, Arc<[u8]>>,
    bytes: usize,
}

#[derive(Default)]
pub struct Cache {
    originals: Mutex<HashMap<Module, Arc<Module>>>,
    by_build_id: Mutex<HashMap<Vec<u8>, Arc<Module>>>,
    answers: Mutex<Answers>,
}

impl Cache {
    pub fn key(&self, recipe: &Arc<Recipe>, module: &Module, question: &Question) -> Key {
        let known = lock(&self.originals).get(module).cloned();
        let original = known.unwrap_or_else(|| {
            let original = self.original_of(module);
            Arc::clone(lock(&self.originals).entry(module.clone()).or_insert(original))
        });
        Key { recipe: Arc::clone(recipe), original, subject: question.request.subject, offset: question.request.offset }
    }

    /// A build id alone is not enough: `strip` keeps it, and a linker can be told which to write.
    fn original_of(&self, module: &Module) -> Arc<Module> {
        let own = Arc::new(module.clone());
        let Some(build_id) = binary::build_id_if_self_contained(&module.path) else { return own };
        let first = Arc::clone(lock(&self.by_build_id).entry(build_id).or_insert_with(|| Arc::clone(&own)));
        let is_copy = first != own && have_same_bytes(&first.path, &own.path).unwrap_or(false);
        if is_copy && first.is_unchanged() && own.is_unchanged() { first } else { own }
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

fn have_same_bytes(left: &Path, right: &Path) -> io::Result<bool> {
    let open = |path| File::open(path).map(|file| BufReader::with_capacity(128 << 10, file));
    let (mut left, mut right) = (open(left)?, open(right)?);
    loop {
        let (ours, theirs) = (left.fill_buf()?, right.fill_buf()?);
        let length = ours.len().min(theirs.len());
        if length == 0 || ours[..length] != theirs[..length] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        left.consume(length);
        right.consume(length);
    }
}
