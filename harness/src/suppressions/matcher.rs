//! Which rule a runtime would apply to a report. A test holds this against the real runtimes.

use std::borrow::Cow;

use super::{Rule, RuleId, RuleSet};
use crate::finding::{Block, Frame, Owner, Reporter};
use crate::parse::ubsan;

type Found<'a> = Option<(RuleId, &'a Rule)>;

impl RuleSet {
    /// The rule that the runtime would credit.
    pub fn covering(&self, block: &Block) -> Found<'_> {
        match block.reporter {
            Reporter::Lsan if block.is_leak() => {
                self.first("leak", block.frames().iter().flat_map(Frame::names))
            }
            Reporter::Ubsan => self.covering_undefined_behavior(block),
            Reporter::Tsan => self.covering_thread_error(block),
            Reporter::Asan => self.covering_memory_error(block),
            _ => None,
        }
    }

    /// Earlier names win over earlier rules.
    fn first<S: AsRef<str>>(
        &self,
        rule_type: &str,
        names: impl IntoIterator<Item = S>,
    ) -> Found<'_> {
        let rules = self
            .iter()
            .filter(|(_, rule)| rule.rule_type.name() == rule_type);
        rules.clone().next()?;
        names.into_iter().find_map(|name| {
            rules
                .clone()
                .find(|(_, rule)| rule.pattern.matches(name.as_ref()))
        })
    }

    /// UBSan looks at the innermost frame only.
    fn covering_undefined_behavior(&self, block: &Block) -> Found<'_> {
        let file = Cow::from(&block.position.as_ref()?.file);
        let names =
            std::iter::once(file).chain(block.frames().first().into_iter().flat_map(Frame::names));
        let dynamic_type = block
            .details
            .iter()
            .find_map(|note| quoted_after(note, "object is of type "))
            .and_then(mangled);
        self.first("vptr_check", dynamic_type)
            .or_else(|| self.first(ubsan::rule_type_of_kind(&block.kind)?, names))
    }

    /// TSan looks at the accesses and the threads' creation, but not at where the memory or a mutex came from.
    fn covering_thread_error(&self, block: &Block) -> Found<'_> {
        let rule_type = thread_rule_type(&block.kind)?;
        let is_aside = |title: &str| {
            title.starts_with("Location is")
                || title.starts_with("As if")
                || (title.starts_with("Mutex") && title.contains("created at"))
        };
        let stacks = block.stacks.iter().filter(|stack| !is_aside(&stack.title));
        let global = block
            .details
            .iter()
            .find_map(|line| quoted_after(line, "Location is global "))
            .map(Cow::from);
        let tops = stacks
            .clone()
            .filter_map(|stack| stack.frames.first())
            .flat_map(Frame::names)
            .filter(|_| rule_type == "race");
        self.first(
            rule_type,
            stacks
                .flat_map(|stack| &stack.frames)
                .flat_map(Frame::names)
                .chain(global),
        )
        .or_else(|| self.first("race_top", tops))
    }

    /// ASan's rules reach only the range checks of its libc interceptors, and two checks of their own.
    fn covering_memory_error(&self, block: &Block) -> Found<'_> {
        let frames = block.frames();
        let functions = || frames.iter().map(|frame| &frame.function);
        match block.kind.as_str() {
            "odr-violation" => {
                return self.first(
                    "odr_violation",
                    block
                        .details
                        .iter()
                        .filter_map(|line| quoted_after(line, " ")),
                );
            }
            "alloc-dealloc-mismatch" => return self.first("alloc_dealloc_mismatch", functions()),
            _ => {}
        }
        let is_range_check = [
            "overflow",
            "underflow",
            "use-after-",
            "unknown-crash",
            "param-overlap",
        ]
        .iter()
        .any(|word| block.kind.contains(word));
        let top = frames.first().filter(|top| {
            is_range_check && block.kind != "stack-overflow" && top.owner() == Owner::Runtime
        })?;
        let name = top
            .function
            .trim_start_matches('_')
            .trim_start_matches("interceptor_");
        if name.starts_with("asan_") {
            return None;
        }
        (self.first("interceptor_name", [name]))
            .or_else(|| {
                self.first(
                    "interceptor_via_lib",
                    frames.iter().map(|frame| &frame.module),
                )
            })
            .or_else(|| self.first("interceptor_via_fun", functions()))
    }
}

pub fn thread_rule_type(kind: &str) -> Option<&'static str> {
    let types = [
        ("data-race", "race"),
        ("heap-use-after-free", "race"),
        ("race-on", "race"),
        ("thread-leak", "thread"),
        ("lock-order", "deadlock"),
        ("mutex", "mutex"),
        ("signal-unsafe", "signal"),
    ];
    types
        .into_iter()
        .find(|(word, _)| kind.contains(word))
        .map(|(_, rule_type)| rule_type)
}

pub fn quoted_after<'a>(line: &'a str, lead: &str) -> Option<&'a str> {
    Some(line.split_once(&format!("{lead}'"))?.1.split_once('\'')?.0)
}

/// `vptr_check` sees a type's mangled name. This covers plain classes, in namespaces or not.
fn mangled(name: &str) -> Option<String> {
    let parts: Vec<&str> = name.split("::").collect();
    let joined: String = parts
        .iter()
        .map(|part| format!("{}{part}", part.len()))
        .collect();
    joined
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || c == '_')
        .then(|| {
            if parts.len() > 1 {
                format!("N{joined}E")
            } else {
                joined
            }
        })
}
