#include "base/copies.h"

#include "base/clock.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* With no flags, the copy sends no signal when it ends. Only a wait with __WALL
 * sees such a child. */
IN_CALLERS_FRAME long make_copy(void) {
  return syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
}

/* Returns false if the copy is still running after `patience_ms`. */
IN_CALLERS_FRAME bool wait_with_limit(long copy, int *status, int patience_ms) {
  for (int waited = 0; waited < patience_ms; waited++) {
    if (syscall(SYS_wait4, copy, status, __WALL | WNOHANG, NULL) != 0) {
      return true;
    }
    sleep_one_millisecond();
  }
  return false;
}

IN_CALLERS_FRAME void wait_without_limit(long copy, int *status) {
  long result;
  do {
    result = syscall(SYS_wait4, copy, status, __WALL, NULL);
  } while (result < 0 && errno == EINTR);
}

bool run_in_copy(bool (*run)(void *), void *argument, int patience_ms) {
  int status = -1;
  long copy = make_copy();
  if (copy < 0) {
    return false;
  }
  if (copy == 0) {
    syscall(SYS_exit_group, run(argument) ? 0 : 1);
  }

  if (patience_ms == NO_TIME_LIMIT) {
    wait_without_limit(copy, &status);
  } else if (!wait_with_limit(copy, &status, patience_ms)) {
    syscall(SYS_kill, copy, SIGKILL);
    wait_without_limit(copy, &status);
  }
  return status == 0;
}

int run_in_watched_copy(int (*run)(void *), bool (*is_stuck)(void *, int),
                        void *argument) {
  enum { STEP_MS = 10 };
  int status = -1;
  long copy = make_copy();
  if (copy < 0) {
    return COPY_DIED;
  }
  if (copy == 0) {
    syscall(SYS_exit_group, run(argument));
  }

  for (int waited = STEP_MS; !wait_with_limit(copy, &status, STEP_MS);
       waited += STEP_MS) {
    if (is_stuck(argument, waited)) {
      syscall(SYS_kill, copy, SIGKILL);
      wait_without_limit(copy, &status);
      return COPY_WAS_STUCK;
    }
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : COPY_DIED;
}
