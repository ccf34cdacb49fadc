/* A library to load late. NAME sets its functions' prefix, so that two builds
 * can be told apart. */
#include <limits.h>
#include <stdlib.h>

#define JOIN(prefix, suffix) prefix##suffix
#define NAMED(prefix, suffix) JOIN(prefix, suffix)

static void *volatile sink;
static volatile int largest = INT_MAX;

void NAMED(NAME, _clean)(void) {
  sink = malloc(10);
  free(sink);
  sink = NULL;
}

void NAMED(NAME, _leak)(void) {
  sink = malloc(222);
  sink = NULL;
}

void NAMED(NAME, _overflow)(void) { largest = largest + 1; }

void NAMED(NAME, _use_after_free)(void) {
  char *volatile block = malloc(8);
  free(block);
  largest = block[0];
}
