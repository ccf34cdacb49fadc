/* Emits roctx ranges and marks from two threads. They drive a tool on the real
 * SDK, and need no GPU. */
#include <pthread.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 50 };

static void *emit_markers(void *unused) {
  for (int step = 0; step < STEPS; step++) {
    roctxRangePushA("step");
    roctxMarkA("halfway");
    roctxRangePop();
  }
  return unused;
}

int main(void) {
  /* The first call loads the SDK and the tools. */
  roctxMarkA("start");
  pthread_t other;
  if (pthread_create(&other, NULL, emit_markers, NULL))
    return EXIT_FAILURE;
  emit_markers(NULL);
  pthread_join(other, NULL);
  puts("markers: done");
  return EXIT_SUCCESS;
}
