/* The probe: a small uninstrumented library, preloaded into every process of a
 * test.
 *
 * It runs before libc's constructors, in vfork children and in signal handlers,
 * next to runtimes that intercept most of libc. So it allocates nothing, brings
 * its own string functions, and talks to the kernel through syscall().
 * docs/proof.md describes what it establishes. */
#ifndef HARNESS_PROBE_H
#define HARNESS_PROBE_H

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define NOINLINE __attribute__((noinline))
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The definition of `name` that ours hides. NEXT(name) resolves it on first
 * use. */
#define DECLARE_NEXT(name) static __typeof__(name) *next_##name
#define NEXT(name) ((__typeof__(name) *)find_next((void **)&next_##name, #name))
static inline void *find_next(void **known, const char *name) {
  return *known ? *known : (*known = dlsym(RTLD_NEXT, name));
}

/* text.c */
struct text {
  char *data;
  size_t length, capacity;
};
/* An empty string in `buffer`. What does not fit is dropped. */
#define TEXT_IN(buffer) text_in(buffer, sizeof(buffer))
struct text text_in(char *buffer, size_t capacity);
void text_add(struct text *text, const char *more);
void text_add_slice(struct text *text, const char *more, size_t length);
void text_add_number(struct text *text, uint64_t number);
size_t length_of(const char *string);
bool same_text(const char *left, const char *right);
const char *after_prefix(const char *string, const char *prefix);
bool ends_with(const char *string, const char *suffix);
const char *find_text(const char *start, const char *end, const char *needle);
const char *base_name(const char *path);
uint64_t read_number(const char *digits);

/* files.c */
struct mapped_file {
  const char *start, *end;
};
struct address_range {
  uintptr_t start, end;
};
int open_file(const char *path, int flags);
void close_file(int fd);
bool write_whole(int fd, const struct iovec *parts, size_t count);
bool file_allows(const char *path, int mode);
bool read_link(const char *path, char *target, size_t capacity);
struct mapped_file map_file(const char *path);
void unmap_file(struct mapped_file file);
struct address_range mapping_around(uintptr_t address);
uint64_t status_number(const char *field);
static inline pid_t current_pid(void) { return (pid_t)syscall(SYS_getpid); }
static inline pid_t current_tid(void) { return (pid_t)syscall(SYS_gettid); }

/* settings.c: written by launch/probe.rs. */
#define SETTINGS_VARIABLE "HARNESS_PROBE"
enum { OPTION_VARIABLES = 4, LOG_PATH_MAX = 640 };
extern const char *const option_variables[OPTION_VARIABLES];
struct settings {
  bool active;
  const char *folder; /* the test's logs, perhaps through a link */
  const char *real_folder;
  const char *library; /* the probe itself */
  const char *runtime; /* to preload into plain workloads; may be empty */
  const char *subject; /* a workload wherever it is installed */
  const char *system_folders, *utilities, *interpreters;
  bool preload_interpreters, check_leaks, prove_leak_check, coverage;
  const char *proof_prefix;
  const char *symbolizer; /* the stand-in; may be empty */
  int stop_signal;        /* 0 unless this is an `attach:` test */
  pid_t harness_pid;
  const char *options[OPTION_VARIABLES]; /* the whole value */
  const char
      *forced_options[OPTION_VARIABLES]; /* what every value must end with */
};
extern struct settings settings;
void settings_load(char *const *envp);
bool is_interpreter(const char *path);
bool is_utility(const char *path);

/* start.c */
enum lineage { STARTED, FORKED, DAEMONIZED };
struct process {
  pid_t pid;
  pid_t copy_pid; /* in a copy that checks on the process's behalf */
  enum lineage lineage;
  bool left_session;         /* it forked and called setsid, as a daemon does */
  bool main_thread_has_left; /* so exit runs on a thread that the runtime has
                                forgotten */
  bool lives_on; /* after the present check: this is `exec` or `daemon` */
  bool needs_own_canary; /* what was proven for other processes may not hold for
                            this one */
  void *main;
  char executable[PATH_MAX];
};
extern struct process process;
/* False in a vfork child, which borrows its parent's memory. */
static inline bool in_own_process(void) {
  return settings.active && process.pid == current_pid();
}

/* record.c: read by evidence/events.rs. */
void record(const char *event, const char *detail);
void record_for(pid_t pid, const char *event, const char *detail);
void record_loss(void);
void log_path(struct text *path, const char *name);
void unique_log_path(struct text *path, const char *name);
void retire_log(const char *name);

/* symbols.c */
struct symbol_request {
  const char *name;
  void *slot; /* a function pointer's address */
};
const struct link_map *module_around(const void *address);
const char *module_path(const struct link_map *module);
void find_symbols(const struct link_map *module, uint32_t table,
                  const struct symbol_request *requests, size_t count);

/* runtime.c */
struct runtime {
  const struct link_map *module; /* null without one */
  void (*asan_init)(void), (*tsan_init)(void), (*lsan_init)(void);
  int (*check_leaks)(void);
  void (*disable)(void), (*enable)(void);
  void (*add_root_region)(const void *, size_t);
  const char *(*built_in_rules)(void);
  int (*owns)(const volatile void *);
  void (*set_report_path)(const char *), (*set_report_fd)(void *);
  const char *(*get_report_path)(void);
  void (*set_death_callback)(void (*)(void));
  void (*symbolize)(void *, const char *, char *, size_t);
};
extern struct runtime runtime;
void runtime_find(void);
const char *runtime_kind(void);
const char *runtime_built_in_rules(void);
bool is_runtime_name(const char *path, size_t length);
bool runtimes_are_mixed(void);
bool program_has_own_allocator(void);
bool runtime_is_shadowed(void);
static inline bool checking_leaks(void) {
  return settings.check_leaks && runtime.check_leaks;
}

/* tracking.c */
void tracking_prepare(void);
bool runtime_owns_malloc(void);
bool runtime_tracks_this_thread(void);

/* environment.c */
struct relaunch {
  const char *runtime; /* goes first in LD_PRELOAD, in place of any other; may
                          be empty */
};
const char *environment_get(char *const *envp, const char *name);
size_t environment_repair_size(char *const *envp,
                               const struct relaunch *relaunch);
char *const *environment_repair(char *const *envp,
                                const struct relaunch *relaunch, void *space,
                                size_t size);
bool environment_undo_relaunch(char **envp);
bool environment_preloads_runtime(char *const *envp);
/* Declares `fixed`: `envp` with the probe and our options in it, on the
 * caller's stack. */
#define REPAIR_ENVIRONMENT(fixed, envp, relaunch)                              \
  size_t fixed##_size = environment_repair_size(envp, relaunch);               \
  char *const *fixed = environment_repair(                                     \
      envp, relaunch, __builtin_alloca(fixed##_size + 1), fixed##_size)

/* overrides.c */
void overrides_apply(char **envp);
void overrides_undo(void);

/* logs.c */
void logs_prepare(void);
void logs_retire(void);
void logs_divert(int fd);
void logs_restore(void);

/* room.c */
void confirm_room(void);
int create_log(const char *path);
void confirm_check_log(const char *path, bool found_leaks);

/* wipe.c */
/* Defines `name` as a stub that clears the stack just below its caller and then
 * becomes `body`. C cannot: the padding in a function's own frame keeps
 * whatever was there. */
#ifdef __x86_64__
#define WIPED_ENTRY(name, body)                                                \
  __asm__(                                                                     \
      ".pushsection .text; .globl " #name "; .type " #name                     \
      ", @function; " #name ":"                                                \
      ".cfi_startproc; endbr64; lea -768(%rsp), %r11;"                         \
      "1: movq $0, (%r11); add $8, %r11; cmp %rsp, %r11; jb 1b; jmp " #body    \
      ";"                                                                      \
      ".cfi_endproc; .size " #name ", . - " #name "; .popsection")
#else
#define WIPED_ENTRY(name, body)                                                \
  __asm__(".globl " #name "; .set " #name ", " #body)
#endif
#define ENTRY_BODY __attribute__((used)) static
bool stack_has_room(void);
void wipe_stack(void);
void wipe_below_interrupted_code(void);
void wipe_vector_registers(void);
void *hide_signal_frame(void *context);
void restore_signal_frame(void *hidden);

/* canary.c */
bool canary_is_cheaper_in_copy(void);
void canary_prove_in_copy(void);
bool canary_plant_if_due(void); /* whether there is one now */
void canary_was_seen(void);

/* check.c */
struct rule_table {
  uint64_t suppressed_objects, canary_blocks;
};
struct rule_table read_rule_table(const char *log);
int open_check_log(const char *path);
void check_leaks(bool is_at_ease);
void check_off_the_record(int fd);
bool check_has_stopped_the_world(void);
bool this_thread_is_checking(void);
bool is_child_of_check(void);
void check_reset_after_fork(void);

/* checker.c */
void checker_prepare(void);
void checker_reset_after_fork(void);
bool start_thread(void *(*run)(void *));
bool run_leak_check(bool may_be_in_handler, bool is_plain_exit);

/* copies.c */
bool copy_would_be_whole(void);
bool run_in_copy(bool (*run)(void *), void *argument, int milliseconds);

/* spawning.c */
void spawning_prepare(void);

/* endings.c */
enum ending { BY_EXIT, BY_IMMEDIATE_EXIT, BY_SIGNAL, BY_EXEC, BY_DAEMON };
void endings_prepare(void);
void finish(enum ending ending);

/* exec.c */
void exec_prepare(void);

/* modules.c */
void modules_prepare(void);
void record_modules(void);
void modules_note_fork(void);
void modules_map_globals(void);
void modules_hide_files(void);

/* profile.c */
void profiles_prepare(void);
void profiles_reset_after_fork(void);
void profiles_flush(void);
void profiles_rewrite_late_ones(void);

/* stop.c */
void stop_prepare(void);

/* threads.c */
void threads_prepare(void);
bool threads_are_absent(void);
void threads_before_fork(void);
void threads_note_fork(void);
void threads_keep_inherited_stacks(void);

#endif
