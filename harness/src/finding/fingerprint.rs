//! A finding's identity across runs, builds and machines.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Block, Frame, Owner, Reporter, qualified_name};
use crate::text;

/// Users store fingerprints in baselines: a change to what is hashed needs a new version and a migration.
pub const FINGERPRINT_VERSION: u32 = 1;
const FRAMES: usize = 3;

#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema,
)]
pub struct Fingerprint(String);

impl Fingerprint {
    pub fn of(block: &Block) -> Self {
        let mut stacks = vec![signature(block.frames())];
        // Which of two racing accesses comes first is chance.
        if block.reporter == Reporter::Tsan && block.kind.starts_with("data-race") {
            stacks.extend(block.stacks.get(1).map(|stack| signature(&stack.frames)));
            stacks.sort();
        }
        Self::of_text(&block.kind, &stacks.join("\n\n"))
    }

    /// For a finding that has no stack.
    pub fn of_text(kind: &str, text: &str) -> Self {
        Self(text::sha256(format!("{kind}\n{text}").as_bytes())[..16].to_owned())
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// "a.c:3 < b.c:9". A call from `main` is left out: calling a faulty function twice makes no second bug.
/// Only a leak has one: for any other finding, the faulty line is the leading frame's.
pub fn call_path(block: &Block) -> Option<String> {
    let frames = block
        .frames()
        .iter()
        .filter(|frame| block.is_leak() && frame.owner() == Owner::Program)
        .take(FRAMES)
        .enumerate();
    let lines =
        frames.filter(|(at, frame)| frame.line > 0 && (*at == 0 || frame.function != "main"));
    let lines: Vec<String> = lines
        .map(|(_, frame)| format!("{}:{}", text::base_name(&frame.file), frame.line))
        .collect();
    (!lines.is_empty()).then(|| lines.join(" < "))
}

fn signature(frames: &[Frame]) -> String {
    let names_of = |owner| {
        frames
            .iter()
            .filter(move |frame| frame.owner() == owner)
            .take(FRAMES)
            .map(name)
    };
    let mut names: Vec<String> = names_of(Owner::Program).collect();
    if names.is_empty() {
        // A stack that ends inside libc still tells `strdup` from `fopen`.
        names.extend(names_of(Owner::System).take(1));
    }
    names.join("\n")
}

fn name(frame: &Frame) -> String {
    if !frame.function.is_empty() {
        return qualified_name(&frame.function).into_owned();
    }
    let file = text::base_name(if frame.module.is_empty() {
        &frame.file
    } else {
        &frame.module
    });
    file.find(".so.")
        .map_or(file, |version| &file[..version + ".so".len()])
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::Stack;

    fn fingerprint(reporter: Reporter, kind: &str, stacks: &[&[&str]], line: u32) -> String {
        let frame = |function: &&str| Frame {
            function: (*function).into(),
            file: format!("/{line}/a.c"),
            line,
            ..Frame::default()
        };
        let stacks = stacks.iter().map(|names| Stack {
            title: String::new(),
            frames: names.iter().map(frame).collect(),
        });
        Fingerprint::of(&Block {
            stacks: stacks.collect(),
            ..Block::new(reporter, kind, "")
        })
        .to_string()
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
    fn a_race_is_the_same_from_either_side() {
        let race = |stacks: &[&[&str]]| fingerprint(Reporter::Tsan, "data-race", stacks, 1);
        assert_eq!(race(&[&["a"], &["b"]]), race(&[&["b"], &["a"]]));
        assert_ne!(race(&[&["a"], &["b"]]), race(&[&["a"], &["c"]]));
    }
}
