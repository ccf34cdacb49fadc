/* The ways in which a process ends by itself. The runtimes check for leaks on
 * only one of them. */
#include "probe.h"

#include <signal.h>
#include <stdlib.h>

DECLARE_NEXT(exit);
DECLARE_NEXT(_exit);
DECLARE_NEXT(quick_exit);
DECLARE_NEXT(daemon);

/* A child that only forked holds its parent's heap, and may hold its parent's
 * locks. */
static bool is_checked_at(enum ending ending) {
  if (process.lineage != FORKED || ending == BY_EXIT)
    return true;
  return ending == BY_IMMEDIATE_EXIT && process.left_session &&
         threads_are_absent();
}

/* Runs the leak check, and records that this image has nothing more to run. Its
 * frame is kept small: it lies over dead ones, and is not wiped. */
void finish(enum ending ending) {
  if (!in_own_process() || this_thread_is_checking())
    return;
  int saved_errno = errno;
  bool may_allocate = process.lineage != FORKED || threads_are_absent();
  record_modules();
  if (checking_leaks() && is_checked_at(ending)) {
    /* Without us the process would be gone by now, so its timers and signals
     * must not reach it. */
    uint64_t all = UINT64_MAX, blocked = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &blocked, sizeof all);
    process.lives_on = ending == BY_EXEC || ending == BY_DAEMON;
    wipe_stack();
    may_allocate &= run_leak_check(blocked != 0, ending == BY_EXIT);
    if (process.lives_on)
      syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof all);
  } else if (runtime.module && process.lineage != FORKED) {
    logs_divert(STDERR_FILENO); /* only to learn where the log went */
    logs_restore();
  }
  if (may_allocate && ending != BY_EXIT)
    profiles_flush();
  if (may_allocate && ending == BY_EXIT && process.lineage == STARTED)
    profiles_rewrite_late_ones();
  record("end", "");
  errno = saved_errno;
}

void after_destructors(int status, void *unused);
WIPED_ENTRY(after_destructors, finish_exit);
__asm__(".hidden after_destructors");
ENTRY_BODY void finish_exit(int status, void *unused) {
  (void)status, (void)unused;
  finish(BY_EXIT);
}

static void after_quick_exit_handlers(void) { finish(BY_IMMEDIATE_EXIT); }

WIPED_ENTRY(exit, exit_hook);
ENTRY_BODY void exit_hook(int status) {
  if (settings.active && checking_leaks())
    wipe_stack();
  NEXT(exit)(status);
  __builtin_unreachable();
}

WIPED_ENTRY(_exit, immediate_exit_hook);
WIPED_ENTRY(_Exit, immediate_exit_hook);
ENTRY_BODY void immediate_exit_hook(int status) {
  finish(BY_IMMEDIATE_EXIT);
  NEXT(_exit)(status);
  __builtin_unreachable();
}

WIPED_ENTRY(quick_exit, quick_exit_hook);
ENTRY_BODY void quick_exit_hook(int status) {
  if (settings.active && checking_leaks())
    wipe_stack();
  NEXT(quick_exit)(status);
  __builtin_unreachable();
}

/* The parent leaves through an _exit that cannot be interposed. The child
 * carries the program on. */
WIPED_ENTRY(daemon, daemon_hook);
ENTRY_BODY int daemon_hook(int keep_directory, int keep_streams) {
  pid_t parent = current_pid();
  enum lineage lineage = process.lineage;
  finish(BY_DAEMON);
  int result = NEXT(daemon)(keep_directory, keep_streams);
  if (!settings.active)
    return result;
  if (current_pid() == parent)
    record("resumed", "");
  if (current_pid() != parent && lineage != FORKED) {
    process.lineage = DAEMONIZED;
    stop_prepare();
  }
  return result;
}

EXPORT pid_t setsid(void) {
  pid_t session = (pid_t)syscall(SYS_setsid);
  if (session > 0 && in_own_process())
    process.left_session = true;
  return session;
}

/* Handlers run in reverse order, so these, registered before the loader's, run
 * last. */
void endings_prepare(void) {
  (void)NEXT(exit), (void)NEXT(_exit);
  on_exit(after_destructors, NULL);
  at_quick_exit(after_quick_exit_handlers);
}
