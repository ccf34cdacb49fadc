/* A worker thread takes its signal stack from malloc, as LLVM inside comgr has
 * it do, and ends. With an argument, another then overflows its own stack. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

enum { STACK_BYTES = 100000 };

void *volatile kept;

static void *replace_signal_stack(void *unused) {
  stack_t stack = {.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
  kept = stack.ss_sp;
  if (sigaltstack(&stack, NULL) != 0) {
    abort();
  }
  return unused;
}

static void *descend(void *depth) {
  void *volatile here = depth;
  return kept ? (char *)descend((char *)here + 1) + 1 : here;
}

static void run_thread(void *(*run)(void *)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, run, NULL) || pthread_join(thread, NULL)) {
    abort();
  }
}

int main(int count, char **arguments) {
  (void)arguments;
  run_thread(replace_signal_stack);
  if (count > 1) {
    run_thread(descend);
  }
  return 0;
}
