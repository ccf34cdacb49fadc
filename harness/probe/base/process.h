/* What the probe knows about the process that it is in. */
#pragma once

#include "base/settings.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How the process came to run its program. */
enum lineage {
  /* It ran the program from its start. */
  STARTED,
  /* It is a child that has not called exec, and shares its parent's past. */
  FORKED,
  /* It is the child of daemon(), and carries the program on. */
  DAEMONIZED,
};

struct process {
  pid_t pid;
  /* harness knows it by this. base/identity.h says when it is not the pid. */
  pid_t id;
  /* In a copy that checks on the process's behalf, this is the copy's pid. */
  pid_t copy_pid;
  enum lineage lineage;
  /* It has called setsid, as a forked child does to become a daemon. */
  bool left_session;
  /* The main thread has called pthread_exit, so exit will run on a thread that
   * the runtime has forgotten. */
  bool main_thread_has_left;
  /* It goes on after the present leak check, which is for exec or daemon. */
  bool lives_on;
  /* Its options are not harness's own, so what was proven for other processes
   * may not hold for this one. */
  bool needs_own_canary;
  /* This is the program's main function, once the process has got that far. */
  void *main;
  char executable[PATH_MAX];
};

extern struct process process;

static inline pid_t current_pid(void) { return (pid_t)syscall(SYS_getpid); }
static inline pid_t current_tid(void) { return (pid_t)syscall(SYS_gettid); }

static inline bool on_main_thread(void) {
  return current_tid() == current_pid();
}

/* This is false in a vfork child, which borrows its parent's memory and so must
 * not change the probe's state. */
static inline bool in_own_process(void) {
  return settings.active && process.pid == current_pid();
}

/* Returns the id under which harness knows this process. A copy that checks on
 * a process's behalf goes by the id of that process. */
pid_t reported_pid(void);

/* The hooks behave differently while a leak check runs, because the runtime
 * then calls them too. These mark the thread that runs it. */
void mark_checking_thread(void);
void clear_checking_thread(void);
bool this_thread_is_checking(void);

/* Whether the runtime made this process during a check, to run a symbolizer. */
bool is_child_of_check(void);
