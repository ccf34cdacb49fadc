#include "hooks/pthreads.h"

#include "base/compiler.h"
#include "base/next.h"
#include "base/process.h"
#include "hooks/fork.h"
#include "leak/runtime.h"
#include "leak/threads.h"
#include "leak/wipe.h"

#include <pthread.h>
#include <stdatomic.h>

DECLARE_NEXT(pthread_create);
DECLARE_NEXT(pthread_exit);

void pthreads_prepare(void) { RESOLVE_NEXT(pthread_create); }

/* What a new thread is to run, from pthread_create until it has started. */
struct start {
  _Atomic bool is_taken;
  void *(*run)(void *);
  void *argument;
  /* This is 0 for a thread with the default attributes. */
  size_t stack_bytes;
};

enum { MAX_STARTING_THREADS = 256 };
static struct start starts[MAX_STARTING_THREADS];

static struct start *take_start(void) {
  for (size_t i = 0; i < MAX_STARTING_THREADS; i++) {
    if (!atomic_exchange(&starts[i].is_taken, true)) {
      return &starts[i];
    }
  }
  return NULL;
}

/* The argument is cleared, since a leak check would take it for a root. */
static void release_start(struct start *start) {
  start->argument = NULL;
  start->is_taken = false;
}

/* The thread tells its own handle, because the creator's copy may be freed as
 * soon as the thread runs. The tail call leaves no frame below its stack. */
static void *remember_then_run(void *taken) {
  struct start *start = taken;
  threads_remember_caller();
  wipe_note_stack_size(start->stack_bytes);
  void *(*run)(void *) = start->run;
  void *argument = start->argument;
  release_start(start);
  return run(argument);
}

static bool has_own_stack(const pthread_attr_t *attributes) {
  void *lowest = NULL;
  size_t bytes = 0;
  pthread_attr_getstack(attributes, &lowest, &bytes);
  return (uintptr_t)lowest + bytes != 0;
}

static int create_as_given(pthread_t *thread, const pthread_attr_t *attributes,
                           struct start *start) {
  return NEXT(pthread_create)(thread, attributes, remember_then_run, start);
}

/* A plain copy of the attributes will do, since it is never destroyed. */
static int create_on_fresh_stack(pthread_t *thread, pthread_attr_t attributes,
                                 struct start *start) {
  size_t bytes;
  if (!has_own_stack(&attributes) &&
      pthread_attr_getstacksize(&attributes, &bytes) == 0) {
    pthread_attr_setstacksize(&attributes, threads_size_for_fresh_stack(bytes));
  }
  return create_as_given(thread, &attributes, start);
}

static int create(pthread_t *thread, const pthread_attr_t *attributes,
                  struct start *start) {
  if (threads_were_lost() && attributes) {
    return create_on_fresh_stack(thread, *attributes, start);
  }
  pthread_attr_t defaults;
  if (!threads_were_lost() || pthread_getattr_default_np(&defaults) != 0) {
    return create_as_given(thread, attributes, start);
  }
  int error = create_on_fresh_stack(thread, defaults, start);
  pthread_attr_destroy(&defaults);
  return error;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*run)(void *), void *argument) {
  struct start *start = NULL;
  if (process_checks_leaks()) {
    fork_enter_child_early();
    threads_before_create();
    start = take_start();
  }
  /* This tail call keeps the probe out of the stack that a runtime stores for
   * the thread's creation. */
  if (!start) {
    return NEXT(pthread_create)(thread, attributes, run, argument);
  }
  start->run = run;
  start->argument = argument;
  start->stack_bytes = 0;
  if (attributes) {
    pthread_attr_getstacksize(attributes, &start->stack_bytes);
  }
  int error = create(thread, attributes, start);
  if (error) {
    release_start(start);
  }
  return error;
}

EXPORT void pthread_exit(void *result) {
  if (settings.active && on_main_thread()) {
    process.main_thread_has_left = true;
  }
  NEXT(pthread_exit)(result);
  __builtin_unreachable();
}
