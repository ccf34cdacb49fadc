/* Leaks that a check could easily lose, and checks that a program runs itself.
 * It does what its arguments say, in order. */
#include <sanitizer/lsan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define NOINLINE __attribute__((noinline))

static void *volatile sink;

/* Each name holds a word that could be taken for the sign of a system library.
 */
NOINLINE void parseAndSetFilename(void) {
  sink = malloc(301);
  sink = NULL;
}

NOINLINE void cache_tls_get_addr(void) {
  sink = malloc(302);
  sink = NULL;
}

NOINLINE void vendor_leak(void) {
  sink = malloc(100);
  sink = NULL;
}

static void leak_on_fiber(void) {
  sink = malloc(303);
  sink = NULL;
}

static void tidy_on_fiber(void) {
  sink = malloc(304);
  free(sink);
  sink = NULL;
}

static void run_fiber(void (*body)(void)) {
  enum { STACK_BYTES = 1 << 18 };
  ucontext_t caller;
  ucontext_t fiber;
  void *stack = malloc(STACK_BYTES);
  getcontext(&fiber);
  fiber.uc_stack.ss_sp = stack;
  fiber.uc_stack.ss_size = STACK_BYTES;
  fiber.uc_link = &caller;
  makecontext(&fiber, body, 0);
  swapcontext(&caller, &fiber);
  free(stack);
}

/* Overwrites stale pointers, which would hide a leak from a check of its own.
 */
static NOINLINE void wipe_stack(void) {
  volatile char area[16384];
  for (size_t i = 0; i < sizeof area; i++) {
    area[i] = 0;
  }
}

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    const char *step = argv[i];
    if (strcmp(step, "filename") == 0) {
      parseAndSetFilename();
    } else if (strcmp(step, "tls") == 0) {
      cache_tls_get_addr();
    } else if (strcmp(step, "canary-size") == 0) {
      for (volatile int block = 0; block < 4; block++) {
        sink = malloc(90007);
      }
      sink = NULL;
    } else if (strcmp(step, "vendor-leak") == 0) {
      vendor_leak();
    } else if (strcmp(step, "fiber-leak") == 0) {
      run_fiber(leak_on_fiber);
    } else if (strcmp(step, "fiber") == 0) {
      run_fiber(tidy_on_fiber);
    } else if (strcmp(step, "recoverable-check") == 0) {
      wipe_stack();
      if (__lsan_do_recoverable_leak_check() != 0) {
        return 3;
      }
    } else if (strcmp(step, "final-check") == 0) {
      wipe_stack();
      __lsan_do_leak_check();
    } else {
      return 70;
    }
  }
  return 0;
}
