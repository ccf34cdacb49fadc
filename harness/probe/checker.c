/* Where the leak check runs. The thread that is leaving may be on a small, a
 * signal or a coroutine stack, and may even have been interrupted inside
 * malloc. So it hands the check to another, unless it is the main thread in an
 * ordinary exit. */
#include "probe.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { STACK_BYTES = 8 << 20, PATIENCE_SECONDS = 10 };

static _Atomic pid_t waiting_thread;
static _Atomic int is_done;
static __typeof__(pthread_create) *runtimes_pthread_create;

void checker_prepare(void) {
  /* The runtime must know the thread, and may come before the probe in the
   * search order. */
  runtimes_pthread_create = dlsym(RTLD_DEFAULT, "pthread_create");
}

void checker_reset_after_fork(void) { waiting_thread = 0; }

/* On a fresh stack, which holds no stale pointer. It inherits the caller's
 * signal mask. */
bool start_thread(void *(*run)(void *)) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
  long stack = syscall(SYS_mmap, NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       flags, -1, 0L);
  pthread_attr_t attributes;
  pthread_t thread;
  return stack != -1 && runtimes_pthread_create &&
         !pthread_attr_init(&attributes) &&
         !pthread_attr_setstack(&attributes, (void *)stack, STACK_BYTES) &&
         !runtimes_pthread_create(&thread, &attributes, run, NULL);
}

/* It ends only if the process lives on: after `pthread_exit` in main, a
 * thread's end calls exit again. */
static void *check_and_tell(void *unused) {
  check_leaks(false);
  is_done = 1;
  syscall(SYS_futex, &is_done, FUTEX_WAKE_PRIVATE, 1);
  while (!process.lives_on)
    syscall(SYS_ppoll, NULL, 0L, NULL, NULL);
  return unused;
}

static bool check_on_thread(void) {
  is_done = 0;
  /* A traced thread cannot be scanned. Left to itself the runtime says so,
   * where a second thread would see false leaks. */
  if (status_number("TracerPid") || !start_thread(check_and_tell))
    return check_leaks(false), true;
  wipe_vector_registers();
  bool has_begun = false;
  for (int tenths = 0; !is_done; tenths++) {
    has_begun = has_begun || check_has_stopped_the_world();
    if (!has_begun && tenths == 10 * PATIENCE_SECONDS)
      return record("stuck", ""), false;
    syscall(SYS_futex, &is_done, FUTEX_WAIT_PRIVATE, 0,
            &(struct timespec){0, 100000000});
  }
  return true;
}

static bool check_for_the_original(void *unused) {
  (void)unused;
  process.copy_pid = current_pid();
  check_leaks(true);
  return true;
}

/* The caller has blocked all signals. Returns false if the allocator is locked
 * for good. */
bool run_leak_check(bool may_be_in_handler, bool is_plain_exit) {
  bool has_ended = true;
  for (pid_t nobody = 0;
       !atomic_compare_exchange_strong(&waiting_thread, &nobody, current_tid());
       nobody = 0)
    syscall(SYS_nanosleep, &(struct timespec){0, 1000000}, NULL);
  bool has_room = stack_has_room(), is_at_ease = has_room &&
                                                 !may_be_in_handler &&
                                                 !process.main_thread_has_left;
  if (is_at_ease && is_plain_exit && current_tid() == current_pid()) {
    wipe_stack();
    check_leaks(true);
  } else if (is_at_ease && process.lives_on && copy_would_be_whole() &&
             run_in_copy(check_for_the_original, NULL, 0)) {
    /* Here, clang's symbolizer would have stayed a child, and held two
     * descriptors. */
  } else {
    /* From this thread if it can, so that the canary also exposes a
     * __lsan_disable that was left on. */
    if (has_room && !process.main_thread_has_left)
      canary_plant_if_due();
    else if (!runtime_tracks_this_thread())
      record("untracked", "");
    if (!has_room)
      wipe_below_interrupted_code();
    wipe_stack();
    has_ended = check_on_thread();
  }
  waiting_thread = 0;
  return has_ended;
}
