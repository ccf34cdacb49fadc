/* A mock of rocprofv3's tool library. Like the real one, it wraps sigaction and
 * finds the next one under a once-guard. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

static __typeof__(sigaction) *next_sigaction;

static void find_next(void) { next_sigaction = dlsym(RTLD_NEXT, "sigaction"); }

int sigaction(int number, const struct sigaction *action,
              struct sigaction *old_action) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_next);
  return next_sigaction(number, action, old_action);
}
