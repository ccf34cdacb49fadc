/* A mock of libamdhip64.so: it leaks, calls libdrm, and calls a tool back. Each
 * leak has a size of its own, by which the tests know it. */
#include <pthread.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

static void *volatile sink;
static void (*callback)(void);

/* The mock of libdrm has this, where a test links the two. */
__attribute__((weak)) void drm_open(void);

NOINLINE void hip_leak(void) {
  sink = malloc(101);
  sink = NULL;
}

void hip_open_device(void) {
  drm_open();
  sink = NULL;
}

void hip_leak_200000_blocks(void) {
  for (int i = 0; i < 200000; i++) {
    sink = malloc(24);
  }
  sink = NULL;
}

/* Loses the only pointer to `block`, inside a block of its own. */
NOINLINE void hip_hold(void *block) {
  void *volatile *holder = malloc(108);
  holder[0] = block;
  sink = (void *)holder;
  sink = NULL;
}

void hip_subscribe(void (*subscriber)(void)) { callback = subscriber; }

NOINLINE void hip_dispatch(void) {
  callback();
  sink = NULL;
}

static void *work(void *unused) {
  hip_dispatch();
  return unused;
}

void hip_dispatch_on_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  pthread_join(thread, NULL);
}
