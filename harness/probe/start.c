/* A process's start: get the right runtime into it, then say that it is here.
 */
#include "probe.h"

#include <pthread.h>
#include <sys/auxv.h>

struct process process;

static bool is_symbolizer(const char *path) {
  return path && (after_prefix(base_name(path), "llvm-symbolizer") ||
                  ends_with(path, "addr2line"));
}

static bool wants_runtime(void) {
  if (runtime.module || !*settings.runtime || program_has_own_allocator())
    return false;
  return !is_utility(process.executable) ||
         (settings.preload_interpreters && is_interpreter(process.executable));
}

/* The path as it was typed keeps the process's name, but for a script it names
 * the script. */
static const char *own_path(void) {
  const char *typed = (const char *)getauxval(AT_EXECFN);
  struct mapped_file file = map_file(typed ? typed : "");
  bool is_binary =
      file.start && find_text(file.start, file.start + SELFMAG, ELFMAG);
  unmap_file(file);
  return is_binary ? typed : "/proc/self/exe";
}

/* Starts this program again if its runtime is missing, out of order or one of
 * two, or if its options are not ours. None of its code has run yet, and the
 * loader has already told us what it needs. */
static void relaunch_if_needed(char **argv, char **envp) {
  struct relaunch plan = {NULL};
  if (runtimes_are_mixed())
    plan.runtime = environment_preloads_runtime(envp) ? "" : NULL;
  else if (runtime_is_shadowed())
    plan.runtime = runtime.module->l_name;
  else if (wants_runtime())
    plan.runtime = settings.runtime;
  REPAIR_ENVIRONMENT(fixed, envp, plan.runtime ? &plan : NULL);
  if (fixed != envp)
    syscall(SYS_execve, own_path(), argv, fixed);
}

/* Linked with `-z initfirst`: this runs before any other constructor, the
 * runtime's included. */
__attribute__((constructor)) static void
before_constructors(int argc, char **argv, char **envp) {
  (void)argc;
  int saved_errno = errno;
  settings_load(envp);
  if (!settings.active)
    return;
  process.pid = current_pid();
  read_link("/proc/self/exe", process.executable, sizeof process.executable);
  runtime_find();

  if (is_symbolizer(process.executable) ||
      is_symbolizer((const char *)getauxval(AT_EXECFN))) {
    settings.active = false;
  } else {
    bool relaunched = environment_undo_relaunch(envp);
    if (!relaunched)
      relaunch_if_needed(argv, envp);
    for (size_t i = 0; i < OPTION_VARIABLES; i++) {
      const char *value = environment_get(envp, option_variables[i]);
      process.needs_own_canary |=
          !value || !same_text(value, settings.options[i]);
    }
    logs_retire();
    record("start", process.executable);
    if (runtime.module)
      record(runtime_kind(), module_path(runtime.module));
    if (runtime.module && relaunched)
      record("preloaded", "");
    if (runtimes_are_mixed())
      record("mixed-runtimes", "");
  }
  overrides_apply(envp);
  /* A preloaded LSan starts only at the first malloc, and crashes if `signal`
   * is called before that. */
  if (runtime.lsan_init && !runtime.asan_init)
    runtime.lsan_init();
  errno = saved_errno;
}

static void after_fork_in_child(void) {
  int saved_errno = errno;
  char buffer[24];
  struct text parent = TEXT_IN(buffer);
  text_add_number(&parent, (uint64_t)process.pid);
  process.pid = current_pid();
  process.lineage = FORKED;
  check_reset_after_fork();
  checker_reset_after_fork();
  threads_note_fork();
  modules_note_fork();
  profiles_reset_after_fork();
  logs_retire();
  record("fork", buffer);
  errno = saved_errno;
}

typedef int main_function(int, char **, char **);

/* exit() is about to lay its frames over main's, and their unused slots would
 * keep stale pointers alive. */
static int main_then_wipe(int argc, char **argv, char **envp) {
  int status = ((main_function *)process.main)(argc, argv, envp);
  wipe_stack();
  return status;
}

EXPORT int __libc_start_main(main_function *main, int argc, char **argv,
                             void *init, void *fini, void *loader_fini,
                             void *stack_end);
DECLARE_NEXT(__libc_start_main);

int __libc_start_main(main_function *main, int argc, char **argv, void *init,
                      void *fini, void *loader_fini, void *stack_end) {
  int saved_errno = errno;
  overrides_undo();
  if (settings.active) {
    /* Hooks resolve what they hide now: later they may run where dlsym is
     * unsafe. */
    logs_prepare();
    endings_prepare();
    exec_prepare();
    modules_prepare();
    threads_prepare();
    checker_prepare();
    tracking_prepare();
    spawning_prepare();
    profiles_prepare();
    stop_prepare();
    pthread_atfork(threads_before_fork, NULL, after_fork_in_child);
    record_modules();
    record("main", "");
    process.main = main;
    if (checking_leaks())
      main = main_then_wipe;
  }
  errno = saved_errno;
  return NEXT(__libc_start_main)(main, argc, argv, init, fini, loader_fini,
                                 stack_end);
}
