/* Hooks sigaltstack, to give ASan its signal stack back before a thread ends.
 *
 * ASan maps one for each thread, and at the thread's end unmaps whichever is
 * installed. If that came from malloc, as it does once comgr's LLVM has
 * compiled on the thread, the process dies. The option use_sigaltstack=0 avoids
 * that too, but a stack overflow then ends a process without a report. */
#include "base/compiler.h"
#include "base/process.h"
#include "leak/runtime.h"

#include <pthread.h>
#include <signal.h>

/* A thread's value is the start of the first stack that it replaced. */
static pthread_key_t replaced;
static bool has_key;
/* All of ASan's signal stacks have one size. */
static _Atomic size_t replaced_size;

/* ASan's own destructor waits for the last round, so this one comes first. */
static void put_back(void *start) {
  stack_t stack = {.ss_sp = start, .ss_size = replaced_size};
  syscall(SYS_sigaltstack, &stack, NULL);
}

static void create_key(void) {
  has_key = pthread_key_create(&replaced, put_back) == 0;
}

static void remember_installed_stack(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  stack_t installed;
  if (syscall(SYS_sigaltstack, NULL, &installed) != 0 ||
      (installed.ss_flags & SS_DISABLE)) {
    return;
  }
  pthread_once(&once, create_key);
  if (has_key && !pthread_getspecific(replaced)) {
    replaced_size = installed.ss_size;
    pthread_setspecific(replaced, installed.ss_sp);
  }
}

/* The runtimes call this while they start, when dlsym is not safe yet. */
EXPORT int sigaltstack(const stack_t *restrict stack, stack_t *restrict old) {
  if (runtime.asan_init && stack && !(stack->ss_flags & SS_DISABLE) &&
      !on_main_thread()) {
    remember_installed_stack();
  }
  return (int)syscall(SYS_sigaltstack, stack, old);
}
