//! Generates the four `*SAN_OPTIONS`: our defaults, then the user's options, then what we insist on.
//!
//! Under clang, each variable can override the shared options of the others, so all four carry them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::parse::STACK_TRACE_FORMAT;
use crate::sanitizer::option_list::{self, UserOption, UserOptions, truth};
use crate::sanitizer::{LeakCheck, Options, SANITIZER_EXIT_CODE, SYMBOLIZER_OPTION, Sanitizer};

const STACK_DEPTH: u32 = 128;
/// clang's ASan dies of 256.
const MAX_STACK_DEPTH: u32 = 255;

/// 2 keeps the runtime's handler in place when a library such as glog installs its own.
const DEFAULTS: &[(&str, &str)] = &[
    ("handle_segv", "2"),
    ("handle_sigbus", "2"),
    ("handle_sigfpe", "2"),
    ("handle_sigill", "2"),
];

const SHARED: &[(&str, &str)] = &[
    ("verbosity", "0"),
    ("help", "0"),
    ("color", "never"),
    ("log_exe_name", "0"),
    ("abort_on_error", "0"),
    ("symbolize", "1"),
    ("symbolize_inline_frames", "1"),
    ("symbolize_vs_style", "0"),
    ("strip_path_prefix", ""),
    ("print_summary", "1"),
    ("print_suppressions", "1"),
    ("stack_trace_format", STACK_TRACE_FORMAT),
];

fn own_options(variable: Sanitizer) -> &'static [(&'static str, &'static str)] {
    match variable {
        Sanitizer::Asan => &[
            // The probe may precede the runtime; it checks the order that matters.
            ("verify_asan_link_order", "0"),
            ("start_deactivated", "0"),
            ("poison_heap", "1"),
            ("poison_partial", "1"),
            ("report_globals", "1"),
            ("replace_str", "1"),
            ("replace_intrin", "1"),
        ],
        Sanitizer::Lsan => &[
            // Its line proves that a check really scanned.
            ("log_threads", "1"),
            ("log_pointers", "0"),
            ("report_objects", "0"),
            ("max_leaks", "0"),
            ("use_poisoned", "0"),
            ("use_unaligned", "0"),
        ],
        Sanitizer::Ubsan => &[("print_stacktrace", "1"), ("report_error_type", "1")],
        Sanitizer::Tsan => &[("report_bugs", "1")],
    }
}

/// Turning one of these off gives up one kind of finding, which a team may choose to do.
#[rustfmt::skip]
const NARROWING: &[&str] = &[
    "alloc_dealloc_mismatch", "new_delete_type_mismatch", "detect_odr_violation", "detect_container_overflow",
    "detect_stack_use_after_return", "check_printf", "detect_deadlocks", "report_thread_leaks", "report_atomic_races",
    "report_signal_unsafe", "report_destroy_locked", "report_mutex_bugs",
];

/// Options that are left out, because not every runtime knows them or their default is not a constant.
fn is_dropped(option: &UserOption) -> bool {
    let is_off = truth(&option.value) == Some(false);
    match option.name.as_str() {
        "log_suffix" => true,
        SYMBOLIZER_OPTION => option.value.is_empty(),
        "ignore_interceptors_accesses" => !is_off,
        "intercept_tls_get_addr" => false,
        "demangle"
        | "quarantine_size"
        | "quarantine_size_mb"
        | "thread_local_quarantine_size_kb" => is_off,
        name => name.starts_with("intercept_") && is_off,
    }
}

pub struct OptionRequest<'a> {
    pub user: &'a UserOptions,
    /// Both kinds of path must be ones that `Scratch::for_options` gave.
    pub log_prefix: &'a str,
    pub rule_files: &'a BTreeMap<Sanitizer, String>,
    pub leak_check: LeakCheck,
    pub slow_unwinder: bool,
    /// The stand-in. A user's own choice stays in the options, where the stand-in looks for it.
    pub symbolizer: Option<&'a str>,
}

impl OptionRequest<'_> {
    pub fn generate(&self) -> Options {
        let mut options = Options {
            notices: self.user.notices.clone(),
            ..Options::default()
        };
        let every_forced = Sanitizer::ALL.map(|variable| (variable, self.forced(variable)));
        for (variable, forced) in &every_forced {
            let variable = *variable;
            let defaults = DEFAULTS
                .iter()
                .filter(|(name, _)| self.user.get(name).is_none());
            let mut words: Vec<String> = defaults
                .map(|(name, value)| option_list::write(name, value))
                .collect();
            for option in self
                .user
                .options
                .iter()
                .filter(|option| option.variable == variable)
            {
                let said = format!(
                    "{}: `{}`",
                    variable.options_variable(),
                    option_list::write(&option.name, &option.value)
                );
                match every_forced
                    .iter()
                    .flat_map(|(_, forced)| forced)
                    .find(|(name, _)| *name == option.name)
                {
                    Some((_, value))
                        if *value == option.value
                            || truth(value)
                                .is_some_and(|ours| truth(&option.value) == Some(ours)) => {}
                    None if !is_dropped(option) => {
                        words.push(option_list::write(&option.name, &option.value));
                        if NARROWING.contains(&option.name.as_str())
                            && truth(&option.value) == Some(false)
                        {
                            options.notices.push(format!(
                                "{said} is kept, so findings of that kind go unseen"
                            ));
                        }
                    }
                    _ => options.notices.push(format!(
                        "{said} is overridden: {}",
                        why_overridden(&option.name)
                    )),
                }
            }
            // First: probe/overrides.c looks for it there.
            let stand_in = self.symbolizer.map(|path| (SYMBOLIZER_OPTION, path));
            let forced = option_list::join(
                stand_in
                    .into_iter()
                    .chain(forced.iter().map(|(name, value)| (*name, &**value))),
            );
            words.push(forced.clone());
            options.whole.insert(variable, words.join(":"));
            options.forced.insert(variable, forced);
        }
        options
    }

    fn forced(&self, variable: Sanitizer) -> Vec<(&'static str, Cow<'_, str>)> {
        let asked_depth = self
            .user
            .get("malloc_context_size")
            .and_then(|depth| depth.parse().ok())
            .unwrap_or(0);
        let depth = if self.slow_unwinder {
            MAX_STACK_DEPTH
        } else {
            asked_depth.clamp(STACK_DEPTH, MAX_STACK_DEPTH)
        };
        let mut forced: Vec<_> = SHARED
            .iter()
            .chain(own_options(variable))
            .map(|&(name, value)| (name, value.into()))
            .collect();
        forced.extend(
            self.slow_unwinder
                .then(|| ("fast_unwind_on_malloc", "0".into())),
        );
        forced.extend(
            self.rule_files
                .get(&variable)
                .map(|path| ("suppressions", path.into())),
        );
        forced.extend([
            ("malloc_context_size", depth.to_string().into()),
            ("log_path", self.log_prefix.into()),
            ("exitcode", SANITIZER_EXIT_CODE.to_string().into()),
            (
                "detect_leaks",
                if self.leak_check == LeakCheck::Off {
                    "0"
                } else {
                    "1"
                }
                .into(),
            ),
            // Last: probe/overrides.c looks for it there.
            ("leak_check_at_exit", "1".into()),
        ]);
        forced
    }
}

fn why_overridden(name: &str) -> &'static str {
    match name {
        "detect_leaks" => "the leak check is set by --no-leak-check, or `leak_check` in the suite",
        "log_path" | "log_exe_name" | "log_suffix" => "reports go into each test's log folder",
        "exitcode" | "abort_on_error" => {
            "tests are judged by their reports, and keep their own exit status"
        }
        "malloc_context_size" => "rules need whole stacks",
        _ => "it would blind the run or change the form of the reports",
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn harmless_options_stay_and_blinding_ones_go_with_a_notice() {
        let mut user = UserOptions::default();
        user.add(
            Sanitizer::Asan,
            "use_sigaltstack=0 detect_leaks=0 print_summary=true handle_segv=1 intercept_strlen=0",
            Path::new(""),
        );
        user.add(
            Sanitizer::Ubsan,
            "suppressions=own.supp:malloc_context_size=200",
            Path::new("/suite"),
        );
        let rule_files = BTreeMap::from([(Sanitizer::Lsan, "/out dir/lsan.supp".to_owned())]);
        let request = OptionRequest {
            user: &user,
            log_prefix: "/log",
            rule_files: &rule_files,
            leak_check: LeakCheck::Owed,
            slow_unwinder: false,
            symbolizer: None,
        };
        let options = request.generate();

        let asan = &options.whole[&Sanitizer::Asan];
        assert!(
            asan.contains("use_sigaltstack=0:handle_segv=1:")
                && asan.contains("malloc_context_size=200"),
            "{asan}"
        );
        assert!(
            !asan.contains("detect_leaks=0")
                && !asan.contains("intercept_strlen")
                && !asan.contains("suppressions='"),
            "{asan}"
        );
        assert!(options.whole[&Sanitizer::Lsan].contains("suppressions='/out dir/lsan.supp'"));
        assert!(!options.whole[&Sanitizer::Lsan].contains("handle_segv"));
        assert_eq!(options.notices.len(), 2, "{:?}", options.notices);
        assert_eq!(user.rule_files, [Path::new("/suite/own.supp")]);
    }
}
