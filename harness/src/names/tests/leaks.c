/* Leaks from the kinds of function that C has. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *volatile sink;

static inline __attribute__((always_inline)) void inlined(size_t size) {
  sink = malloc(size);
}

/* A demangler would take this name for the type `float`. */
static __attribute__((noinline)) void f(size_t size) {
  inlined(size);
  sink = calloc(1, size);
  sink = NULL;
}

__attribute__((noinline)) void through_libc(void) {
  char *text = NULL;
  sink = strdup("text");
  if (asprintf(&text, "%d", 1) > 0) {
    sink = text;
  }
  sink = NULL;
}

static void *in_thread(void *unused) {
  f(24);
  through_libc();
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, in_thread, NULL);
  pthread_join(thread, NULL);
  for (int round = 0; round < 3; round++) {
    f(24);
  }
  return 0;
}
