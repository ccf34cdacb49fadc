//! A finding's name across runs, builds and machines.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::block::is_race;
use super::frame::{above_host, unversioned_name};
use super::{Block, Finding, Frame, Owner, Reporter, error_kind, is_stray_word, qualified_name};
use crate::text;

/// Users store fingerprints in baselines, so a change to what is hashed needs a new version and a
/// migration.
pub const FINGERPRINT_VERSION: u32 = 1;
/// How many of the program's frames tell a finding from others.
pub(super) const TELLING_FRAMES: usize = 3;
const HEX_DIGITS: usize = 16;

#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema,
)]
pub struct Fingerprint(String);

impl Fingerprint {
    pub fn of(block: &Block) -> Self {
        let mut signatures = vec![signature(block.frames())];
        if is_race(block.reporter, &block.kind)
            && let Some(other_access) = block.stacks.get(1)
        {
            signatures.push(signature(&other_access.frames));
            signatures.sort();
        }
        Self::of_text(&hashed_kind(block), &signatures.join("\n\n"))
    }

    /// The fingerprint that a stored finding has today. It is the stored one, unless an earlier
    /// harness hashed the frames of its own tool host, which no other build of it would repeat.
    pub fn of_stored(finding: &Finding) -> Self {
        let mut stacks = finding.stacks.iter();
        if stacks.any(|stack| above_host(&stack.frames).len() < stack.frames.len()) {
            Self::of(&finding.as_block())
        } else {
            finding.fingerprint.clone()
        }
    }

    /// The fingerprint of a finding that has no stack.
    pub fn of_text(kind: &str, text: &str) -> Self {
        let hash = text::sha256(format!("{kind}\n{text}").as_bytes());
        Self(hash[..HEX_DIGITS].to_owned())
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The kind as the report's first line gives it. ASan's SUMMARY line may have named it better
/// since, but a log that is cut before that line must give the same fingerprint.
fn hashed_kind(block: &Block) -> String {
    if block.reporter == Reporter::Asan {
        let in_first_line = error_kind(&block.message);
        if is_stray_word(&in_first_line) {
            return in_first_line;
        }
    }
    if block.reporter == Reporter::Handles {
        // One function may forget both a stream and memory. The last word is what acquired it.
        let function = block.message.rsplit(' ').next().unwrap_or_default();
        return format!("{} {function}", block.kind);
    }
    block.kind.clone()
}

fn signature(stack: &[Frame]) -> String {
    let frames = above_host(stack);
    let mut names = first_names(frames, Owner::Program, TELLING_FRAMES);
    if names.is_empty() {
        // A stack that ends inside libc still tells `strdup` from `fopen`.
        names = first_names(frames, Owner::System, 1);
    }
    names.join("\n")
}

fn first_names(frames: &[Frame], owner: Owner, count: usize) -> Vec<String> {
    let owned = frames.iter().filter(|frame| frame.guessed_owner() == owner);
    owned.take(count).map(name).collect()
}

fn name(frame: &Frame) -> String {
    if !frame.function.is_empty() {
        qualified_name(&frame.function).into_owned()
    } else if !frame.module.is_empty() {
        unversioned_name(&frame.module).to_owned()
    } else {
        unversioned_name(&frame.file).to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::{Reporter, Stack};

    fn fingerprint(reporter: Reporter, kind: &str, stacks: &[&[&str]], line: u32) -> String {
        let mut block = Block::new(reporter, kind, "");
        for functions in stacks {
            let mut stack = Stack::default();
            for &function in *functions {
                stack.frames.push(Frame {
                    function: function.into(),
                    file: format!("/{line}/a.c"),
                    line,
                    ..Frame::default()
                });
            }
            block.stacks.push(stack);
        }
        Fingerprint::of(&block).to_string()
    }

    #[test]
    fn only_the_kind_and_the_programs_function_names_count() {
        let leak =
            |names: &[&str], line| fingerprint(Reporter::Lsan, "direct-leak", &[names], line);
        let known = leak(&["__interceptor_malloc", "grow(int)", "main"], 1);
        assert_eq!(known, text::sha256(b"direct-leak\ngrow\nmain")[..16]);
        assert_eq!(
            known,
            leak(
                &[
                    "operator new(unsigned long)",
                    "std::f<int>()",
                    "grow",
                    "main",
                    "_start"
                ],
                9
            )
        );
        assert_ne!(
            known,
            leak(&["__interceptor_malloc", "shrink(int)", "main"], 1)
        );
    }

    #[test]
    fn the_tool_hosts_frames_do_not_count() {
        let leak = |names: &[&str]| fingerprint(Reporter::Lsan, "direct-leak", &[names], 1);
        let hosted = leak(&[
            "tool_init",
            "harness::tool::host::drive::h66987f2a11aa22bb",
            "main",
        ]);
        assert_eq!(hosted, leak(&["tool_init"]));
    }

    #[test]
    fn a_race_is_the_same_from_either_side() {
        let race = |stacks: &[&[&str]]| fingerprint(Reporter::Tsan, "data-race", stacks, 1);
        assert_eq!(race(&[&["a"], &["b"]]), race(&[&["b"], &["a"]]));
        assert_ne!(race(&[&["a"], &["b"]]), race(&[&["a"], &["c"]]));
    }
}
