#include "hooks/pthreads.h"

#include "base/compiler.h"
#include "base/next.h"
#include "base/process.h"
#include "leak/runtime.h"
#include "leak/threads.h"

#include <pthread.h>

DECLARE_NEXT(pthread_create);
DECLARE_NEXT(pthread_exit);

void pthreads_prepare(void) { RESOLVE_NEXT(pthread_create); }

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*run)(void *), void *argument) {
  /* This tail call keeps the probe out of the stack that a runtime stores for
   * the thread's creation. */
  if (!process_checks_leaks()) {
    return NEXT(pthread_create)(thread, attributes, run, argument);
  }
  int error = NEXT(pthread_create)(thread, attributes, run, argument);
  if (!error) {
    threads_remember(*thread);
  }
  return error;
}

EXPORT void pthread_exit(void *result) {
  if (on_main_thread()) {
    process.main_thread_has_left = true;
  }
  NEXT(pthread_exit)(result);
  __builtin_unreachable();
}
