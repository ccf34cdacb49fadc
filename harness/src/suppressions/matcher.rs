//! Works out which rule a runtime would apply to a report.
//!
//! An end-to-end test holds these answers against the real runtimes.

use std::borrow::Cow;
use std::iter;

use super::rule_type::RuleType;
use super::{Rule, RuleId, RuleSet};
use crate::finding::{Block, DEVICE_LEAK, Frame, Owner, Reporter, Stack, UNKNOWN_MODULE};
use crate::parse::ubsan;

/// The words in the kinds of finding that ASan's libc interceptors report.
const RANGE_CHECK_KINDS: &[&str] = &[
    "overflow",
    "underflow",
    "use-after-",
    "unknown-crash",
    "param-overlap",
];

/// A word in the kind of a TSan finding, and the type of the rules for it. The first match holds.
const THREAD_RULE_TYPES: &[(&str, &str)] = &[
    ("data-race", "race"),
    ("heap-use-after-free", "race"),
    ("race-on", "race"),
    ("thread-leak", "thread"),
    ("lock-order", "deadlock"),
    ("mutex", "mutex"),
    ("signal", "signal"),
];

type Covering<'a> = Option<(RuleId, &'a Rule)>;

impl RuleSet {
    /// The rule that the runtime would credit with suppressing `block`.
    pub fn covering(&self, block: &Block) -> Covering<'_> {
        match block.reporter {
            Reporter::Lsan if block.is_leak() => self.covering_leak(block.frames()),
            Reporter::Handles => self.covering_leak(block.frames()),
            Reporter::Ubsan => self.covering_undefined_behavior(block),
            Reporter::Tsan => self.covering_thread_error(block),
            // The runtime consults no rule about a leak on a GPU.
            Reporter::Asan if block.kind == DEVICE_LEAK => None,
            Reporter::Asan => self.covering_memory_error(block),
            _ => None,
        }
    }

    /// Here any frame outside the toolchain counts as code under test, so a `match=owner` rule
    /// sees only the first. `leaks` decides for a verdict, and knows what is installed.
    fn covering_leak(&self, frames: &[Frame]) -> Covering<'_> {
        let owner = frames
            .iter()
            .position(|frame| frame.owner() == Owner::Program);
        for (index, frame) in frames.iter().enumerate() {
            let sees_it = |rule: &Rule| !rule.annotations.match_owner || owner == Some(index);
            if let Some(found) = self.leak_rule_for(frame, sees_it) {
                return Some(found);
            }
        }
        None
    }

    /// The leak rule that a runtime would credit for `frame`, among those that are `eligible`.
    pub fn leak_rule_for(&self, frame: &Frame, eligible: impl Fn(&Rule) -> bool) -> Covering<'_> {
        let mut names = frame.names();
        if frame.module.is_empty() && frame.is_nameless() {
            names[0] = UNKNOWN_MODULE.into();
        }
        for name in names {
            for (id, rule) in self.candidates(&name) {
                if eligible(rule) && rule.rule_type == RuleType::LEAK && rule.pattern.matches(&name)
                {
                    return Some((id, rule));
                }
            }
        }
        None
    }

    /// The first rule of this type for the first name that any of them matches.
    fn first_match<S: AsRef<str>>(
        &self,
        rule_type: &str,
        names: impl IntoIterator<Item = S>,
    ) -> Covering<'_> {
        for name in names {
            let name = name.as_ref();
            for (id, rule) in self.candidates(name) {
                if rule.rule_type.name() == rule_type && rule.pattern.matches(name) {
                    return Some((id, rule));
                }
            }
        }
        None
    }

    /// UBSan looks at the source file and the innermost frame only.
    fn covering_undefined_behavior(&self, block: &Block) -> Covering<'_> {
        let file = Cow::from(&block.position.as_ref()?.file);
        let dynamic_type = quoted_detail(block, "object is of type ").and_then(mangled);
        if let Some(found) = self.first_match("vptr_check", dynamic_type) {
            return Some(found);
        }
        let innermost = block.frames().iter().take(1).flat_map(Frame::names);
        let rule_type = ubsan::rule_type_of_kind(&block.kind)?;
        self.first_match(rule_type, iter::once(file).chain(innermost))
    }

    /// TSan looks at the stacks at which the error happened, and then at a global that it is about.
    fn covering_thread_error(&self, block: &Block) -> Covering<'_> {
        let rule_type = thread_rule_type(&block.kind)?;
        for stack in stacks_that_tsan_matches(block) {
            let names = stack.frames.iter().flat_map(names_for_tsan);
            if let Some(found) = self.first_match(rule_type, names) {
                return Some(found);
            }
            let top_names = stack.frames.iter().take(1).flat_map(names_for_tsan);
            if rule_type == "race"
                && let Some(found) = self.first_match("race_top", top_names)
            {
                return Some(found);
            }
        }
        self.first_match(rule_type, names_of_global(block)?)
    }

    /// ASan's rules reach only the range checks of its libc interceptors, and two other checks.
    fn covering_memory_error(&self, block: &Block) -> Covering<'_> {
        let functions = block.frames().iter().map(|frame| &frame.function);
        let modules = block.frames().iter().map(|frame| &frame.module);
        match block.kind.as_str() {
            "odr-violation" => self.first_match("odr_violation", odr_globals(block)),
            "alloc-dealloc-mismatch" => self.first_match("alloc_dealloc_mismatch", functions),
            _ => self
                .first_match("interceptor_name", [intercepted_function(block)?])
                .or_else(|| self.first_match("interceptor_via_lib", modules))
                .or_else(|| self.first_match("interceptor_via_fun", functions)),
        }
    }
}

/// The type of the rules for a kind of TSan finding.
pub fn thread_rule_type(kind: &str) -> Option<&'static str> {
    let (_, rule_type) = THREAD_RULE_TYPES
        .iter()
        .find(|(word, _)| kind.contains(word))?;
    Some(rule_type)
}

/// The names of the globals that an ODR violation is about.
pub fn odr_globals(block: &Block) -> impl Iterator<Item = &str> {
    let details = block.details.iter();
    details.filter_map(|line| quoted_after(line, " "))
}

/// The other stacks only give background, such as where a thread or the memory came from.
fn stacks_that_tsan_matches(block: &Block) -> impl Iterator<Item = &Stack> {
    let is_part_of_error = |stack: &&Stack| {
        let title = &stack.title;
        title.contains("Previous ") || title.contains(" acquired ") || title.ends_with("and:")
    };
    let later = block.stacks.iter().skip(1).filter(is_part_of_error);
    block.stacks.first().into_iter().chain(later)
}

/// The texts that TSan compares a rule with, in its order. It prints less than it compares.
fn names_for_tsan(frame: &Frame) -> [Cow<'_, str>; 3] {
    let is_shortened = frame.owner() == Owner::Runtime
        && !frame.function.is_empty()
        && !frame.function.starts_with('_')
        && !frame.function.contains([' ', '(']);
    let function = if is_shortened {
        Cow::from(format!("__interceptor_{}", frame.function))
    } else {
        Cow::from(&frame.function)
    };
    [function, Cow::from(&frame.file), as_path(&frame.module)]
}

/// Reads `Location is global 'NAME' of size N at ADDRESS (MODULE+0xOFFSET)`.
fn names_of_global(block: &Block) -> Option<[Cow<'_, str>; 2]> {
    const LEAD: &str = "Location is global ";
    let line = block.details.iter().find(|line| line.contains(LEAD))?;
    let place = line
        .rsplit_once(" (")
        .and_then(|(_, rest)| rest.rsplit_once("+0x"));
    let module = place.map_or("", |(module, _)| module);
    Some([quoted_after(line, LEAD)?.into(), as_path(module)])
}

/// Puts a module that was printed without its folder into one that no rule can spell.
fn as_path(module: &str) -> Cow<'_, str> {
    if module.is_empty() || module.contains('/') {
        module.into()
    } else {
        format!("/\u{1}/{module}").into()
    }
}

/// The libc function whose range check made this report of ASan's, if it was one.
fn intercepted_function(block: &Block) -> Option<&str> {
    let kind = block.kind.as_str();
    if kind == "stack-overflow" || !RANGE_CHECK_KINDS.iter().any(|word| kind.contains(word)) {
        return None;
    }
    let top = block.frames().first()?;
    let name = top
        .function
        .trim_start_matches('_')
        .trim_start_matches("interceptor_");
    if top.owner() != Owner::Runtime || name.starts_with("asan_") {
        return None;
    }
    Some(name)
}

/// The first name that the block's details quote right after `lead`.
fn quoted_detail<'a>(block: &'a Block, lead: &str) -> Option<&'a str> {
    let mut details = block.details.iter();
    details.find_map(|line| quoted_after(line, lead))
}

fn quoted_after<'a>(line: &'a str, lead: &str) -> Option<&'a str> {
    let (_, after_quote) = line.split_once(&format!("{lead}'"))?;
    let (quoted, _) = after_quote.split_once('\'')?;
    Some(quoted)
}

/// `vptr_check` sees a type's mangled name. This covers plain classes, in namespaces or not.
fn mangled(name: &str) -> Option<String> {
    let mut parts = String::new();
    for part in name.split("::") {
        if !part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return None;
        }
        parts += &format!("{}{part}", part.len());
    }
    if name.contains("::") {
        Some(format!("N{parts}E"))
    } else {
        Some(parts)
    }
}
