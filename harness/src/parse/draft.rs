//! A report whose frames are still text.
//!
//! Most reports in a long log repeat an earlier one, but for the pid and the addresses. Comparing
//! their text is much cheaper than parsing their frames.

use std::hash::{Hash, Hasher};

use super::frame;
use crate::finding::{Block, Identity};
use crate::text;

/// No line holds either of these two, so they can stand between the frames.
const STACK_START: char = '\r';
const FRAME_END: char = '\n';
/// Most stacks fit into this, so their text does not have to move as it grows.
const USUAL_BYTES: usize = 1000;

/// The descriptions of a report's frames, stack by stack, without their numbers and addresses.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct StackText(String);

impl StackText {
    pub fn begin_stack(&mut self) {
        self.0.reserve(USUAL_BYTES);
        self.0.push(STACK_START);
    }

    pub fn add_frame(&mut self, description: &str) {
        self.0.push_str(description);
        self.0.push(FRAME_END);
    }
}

/// Equal drafts become blocks of one [`Identity`].
#[derive(Clone)]
pub struct Draft {
    head: Box<Block>,
    stacks: StackText,
}

impl Draft {
    /// `head` has one stack without frames for each of `stacks`.
    pub(super) fn new(head: Box<Block>, stacks: StackText) -> Self {
        Self { head, stacks }
    }

    /// The block without its frames.
    pub fn head(&self) -> &Block {
        &self.head
    }

    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        let details: usize = self.head.details.iter().map(String::len).sum();
        size_of::<Block>() + self.head.message.len() + details + self.stacks.0.len()
    }

    /// Parses the frames.
    pub fn into_block(self) -> Box<Block> {
        let mut block = self.head;
        let texts = self.stacks.0.split(STACK_START).skip(1);
        for (stack, text) in block.stacks.iter_mut().zip(texts) {
            let descriptions = text.split_terminator(FRAME_END);
            stack.frames = descriptions.map(frame::parse_description).collect();
        }
        // The first line does not show where a path with blanks begins, but the first frame does.
        if let Some(position) = &mut block.position
            && !position.file.is_empty()
            && let Some(stack) = block.stacks.first()
            && let Some(frame) = stack.frames.first()
            && frame.file.ends_with(text::base_name(&position.file))
        {
            position.file.clone_from(&frame.file);
        }
        block
    }
}

impl PartialEq for Draft {
    fn eq(&self, other: &Self) -> bool {
        self.stacks == other.stacks && Identity(&self.head) == Identity(&other.head)
    }
}

impl Eq for Draft {}

impl Hash for Draft {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.stacks.hash(state);
        Identity(&self.head).hash(state);
    }
}
