/* The start of a process: the probe's constructor, and the call of main. This
 * file is the top of the probe, so it has no header. */
#include "base/compiler.h"
#include "base/environment.h"
#include "base/files.h"
#include "base/next.h"
#include "base/process.h"
#include "base/record.h"
#include "base/symbols.h"
#include "base/text.h"
#include "hooks/borrowed.h"
#include "hooks/descriptors.h"
#include "hooks/early.h"
#include "hooks/endings.h"
#include "hooks/exec.h"
#include "hooks/fibers.h"
#include "hooks/fork.h"
#include "hooks/handles.h"
#include "hooks/loader.h"
#include "hooks/overrides.h"
#include "hooks/profiles.h"
#include "hooks/pthreads.h"
#include "hooks/refusals.h"
#include "hooks/relaunch.h"
#include "hooks/repair.h"
#include "hooks/reports.h"
#include "hooks/sandbox.h"
#include "hooks/stop.h"
#include "hooks/sysconf.h"
#include "leak/checker.h"
#include "leak/logs.h"
#include "leak/modules.h"
#include "leak/runtime.h"
#include "leak/tracking.h"
#include "leak/wipe.h"

#include <errno.h>
#include <sys/auxv.h>

static bool is_symbolizer(const char *path) {
  return path && (after_prefix(base_name(path), "llvm-symbolizer") ||
                  ends_with(path, "addr2line"));
}

/* A symbolizer works for a runtime, and is no part of the test. */
static bool process_is_symbolizer(void) {
  return is_symbolizer(process.executable) ||
         is_symbolizer((const char *)getauxval(AT_EXECFN));
}

static bool options_were_changed(char **envp) {
  for (size_t i = 0; i < OPTION_VARIABLES; i++) {
    const char *value = environment_get(envp, option_variables[i]);
    if (!value || !same_text(value, settings.whole_options[i])) {
      return true;
    }
  }
  return false;
}

static void record_start(bool is_relaunch) {
  record(EVENT_START, process.executable);
  if (runtime.module) {
    record(runtime_event(), module_path(runtime.module));
    if (is_relaunch) {
      record(EVENT_PRELOADED, "");
    }
  }
  if (runtimes_are_mixed()) {
    record(EVENT_MIXED_RUNTIMES, "");
  }
}

static void enter_image(char **argv, char **envp) {
  bool is_relaunch = environment_undo_relaunch(envp);
  if (!is_relaunch) {
    relaunch_if_needed(argv, envp);
  }
  process.needs_own_canary = options_were_changed(envp);
  logs_retire();
  record_start(is_relaunch);
}

/* This runs before every constructor, the runtime's and libc's included, and
 * perhaps before the runtime is relocated. So it calls nothing in that. */
static void begin(char **argv, char **envp) {
  static bool has_begun;
  if (has_begun) {
    return;
  }
  has_begun = true;
  settings_load(envp);
  if (!settings.active) {
    return;
  }
  process.pid = current_pid();
  read_link("/proc/self/exe", process.executable, sizeof process.executable);
  runtime_find();

  if (process_is_symbolizer()) {
    settings.active = false;
  } else {
    enter_image(argv, envp);
  }
  overrides_apply(envp);
}

typedef void begin_function(char **argv, char **envp);

/* The loader calls this while it relocates the probe. early.h says why. */
__attribute__((used)) static begin_function *resolve_begin(void) {
  struct arguments arguments;
  if (first_place_is_contested() && find_arguments_early(&arguments)) {
    begin(arguments.argv, arguments.envp);
  }
  return begin;
}

static begin_function begin_unless_begun
    __attribute__((ifunc("resolve_begin")));

/* The library is linked with `-z initfirst`, so this is the first constructor
 * unless another library has taken that place. */
__attribute__((constructor)) static void construct(int argc, char **argv,
                                                   char **envp) {
  (void)argc;
  int saved_errno = errno;
  begin_unless_begun(argv, envp);
  handles_start(envp);
  /* A preloaded LSan starts only at the first malloc, and crashes if `signal`
   * is called before that. */
  if (runtime.lsan_init && !runtime.asan_init) {
    runtime.lsan_init();
  }
  errno = saved_errno;
}

/* The hooks resolve what they hide now, because later they may run where dlsym
 * is unsafe. */
static void prepare_hooks(void) {
  descriptors_prepare();
  reports_prepare();
  endings_prepare();
  exec_prepare();
  loader_prepare();
  modules_prepare();
  pthreads_prepare();
  checker_prepare();
  tracking_prepare();
  sysconf_prepare();
  refusals_prepare();
  fibers_prepare();
  profiles_prepare();
  borrowed_prepare();
  stop_prepare();
  fork_prepare();
}

typedef int main_function(int argc, char **argv, char **envp);

/* exit() is about to lay its frames over main's, and their unused slots would
 * keep stale pointers alive. */
static int main_then_wipe(int argc, char **argv, char **envp) {
  main_function *program_main = process.main;
  int status = program_main(argc, argv, envp);
  wipe_note_main_returned();
  if (settings.active) {
    wipe_stack();
  }
  return status;
}

EXPORT int __libc_start_main(main_function *main, int argc, char **argv,
                             void *init, void *fini, void *loader_fini,
                             void *stack_end);
DECLARE_NEXT(__libc_start_main);

/* Ends in a tail call, so that it leaves no frame below every stack. */
int __libc_start_main(main_function *main, int argc, char **argv, void *init,
                      void *fini, void *loader_fini, void *stack_end) {
  int saved_errno = errno;
  overrides_undo();
  sandbox_prepare();
  if (settings.active) {
    prepare_hooks();
    record_modules();
    record(EVENT_MAIN, "");
    process.main = main;
    if (process_checks_leaks()) {
      main = main_then_wipe;
    }
  }
  errno = saved_errno;
  return NEXT(__libc_start_main)(main, argc, argv, init, fini, loader_fini,
                                 stack_end);
}
