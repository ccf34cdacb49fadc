#include "leak/checker.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/copies.h"
#include "base/process.h"
#include "base/procfs.h"
#include "base/record.h"
#include "leak/canary.h"
#include "leak/check.h"
#include "leak/threads.h"
#include "leak/tracking.h"
#include "leak/wipe.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { STACK_BYTES = 8 << 20 };

/* This is the thread whose check is under way, or 0. It serves as a lock. */
static _Atomic pid_t leaving_thread;
/* The checking thread sets this futex when it has finished. */
static _Atomic int is_done;
static __typeof__(pthread_create) *first_pthread_create;

void checker_prepare(void) {
  /* The runtime must know the thread, and may come before the probe in the
   * search order. */
  first_pthread_create = dlsym(RTLD_DEFAULT, "pthread_create");
}

void checker_after_fork(void) { leaving_thread = 0; }

bool start_thread(void *(*run)(void *)) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
  long stack = syscall(SYS_mmap, NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       flags, -1, 0L);
  if (stack == -1 || !first_pthread_create) {
    return false;
  }
  pthread_attr_t attributes;
  pthread_t thread;
  return pthread_attr_init(&attributes) == 0 &&
         pthread_attr_setstack(&attributes, (void *)stack, STACK_BYTES) == 0 &&
         first_pthread_create(&thread, &attributes, run, NULL) == 0;
}

/* This thread ends only if the process lives on. After pthread_exit in main,
 * the end of the last thread would call exit a second time. */
static void *check_and_wake_waiter(void *unused) {
  check_leaks();
  is_done = 1;
  syscall(SYS_futex, &is_done, FUTEX_WAKE_PRIVATE, 1);
  while (!process.lives_on) {
    syscall(SYS_ppoll, NULL, 0L, NULL, NULL);
  }
  return unused;
}

/* A check may take any time once it has begun. Returns false if it never gets
 * the allocator's locks, which the waiting thread itself may hold. */
IN_CALLERS_FRAME bool wait_for_checking_thread(void) {
  enum { STEP_MS = 100, PATIENCE_STEPS = 10000 / STEP_MS };
  bool has_begun = false;
  for (int step = 0; !is_done; step++) {
    has_begun = has_begun || check_has_stopped_the_world();
    if (!has_begun && step == PATIENCE_STEPS) {
      record(EVENT_STUCK, "");
      return false;
    }
    struct timespec timeout = {0, STEP_MS * NANOSECONDS_PER_MILLISECOND};
    syscall(SYS_futex, &is_done, FUTEX_WAIT_PRIVATE, 0, &timeout);
  }
  return true;
}

IN_CALLERS_FRAME bool check_on_new_thread(bool has_space) {
  /* The canary comes from this thread if it can, so that it also exposes a
   * __lsan_disable that was left on. */
  if (has_space && !process.main_thread_has_left) {
    canary_plant_if_due();
  } else if (!runtime_tracks_this_thread()) {
    record(EVENT_UNTRACKED, "");
  }
  if (!has_space) {
    wipe_below_interrupted_code();
  }
  wipe_stack();

  is_done = 0;
  /* A traced thread cannot be scanned. A check on that thread says so, where
   * one on a second thread would see false leaks. */
  if (status_number("TracerPid") || !start_thread(check_and_wake_waiter)) {
    check_leaks();
    return true;
  }
  wipe_vector_registers();
  return wait_for_checking_thread();
}

static bool check_for_the_original(void *unused) {
  (void)unused;
  process.copy_pid = current_pid();
  check_leaks();
  return true;
}

/* A process that lives on is better checked in a copy. In the process itself,
 * the runtime needs its symbolizer, and ignored blocks stay ignored. Returns
 * whether the copy did the check. */
IN_CALLERS_FRAME bool try_check_in_copy(void) {
  return process.lives_on && copy_would_be_whole() &&
         run_in_copy(check_for_the_original, NULL, NO_TIME_LIMIT);
}

IN_CALLERS_FRAME void wait_for_turn(void) {
  for (;;) {
    pid_t nobody = 0;
    if (atomic_compare_exchange_strong(&leaving_thread, &nobody,
                                       current_tid())) {
      return;
    }
    sleep_one_millisecond();
  }
}

bool run_leak_check(bool may_be_in_handler, bool is_plain_exit) {
  wait_for_turn();
  bool has_space = has_stack_space();
  bool is_safe_to_fork =
      has_space && !may_be_in_handler && !process.main_thread_has_left;
  bool has_returned = true;
  if (is_safe_to_fork && is_plain_exit && on_main_thread()) {
    wipe_stack();
    check_leaks();
  } else if (!is_safe_to_fork || !try_check_in_copy()) {
    has_returned = check_on_new_thread(has_space);
  }
  leaving_thread = 0;
  return has_returned;
}
