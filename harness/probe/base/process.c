#include "base/process.h"

#include "base/identity.h"

struct process process;

static _Atomic pid_t checking_thread;

pid_t reported_pid(void) {
  pid_t pid = current_pid();
  if (pid != process.pid && pid != process.copy_pid) {
    /* This is a vfork child, which must keep nothing in memory. */
    return identity_claim();
  }
  return process.id ? process.id : process.pid;
}

void mark_checking_thread(void) { checking_thread = current_tid(); }

void clear_checking_thread(void) { checking_thread = 0; }

bool this_thread_is_checking(void) {
  return checking_thread && checking_thread == current_tid();
}

/* After fork() the mark is cleared. So a child that still has it was made with
 * a raw system call, by the runtime or as one of the probe's copies. */
bool is_child_of_check(void) {
  return checking_thread && current_pid() != process.pid &&
         current_pid() != process.copy_pid;
}
