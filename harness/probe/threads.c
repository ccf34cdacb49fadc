/* A forked child has its parent's heap but only one of its threads. What the
 * others held would look leaked, so their stacks become roots for the child's
 * leak check. */
#include "probe.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

enum { MAX_THREADS = 1024 };

extern void *__libc_stack_end;

/* A thread's handle points at the top of its stack. libc reuses stacks, and so
 * handles. */
static _Atomic uintptr_t handles[MAX_THREADS];
static _Atomic bool was_alive[MAX_THREADS], is_inherited[MAX_THREADS];
static bool inherited_main_stack;

DECLARE_NEXT(pthread_create);
DECLARE_NEXT(pthread_exit);

static void remember(uintptr_t handle) {
  for (size_t i = 0; i < MAX_THREADS; i++) {
    uintptr_t found = 0;
    if (!atomic_compare_exchange_strong(&handles[i], &found, handle) &&
        found != handle)
      continue;
    is_inherited[i] = false; /* the stack now holds this process's own past */
    return;
  }
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*run)(void *), void *argument) {
  if (!checking_leaks())
    return NEXT(pthread_create)(thread, attributes, run, argument);
  int error = NEXT(pthread_create)(thread, attributes, run, argument);
  if (!error)
    remember((uintptr_t)*thread);
  return error;
}

EXPORT void pthread_exit(void *result) {
  if (current_tid() == current_pid())
    process.main_thread_has_left = true;
  NEXT(pthread_exit)(result);
  __builtin_unreachable();
}

/* Any call that reads a path tells whether an address is readable. */
static bool is_readable(uintptr_t address) {
  return syscall(SYS_faccessat, AT_FDCWD, address, F_OK) == 0 ||
         errno != EFAULT;
}

/* A finished thread's stack may be unmapped by now. If not, it holds only stale
 * pointers. */
static bool is_alive(uintptr_t handle) {
  clockid_t clock;
  return is_readable(handle) && is_readable(handle + 1024) &&
         pthread_getcpuclockid((pthread_t)handle, &clock) == 0;
}

/* In the parent: the child's libc marks every other thread as finished. */
void threads_before_fork(void) {
  int saved_errno = errno;
  for (size_t i = 0; i < MAX_THREADS && handles[i]; i++)
    was_alive[i] = is_alive(handles[i]);
  errno = saved_errno;
}

void threads_note_fork(void) {
  uintptr_t forking_thread = (uintptr_t)pthread_self();
  for (size_t i = 0; i < MAX_THREADS && handles[i]; i++) {
    is_inherited[i] =
        (is_inherited[i] || was_alive[i]) && handles[i] != forking_thread;
    inherited_main_stack |= handles[i] == forking_thread;
  }
}

bool threads_are_absent(void) { return !handles[0]; }

static void keep_stack(uintptr_t top) {
  enum { THREAD_DESCRIPTOR_BYTES = 4096 };
  struct address_range stack = mapping_around(top);
  if (stack.end > top + THREAD_DESCRIPTOR_BYTES)
    stack.end = top + THREAD_DESCRIPTOR_BYTES;
  if (stack.end && runtime.add_root_region)
    runtime.add_root_region((const void *)stack.start, stack.end - stack.start);
}

void threads_keep_inherited_stacks(void) {
  for (size_t i = 0; i < MAX_THREADS && handles[i]; i++)
    if (is_inherited[i])
      keep_stack(handles[i]);
  if (inherited_main_stack)
    keep_stack((uintptr_t)__libc_stack_end);
}

void threads_prepare(void) { (void)NEXT(pthread_create); }
