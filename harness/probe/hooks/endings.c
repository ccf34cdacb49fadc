#include "hooks/endings.h"

#include "base/compiler.h"
#include "base/next.h"
#include "base/process.h"
#include "base/record.h"
#include "hooks/finish.h"
#include "hooks/sandbox.h"
#include "hooks/stop.h"
#include "leak/wipe.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

DECLARE_NEXT(exit);
DECLARE_NEXT(_exit);
DECLARE_NEXT(quick_exit);
DECLARE_NEXT(daemon);

/* The entry's own wipe covers the frames that lead to the exit handlers. No
 * more is wiped before those have run, since they may read frames that lie
 * below. */
WIPED_ENTRY(exit, exit_hook);
ENTRY_BODY void exit_hook(int status) {
  NEXT(exit)(status);
  __builtin_unreachable();
}

void after_destructors(int status, void *unused);
HIDDEN_WIPED_ENTRY(after_destructors, finish_after_destructors);
ENTRY_BODY void finish_after_destructors(int status, void *unused) {
  (void)status;
  (void)unused;
  sandbox_before_exit();
  finish_image(BY_EXIT);
}

WIPED_ENTRY(quick_exit, quick_exit_hook);
ENTRY_BODY void quick_exit_hook(int status) {
  NEXT(quick_exit)(status);
  __builtin_unreachable();
}

static void after_quick_exit_handlers(void) { finish_image(BY_IMMEDIATE_EXIT); }

WIPED_ENTRY(_exit, immediate_exit_hook);
WIPED_ENTRY(_Exit, immediate_exit_hook);
ENTRY_BODY void immediate_exit_hook(int status) {
  finish_image(BY_IMMEDIATE_EXIT);
  NEXT(_exit)(status);
  __builtin_unreachable();
}

/* The parent leaves through an _exit that cannot be interposed, so it is
 * checked first. The child carries the program on. */
WIPED_ENTRY(daemon, daemon_hook);
ENTRY_BODY int daemon_hook(int keep_directory, int keep_streams) {
  if (!settings.active) {
    return NEXT(daemon)(keep_directory, keep_streams);
  }
  pid_t parent = current_pid();
  enum lineage parent_lineage = process.lineage;
  finish_image(BY_DAEMON);
  int result = NEXT(daemon)(keep_directory, keep_streams);
  if (current_pid() == parent) {
    record(EVENT_RESUMED, "");
  } else if (parent_lineage != FORKED) {
    process.lineage = DAEMONIZED;
    stop_prepare();
  }
  return result;
}

EXPORT pid_t setsid(void) {
  pid_t session = (pid_t)syscall(SYS_setsid);
  if (session > 0 && in_own_process()) {
    process.left_session = true;
  }
  return session;
}

void endings_prepare(void) {
  RESOLVE_NEXT(exit);
  RESOLVE_NEXT(_exit);
  /* Handlers run in reverse order. These are registered before the loader's,
   * which runs the destructors, and so they run last. */
  on_exit(after_destructors, NULL);
  at_quick_exit(after_quick_exit_handlers);
}
