//! What the files behind the stacks of one process say: names, frame pointers, and whose they are.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexSet;

use super::Launched;
use crate::binary;
use crate::finding::{Block, Frame};
use crate::leaks::Modules;
use crate::names::{CallSite, Spelling};
use crate::text::base_name;

/// The file behind a module's name.
struct ModuleFile {
    path: String,
    is_under_test: bool,
    has_static_runtime: bool,
    /// The answers so far, by offset. Asking `Names` again would look at the file each time.
    frame_pointers: RefCell<HashMap<u64, bool>>,
    interceptors: RefCell<HashMap<u64, bool>>,
}

/// The offsets in one module, as the runtime of one compiler would spell their names.
type Question = (String, Spelling);

/// The modules of one process. A relative name may mean another file in the next process.
pub struct ProcessModules<'a> {
    launched: &'a Launched<'a>,
    pid: Option<u32>,
    files: RefCell<HashMap<String, Rc<ModuleFile>>>,
}

impl<'a> ProcessModules<'a> {
    pub fn new(launched: &'a Launched<'a>, pid: Option<u32>) -> Self {
        Self {
            launched,
            pid,
            files: RefCell::default(),
        }
    }

    /// Gives names to the frames that have none, and adds those of inlined functions.
    pub fn fill_in_names(&self, blocks: &mut [&mut Block]) {
        let mut questions: HashMap<Question, IndexSet<u64>> = HashMap::new();
        let mut spellings = Vec::new();
        for block in blocks.iter() {
            let spelling = self.spelling_of(block);
            spellings.push(spelling);
            for frame in block.stacks.iter().flat_map(|stack| &stack.frames) {
                if lacks_name(frame) {
                    let question = (frame.module.clone(), spelling);
                    questions.entry(question).or_default().insert(frame.offset);
                }
            }
        }

        let mut answers: HashMap<Question, HashMap<u64, Arc<CallSite>>> = HashMap::new();
        for ((module, spelling), offsets) in questions {
            let offsets = Vec::from_iter(offsets);
            let sites = self
                .launched
                .names
                .look_up(&self.file(&module).path, &offsets, spelling);
            answers.insert((module, spelling), offsets.into_iter().zip(sites).collect());
        }
        for (block, spelling) in blocks.iter_mut().zip(spellings) {
            for stack in &mut block.stacks {
                stack.frames = with_names(std::mem::take(&mut stack.frames), spelling, &answers);
            }
        }
    }

    pub fn is_tool(&self, frame: &Frame) -> bool {
        let binary = self.launched.binaries.get(&self.file(&frame.module).path);
        binary.is_some_and(|binary| binary.is_tool && binary.is_library)
    }

    /// A shared runtime has its compiler in its name, and a static one lies in the first frame's file.
    fn spelling_of(&self, block: &Block) -> Spelling {
        let mut modules = block.frames().iter().map(|frame| frame.module.as_str());
        let is_clang = match modules.find(|module| binary::runtime_kind(module).is_some()) {
            Some(runtime) => base_name(runtime).starts_with("libclang_rt."),
            None => block.frames().first().is_some_and(|frame| {
                let binary = self.launched.binaries.get(&self.file(&frame.module).path);
                binary.is_some_and(|binary| binary.clang.is_some())
            }),
        };
        if is_clang {
            Spelling::Clang
        } else {
            Spelling::Gcc
        }
    }

    fn file(&self, module: &str) -> Rc<ModuleFile> {
        if let Some(known) = self.files.borrow().get(module) {
            return Rc::clone(known);
        }
        let path = self.locate(module);
        let binary = self.launched.binaries.get(&path);
        let file = Rc::new(ModuleFile {
            has_static_runtime: binary.is_some_and(|binary| binary.has_static_runtime),
            is_under_test: module.is_empty() || self.holds_code_under_test(&path),
            path: path.to_string_lossy().into_owned(),
            frame_pointers: RefCell::default(),
            interceptors: RefCell::default(),
        });
        self.files
            .borrow_mut()
            .insert(module.to_owned(), Rc::clone(&file));
        file
    }

    /// The runtime prints a relative name as the loader got it. The probe has recorded the working
    /// directory of that time.
    fn locate(&self, module: &str) -> PathBuf {
        if module.is_empty() || Path::new(module).is_absolute() {
            return module.into();
        }
        let Launched { loads, folder, .. } = self.launched;
        let found = loads.locate(folder, module, self.pid);
        found.unwrap_or_else(|| self.launched.cwd.join(module))
    }

    fn holds_code_under_test(&self, path: &Path) -> bool {
        let real_path = path.canonicalize().unwrap_or_else(|_| path.into());
        if !self.launched.installations.holds(&real_path) {
            return true;
        }
        self.launched.binaries.get(path).is_some_and(|binary| {
            !binary.is_library || binary.is_tool || !binary.compiled_for.is_empty()
        })
    }
}

impl Modules for ProcessModules<'_> {
    fn is_under_test(&self, module: &str) -> bool {
        self.file(module).is_under_test
    }

    fn is_interceptor(&self, frame: &Frame) -> bool {
        let file = self.file(&frame.module);
        if !file.has_static_runtime {
            return false;
        }
        let mut known = file.interceptors.borrow_mut();
        *known.entry(frame.offset).or_insert_with(|| {
            let sites = self
                .launched
                .names
                .look_up(&file.path, &[frame.offset], Spelling::Clang);
            sites.iter().any(|site| site.is_in_interceptor)
        })
    }

    fn shows_caller(&self, frame: &Frame) -> bool {
        if self.launched.has_slow_unwinder {
            return true;
        }
        let file = self.file(&frame.module);
        let mut known = file.frame_pointers.borrow_mut();
        *known.entry(frame.offset).or_insert_with(|| {
            self.launched
                .names
                .keeps_frame_pointer(&file.path, &[frame.offset])
                == [true]
        })
    }
}

pub fn lacks_name(frame: &Frame) -> bool {
    frame.is_nameless() && !frame.module.is_empty() && !frame.is_ours()
}

fn with_names(
    frames: Vec<Frame>,
    spelling: Spelling,
    answers: &HashMap<Question, HashMap<u64, Arc<CallSite>>>,
) -> Vec<Frame> {
    let mut named = Vec::new();
    for frame in frames {
        let sites = answers.get(&(frame.module.clone(), spelling));
        match sites.and_then(|sites| sites.get(&frame.offset)) {
            Some(site) if lacks_name(&frame) => {
                for found in &site.frames {
                    // Rules are matched with the module's name as the runtime has it.
                    named.push(Frame {
                        module: frame.module.clone(),
                        ..found.clone()
                    });
                }
            }
            _ => named.push(frame),
        }
    }
    named
}
