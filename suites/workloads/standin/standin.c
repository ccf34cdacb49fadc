/* The stand-in's runtime, which starts the tools and runs kernels. */
#define _GNU_SOURCE
#include <pthread.h>
#include <time.h>

#include "internal.h"

static void start(void) {
  if (!tools_load())
    attach_prepare();
}

void standin_init(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start);
}

static uint64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void standin_launch(const char *name, void (*kernel)(size_t, void *),
                    size_t size, void *arguments) {
  tools_announce_dispatch(name, STANDIN_ENTER);
  struct standin_record record = {.kernel = name, .start_ns = now_ns()};
  for (size_t index = 0; index < size; index++)
    kernel(index, arguments);
  record.end_ns = now_ns();
  tools_announce_dispatch(name, STANDIN_EXIT);
  if (tools_want_records())
    buffer_add(record);
}
