#include "hooks/fork.h"

#include "base/process.h"
#include "base/record.h"
#include "base/text.h"
#include "hooks/fibers.h"
#include "hooks/handles.h"
#include "hooks/profiles.h"
#include "leak/checker.h"
#include "leak/logs.h"
#include "leak/modules.h"
#include "leak/threads.h"

#include <errno.h>
#include <pthread.h>

/* The child has been entered ahead of the probe's own fork handler. */
static bool is_entered_early;

static void enter_child(void) {
  int saved_errno = errno;
  char buffer[24];
  struct text parent_pid = TEXT_IN(buffer);
  text_add_number(&parent_pid, (uint64_t)process.id);

  process.pid = current_pid();
  process.lineage = FORKED;
  clear_checking_thread();
  checker_after_fork();
  threads_after_fork();
  modules_after_fork();
  profiles_after_fork();
  fibers_after_fork();
  logs_retire();
  record(EVENT_FORK, parent_pid.data);
  errno = saved_errno;
}

void fork_enter_child_early(void) {
  if (settings.active && process.pid != current_pid()) {
    enter_child();
    is_entered_early = true;
  }
}

static void after_fork_in_child(void) {
  if (settings.active && !is_entered_early) {
    enter_child();
  }
  is_entered_early = false;
  handles_after_fork(true);
}

static void after_fork_in_parent(void) { handles_after_fork(false); }

static void before_fork(void) {
  is_entered_early = false;
  if (settings.active) {
    threads_before_fork();
  }
  handles_before_fork();
}

void fork_prepare(void) {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
