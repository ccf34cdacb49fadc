/* Acquires and releases in a loop, for the benchmark: THREADS PAIRS KIND. The
 * kind `malloc` uses the heap, and any other the mock of mock_handles.c. */
#include "mock_handles.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 64, HELD = 64, CALL_DEPTH = 8 };

static long pairs;
static int uses_heap;

/* Each thread holds some handles, and works a few calls deep, as programs do.
 */
__attribute__((noinline)) static void work_below(int depth) {
  if (depth > 0) {
    work_below(depth - 1);
    __asm__ volatile("");
    return;
  }
  handle held[HELD] = {NULL};
  for (long i = 0; i < pairs + HELD; i++) {
    handle *slot = &held[i % HELD];
    if (uses_heap) {
      free(*slot);
      *slot = i < pairs ? malloc(64) : NULL;
    } else if (hipFree(*slot) || hipMalloc(slot, i < pairs ? 64 : 0)) {
      abort();
    }
  }
}

static void *work(void *unused) {
  work_below(CALL_DEPTH);
  return unused;
}

int main(int argc, char **argv) {
  pthread_t threads[MAX_THREADS];
  int count = atoi(argv[1]);
  pairs = atol(argv[2]) / count;
  uses_heap = !strcmp(argv[3], "malloc");
  for (int i = 0; i < count; i++) {
    pthread_create(&threads[i], NULL, work, NULL);
  }
  for (int i = 0; i < count; i++) {
    pthread_join(threads[i], NULL);
  }
  return 0;
}
