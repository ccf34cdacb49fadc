//! What an option does to a sanitizer's sight. Only one that is known to be harmless passes in silence.

use super::option_list::truth;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Harmless,
    /// It gives up one kind of finding, which a team may choose to do.
    Narrows,
    /// It hides errors of the kinds that the sanitizer is there for.
    Blinds,
    Unknown,
}

/// With any value, these hide no more than their defaults do, or harness has the last word on them.
const HARMLESS: &str = "
    abort_on_error allocator_frees_and_returns_null_on_realloc_zero allocator_release_to_os_interval_ms
    allow_addr2line allow_user_segv_handler atexit atexit_sleep_ms can_use_proc_maps_statm
    check_initialization_order clear_shadow_mmap_threshold color compress_stack_depot coverage
    coverage_dir debug decorate_proc_maps dedup_token_length demangle detect_invalid_pointer_pairs
    detect_leaks detect_write_exec disable_coredump dump_instruction_bytes dump_registers
    enable_annotations exitcode external_symbolizer_path fast_unwind_on_check fast_unwind_on_fatal
    fast_unwind_on_malloc flush_symbolizer_ms free_fill_byte halt_on_error handle_abort handle_ioctl
    handle_segv handle_sigbus handle_sigfpe handle_sigill handle_sigtrap hard_rss_limit_mb help
    history_size intercept_tls_get_addr leak_check_at_exit legacy_pthread_cond log_exe_name log_path
    log_pointers log_suffix log_threads log_to_syslog malloc_context_size malloc_fill_byte
    max_allocation_size_mb max_free_fill_size max_leaks max_malloc_fill_size mmap_limit_mb
    no_huge_pages_for_shadow print_cmdline print_full_thread_history print_legend print_module_map
    print_scariness print_stacktrace print_stats print_summary print_suppressions protect_shadow_gap
    redzone report_error_type report_objects second_deadlock_stack sleep_after_init
    sleep_before_dying sleep_before_init soft_rss_limit_mb stack_trace_format strict_init_order
    strict_string_checks strip_path_prefix suppress_equal_addresses suppress_equal_pcs
    suppress_equal_stacks suppressions symbolize symbolize_inline_frames symbolize_vs_style
    unmap_shadow_on_exit use_globals use_ld_allocations use_madv_dontdump use_registers
    use_root_regions use_sigaltstack use_stacks use_tls verbosity verify_asan_link_order
    verify_interceptors";

const NARROW_WHEN_OFF: &str = "
    alloc_dealloc_mismatch allow_user_poisoning check_malloc_usable_size check_printf
    detect_container_overflow detect_deadlocks detect_invalid_join detect_odr_violation
    detect_stack_use_after_return die_after_fork new_delete_type_mismatch poison_array_cookie
    report_atomic_races report_destroy_locked report_mutex_bugs report_signal_unsafe
    report_thread_leaks strict_memcmp";

const NARROW_WHEN_ON: &str = "
    allocator_may_return_null force_seq_cst_atomics silence_unsigned_overflow";

/// So does every option that starts with `intercept_`, and that is not listed as harmless.
const BLIND_WHEN_OFF: &str = "
    poison_heap poison_partial quarantine_size quarantine_size_mb replace_intrin replace_str
    report_bugs report_globals thread_local_quarantine_size_kb";

const BLIND_WHEN_ON: &str = "
    flush_memory_ms ignore_interceptors_accesses ignore_noninstrumented_modules memory_limit_mb
    start_deactivated use_poisoned use_unaligned";

/// ASan's defaults, below which it forgets a freed block sooner or misses a longer overflow.
const NARROW_BELOW: &[(&str, u64)] = &[("quarantine_size_mb", 256), ("max_redzone", 2048)];

impl Effect {
    pub fn of(name: &str, value: &str) -> Self {
        let is_in = |names: &str| names.split_whitespace().any(|known| known == name);
        let number = value.parse::<u64>().ok();
        let is_off = truth(value) == Some(false) || number == Some(0);
        let floor = NARROW_BELOW.iter().find(|(known, _)| *known == name);
        let (effect, applies) = if is_in(HARMLESS) {
            (Self::Harmless, true)
        } else if let Some((_, floor)) = floor.filter(|_| !is_off) {
            (Self::Narrows, number.is_some_and(|number| number < *floor))
        } else if is_in(BLIND_WHEN_OFF) || name.starts_with("intercept_") {
            (Self::Blinds, is_off)
        } else if is_in(BLIND_WHEN_ON) {
            (Self::Blinds, !is_off)
        } else if is_in(NARROW_WHEN_OFF) {
            (Self::Narrows, is_off)
        } else if is_in(NARROW_WHEN_ON) {
            (Self::Narrows, !is_off)
        } else {
            (Self::Unknown, true)
        };
        if applies { effect } else { Self::Harmless }
    }

    /// What the user should know of an option that stays in effect. `said` cites it.
    pub fn notice(self, said: &str) -> Option<String> {
        match self {
            Self::Narrows => Some(format!(
                "{said} is kept, so findings of that kind go unseen"
            )),
            Self::Unknown => Some(format!(
                "{said} is kept, but harness does not know what it may hide"
            )),
            Self::Harmless | Self::Blinds => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("protect_shadow_gap", "0", Effect::Harmless)]
    #[case("intercept_tls_get_addr", "0", Effect::Harmless)]
    #[case("intercept_strlen", "false", Effect::Blinds)]
    #[case("quarantine_size_mb", "00", Effect::Blinds)]
    #[case("quarantine_size_mb", "1", Effect::Narrows)]
    #[case("quarantine_size_mb", "512", Effect::Harmless)]
    #[case("quarantine_size_mb", "-1", Effect::Harmless)]
    #[case("flush_memory_ms", "20", Effect::Blinds)]
    #[case("flush_memory_ms", "0", Effect::Harmless)]
    #[case("detect_deadlocks", "no", Effect::Narrows)]
    #[case("detect_deadlocks", "1", Effect::Harmless)]
    #[case("an_option_of_tomorrow", "1", Effect::Unknown)]
    fn the_effect_depends_on_the_value(
        #[case] name: &str,
        #[case] value: &str,
        #[case] effect: Effect,
    ) {
        assert_eq!(Effect::of(name, value), effect);
    }
}
