/* Gives its runtime something to say, as its argument names. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

size_t __sanitizer_get_allocated_size(const volatile void *block);
void __sanitizer_report_error_summary(const char *line);
void __sanitizer_finish_switch_fiber(void *fake_stack, const void **bottom,
                                     size_t *size) __attribute__((weak));

static char *volatile block;

static void *wait_forever(void *unused) {
  pause();
  return unused;
}

static void *return_at_once(void *unused) { return unused; }

static void do_nothing(void) {}

static int start_thread_in_child(void) {
  pthread_t thread;
  if (fork() == 0) {
    pthread_create(&thread, NULL, return_at_once, NULL);
    exit(pthread_join(thread, NULL));
  }
  return wait(NULL) < 0;
}

static int switch_context(void) {
  static char stack[1 << 16];
  static ucontext_t outer, inner;
  getcontext(&inner);
  inner.uc_stack.ss_sp = stack;
  inner.uc_stack.ss_size = sizeof stack;
  inner.uc_link = &outer;
  makecontext(&inner, do_nothing, 0);
  return swapcontext(&outer, &inner);
}

int main(int count, char **words) {
  const char *step = words[count - 1];
  pthread_t thread;
  if (strcmp(step, "thread-then-fork") == 0) {
    pthread_create(&thread, NULL, wait_forever, NULL);
    return start_thread_in_child() || pthread_detach(thread);
  }
  if (strcmp(step, "fork-then-thread") == 0) {
    int status = start_thread_in_child();
    pthread_create(&thread, NULL, return_at_once, NULL);
    return status || pthread_join(thread, NULL);
  }
  if (strcmp(step, "grow") == 0) {
    block = malloc(80 << 20);
    memset(block, 1, 80 << 20);
    /* The runtime looks at the size ten times a second. */
    sleep(1);
    free(block);
  } else if (strcmp(step, "context") == 0) {
    return switch_context();
  } else if (strcmp(step, "remark") == 0) {
    __sanitizer_report_error_summary("half of the work is done");
  } else if (strcmp(step, "stray-switch") == 0) {
    __sanitizer_finish_switch_fiber(NULL, NULL, NULL);
  } else if (strcmp(step, "size-of-global") == 0) {
    return __sanitizer_get_allocated_size(&block) == 0;
  }
  return 0;
}
