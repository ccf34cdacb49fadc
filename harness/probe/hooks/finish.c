#include "hooks/finish.h"

#include "base/compiler.h"
#include "base/process.h"
#include "base/programs.h"
#include "base/record.h"
#include "base/text.h"
#include "hooks/handles.h"
#include "hooks/profiles.h"
#include "hooks/relaunch.h"
#include "leak/checker.h"
#include "leak/ghosts.h"
#include "leak/logs.h"
#include "leak/modules.h"
#include "leak/runtime.h"
#include "leak/symbolizer.h"
#include "leak/threads.h"
#include "leak/wipe.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>

/* A child that only forked holds its parent's heap, and may hold its parent's
 * locks. So it is checked only if it calls exit, or has become a daemon. */
IN_CALLERS_FRAME bool is_checked_at(enum ending ending) {
  if (process.lineage != FORKED || ending == BY_EXIT) {
    return true;
  }
  return ending == BY_IMMEDIATE_EXIT && process.left_session &&
         threads_are_absent();
}

static int is_foreign_to_system(struct dl_phdr_info *module, size_t size,
                                void *unused) {
  (void)size;
  (void)unused;
  const char *path = module->dlpi_name;
  return has_slash(path) && path != runtime.module->l_name &&
         !same_text(path, settings.library) &&
         !same_text(path, settings.shim) && !is_utility(path);
}

/* A script that exports a runtime for its own program gives it to every utility
 * on the way too. While those run only the system's code, their leaks are not
 * the test's. verdict/leak_check.rs asks no check of them. */
static NOINLINE bool is_bystander(void) {
  if (!runtime_is_inherited() || !is_utility(process.executable) ||
      is_interpreter(process.executable) || ghosts_may_exist()) {
    return false;
  }
  /* The loader's lock may have been held at the fork. */
  if (process.lineage == FORKED && !threads_are_absent()) {
    return false;
  }
  return !modules_visit(is_foreign_to_system, NULL);
}

/* Without the probe the process would be gone by now, so its timers and signals
 * must not reach it. Returns false if the allocator is locked for good. */
IN_CALLERS_FRAME bool check_with_signals_blocked(enum ending ending) {
  uint64_t all = UINT64_MAX;
  uint64_t blocked_before = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &blocked_before, sizeof all);
  /* A signal is blocked while its handler runs. */
  bool may_be_in_handler = blocked_before != 0;
  process.lives_on = ending == BY_EXEC || ending == BY_DAEMON;
  /* The next program would inherit a symbolizer as a child that never ends. */
  if (ending == BY_EXEC) {
    symbolizer_forgo();
  }
  wipe_stack();
  bool has_returned = run_leak_check(may_be_in_handler, ending == BY_EXIT);
  if (process.lives_on) {
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked_before, NULL, sizeof all);
  }
  return has_returned;
}

IN_CALLERS_FRAME void hand_over_handles(enum ending ending) {
  if (ending == BY_DAEMON) {
    handles_hand_over(HANDLES_GO_TO_CHILD);
  } else if (ending == BY_SIGNAL) {
    handles_hand_over(HANDLES_ARE_IN_USE);
  } else {
    handles_hand_over(HANDLES_ARE_LEFT);
  }
}

IN_CALLERS_FRAME void write_profiles(enum ending ending) {
  if (ending != BY_EXIT) {
    profiles_flush();
  } else if (process.lineage == STARTED) {
    profiles_rewrite_late_ones();
  }
}

/* This frame must stay small: it lies over dead ones, and is not wiped. */
void finish_image(enum ending ending) {
  if (!in_own_process() || this_thread_is_checking()) {
    return;
  }
  int saved_errno = errno;
  bool may_allocate = process.lineage != FORKED || threads_are_absent();
  record_modules();
  logs_notice_diversion();
  hand_over_handles(ending);
  if (process_checks_leaks() && is_checked_at(ending) && !is_bystander()) {
    if (!check_with_signals_blocked(ending)) {
      may_allocate = false;
    }
  }
  if (may_allocate) {
    write_profiles(ending);
  }
  record(EVENT_END, "");
  errno = saved_errno;
}
