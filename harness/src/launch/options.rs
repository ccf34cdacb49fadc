//! Generates the four `*SAN_OPTIONS`: our defaults, then the user's options, then what we insist on.
//!
//! Under clang, each variable can override the others' shared options, so all four carry them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::parse::STACK_TRACE_FORMAT;
use crate::sanitizer::option_list::{self, truth};
use crate::sanitizer::{
    Effect, LeakCheck, Options, SANITIZER_EXIT_CODE, SYMBOLIZER_OPTION, Sanitizer, UserOption,
    UserOptions,
};

const STACK_DEPTH: u32 = 128;
/// clang's ASan dies of a depth of 256.
const MAX_STACK_DEPTH: u32 = 255;

/// The value 2 keeps the runtime's handler in place when a library such as glog installs its own.
const DEFAULTS: &[(&str, &str)] = &[
    ("handle_segv", "2"),
    ("handle_sigbus", "2"),
    ("handle_sigfpe", "2"),
    ("handle_sigill", "2"),
];

/// What every runtime is made to have, so that its reports are whole and have the form that we parse.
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

/// What only one sanitizer's runtime is made to have.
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
            // harness answers with the addresses of the blocks that are excused.
            ("report_objects", "1"),
            // No list is that long. The probe's leak/flags.c finds the runtime's options by this value.
            ("max_leaks", "1900070013"),
            ("use_poisoned", "0"),
            ("use_unaligned", "0"),
        ],
        Sanitizer::Ubsan => &[("print_stacktrace", "1"), ("report_error_type", "1")],
        Sanitizer::Tsan => &[("report_bugs", "1")],
    }
}

/// True for an option that is left out and not overridden, because not every runtime knows it or
/// its default is not a constant.
fn is_dropped(option: &UserOption) -> bool {
    match option.name.as_str() {
        "log_suffix" => true,
        SYMBOLIZER_OPTION => option.value.is_empty(),
        "demangle" => truth(&option.value) == Some(false),
        name => Effect::of(name, &option.value) == Effect::Blinds,
    }
}

/// What one set of the four variables is made from.
pub struct OptionRequest<'a> {
    pub user: &'a UserOptions,
    /// This path, and those of the rule files, must be ones that `Scratch::for_options` gave.
    pub log_prefix: &'a str,
    pub rule_files: &'a BTreeMap<Sanitizer, String>,
    pub leak_check: LeakCheck,
    pub slow_unwinder: bool,
}

/// The name and value of an option that we insist on.
type Forced<'a> = (&'static str, Cow<'a, str>);

impl OptionRequest<'_> {
    pub fn generate(&self) -> Options {
        let mut options = Options {
            notices: self.user.notices.clone(),
            ..Options::default()
        };
        let forced_by_variable = Sanitizer::ALL.map(|variable| self.forced(variable));
        for (variable, forced) in Sanitizer::ALL.into_iter().zip(&forced_by_variable) {
            let mut words = Vec::new();
            for (name, value) in DEFAULTS {
                if self.user.get(name).is_none() {
                    words.push(option_list::write(name, value));
                }
            }
            for option in self
                .user
                .options
                .iter()
                .filter(|option| option.variable == variable)
            {
                if vet(option, &forced_by_variable, &mut options.notices) {
                    words.push(option_list::write(&option.name, &option.value));
                }
            }
            let ending =
                option_list::join(forced.iter().map(|(name, value)| (*name, value.as_ref())));
            words.push(ending.clone());
            options.whole.insert(variable, words.join(":"));
            options.forced.insert(variable, ending);
        }
        options
    }

    fn forced(&self, variable: Sanitizer) -> Vec<Forced<'_>> {
        let fixed = SHARED.iter().chain(own_options(variable));
        let mut forced: Vec<Forced<'_>> =
            fixed.map(|&(name, value)| (name, value.into())).collect();
        if self.slow_unwinder {
            forced.push(("fast_unwind_on_malloc", "0".into()));
        }
        if let Some(path) = self.rule_files.get(&variable) {
            forced.push(("suppressions", path.into()));
        }
        let detect_leaks = if self.leak_check == LeakCheck::Off {
            "0"
        } else {
            "1"
        };
        forced.extend([
            ("malloc_context_size", self.stack_depth().to_string().into()),
            ("log_path", self.log_prefix.into()),
            ("exitcode", SANITIZER_EXIT_CODE.to_string().into()),
            ("detect_leaks", detect_leaks.into()),
            // This one comes last, because the probe's overrides.c looks for it there.
            ("leak_check_at_exit", "1".into()),
        ]);
        forced
    }

    fn stack_depth(&self) -> u32 {
        if self.slow_unwinder {
            return MAX_STACK_DEPTH;
        }
        let asked = self
            .user
            .get("malloc_context_size")
            .and_then(|depth| depth.parse().ok());
        asked.unwrap_or(0).clamp(STACK_DEPTH, MAX_STACK_DEPTH)
    }
}

/// Returns whether a user's option is handed on, and adds a notice if the user should know of that.
fn vet(
    option: &UserOption,
    forced_by_variable: &[Vec<Forced<'_>>],
    notices: &mut Vec<String>,
) -> bool {
    let forced = forced_by_variable
        .iter()
        .flatten()
        .find(|(name, _)| *name == option.name);
    let asks_for_all_leaks = option.name == "max_leaks" && option.value == "0";
    if asks_for_all_leaks || forced.is_some_and(|(_, ours)| means_the_same(ours, &option.value)) {
        return false;
    }
    let said = format!(
        "{}: `{}`",
        option.variable.options_variable(),
        option_list::write(&option.name, &option.value)
    );
    if forced.is_some() || is_dropped(option) {
        notices.push(format!(
            "{said} is overridden: {}",
            why_overridden(&option.name)
        ));
        return false;
    }
    notices.extend(Effect::of(&option.name, &option.value).notice(&said));
    true
}

fn means_the_same(ours: &str, theirs: &str) -> bool {
    ours == theirs || (truth(ours).is_some() && truth(ours) == truth(theirs))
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
