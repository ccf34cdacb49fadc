#include "leak/threads.h"

#include "base/files.h"
#include "base/procfs.h"
#include "leak/runtime.h"

#include <errno.h>
#include <stdatomic.h>
#include <time.h>

enum { MAX_THREADS = 1024 };

/* This is the top of the main thread's stack. */
extern void *__libc_stack_end;

/* A thread's handle points at the top of its stack. libc reuses stacks, and so
 * handles. The first zero ends the list. */
static _Atomic uintptr_t handles[MAX_THREADS];
static _Atomic bool was_alive[MAX_THREADS];
static _Atomic bool is_inherited[MAX_THREADS];
static bool is_main_stack_inherited;

void threads_remember(pthread_t thread) {
  uintptr_t handle = (uintptr_t)thread;
  for (size_t i = 0; i < MAX_THREADS; i++) {
    uintptr_t found = 0;
    bool was_free = atomic_compare_exchange_strong(&handles[i], &found, handle);
    if (was_free || found == handle) {
      /* From now on, this stack holds the process's own past. */
      is_inherited[i] = false;
      return;
    }
  }
}

bool threads_are_absent(void) { return !handles[0]; }

bool copy_would_be_whole(void) {
  return threads_are_absent() && status_number("Threads") == 1 &&
         !withholds_memory_from_copies();
}

/* Any system call that reads a path tells whether an address is readable. */
static bool is_readable(uintptr_t address) {
  return file_allows((const char *)address, F_OK) || errno != EFAULT;
}

/* A finished thread's stack may be unmapped by now, and its descriptor with it.
 * If not, the stack holds only stale pointers. */
static bool is_alive(uintptr_t handle) {
  clockid_t clock;
  return is_readable(handle) && is_readable(handle + 1024) &&
         pthread_getcpuclockid((pthread_t)handle, &clock) == 0;
}

void threads_before_fork(void) {
  int saved_errno = errno;
  for (size_t i = 0; i < MAX_THREADS && handles[i]; i++) {
    was_alive[i] = is_alive(handles[i]);
  }
  errno = saved_errno;
}

void threads_after_fork(void) {
  uintptr_t forking_thread = (uintptr_t)pthread_self();
  for (size_t i = 0; i < MAX_THREADS && handles[i]; i++) {
    if (handles[i] == forking_thread) {
      is_inherited[i] = false;
      is_main_stack_inherited = true;
    } else if (was_alive[i]) {
      is_inherited[i] = true;
    }
  }
}

static void keep_stack(uintptr_t top) {
  enum { THREAD_DESCRIPTOR_BYTES = 4096 };
  struct address_range stack = mapping_around(top);
  if (stack.end > top + THREAD_DESCRIPTOR_BYTES) {
    stack.end = top + THREAD_DESCRIPTOR_BYTES;
  }
  if (stack.end && runtime.add_root_region) {
    runtime.add_root_region((const void *)stack.start, stack.end - stack.start);
  }
}

void threads_keep_inherited_stacks(void) {
  for (size_t i = 0; i < MAX_THREADS && handles[i]; i++) {
    if (is_inherited[i]) {
      keep_stack(handles[i]);
    }
  }
  if (is_main_stack_inherited) {
    keep_stack((uintptr_t)__libc_stack_end);
  }
}
