/* A mock of what rocprofv3's preloaded library does to SIGINT. Every action is
 * replaced by a one-shot handler, which finalizes, calls the program's handler
 * if that takes three arguments, and raises the signal again. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static void (*chained)(int, siginfo_t *, void *);
static atomic_flag has_begun = ATOMIC_FLAG_INIT;
static atomic_bool has_ended;

static void finalize_and_raise(int number, siginfo_t *info, void *context) {
  if (!atomic_flag_test_and_set(&has_begun)) {
    (void)!write(STDOUT_FILENO, "finalized\n", 10);
    if (chained) {
      chained(number, info, context);
    }
    has_ended = 1;
  }
  /* The real one uses std::call_once, in which a second caller waits. */
  while (!has_ended) {
    usleep(1000);
  }
  raise(number);
}

int sigaction(int number, const struct sigaction *wanted,
              struct sigaction *old) {
  __typeof__(sigaction) *next = dlsym(RTLD_NEXT, "sigaction");
  if (number != SIGINT || !wanted) {
    return next(number, wanted, old);
  }
  if (wanted->sa_flags & SA_SIGINFO) {
    chained = wanted->sa_sigaction;
  }
  struct sigaction replaced = *wanted;
  replaced.sa_sigaction = finalize_and_raise;
  replaced.sa_flags |= SA_SIGINFO | (int)SA_RESETHAND;
  return next(number, &replaced, old);
}
