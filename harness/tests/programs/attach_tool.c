/* A tool for the stand-in's attacher. It is correct unless the variable DEED
 * names something for it to do: see perform().
 *
 * -DCONSTANT_HOOKS puts its hooks into read-only memory, and -DNO_HOOKS leaves
 * them out. */
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../../suites/workloads/rocprofiler_abi.h"
#include "../../../suites/workloads/standin/standin.h"

#define NOINLINE __attribute__((noinline))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long dispatches;
/* Only the stand-in's own synchronization orders the accesses to this. */
static volatile int step;
static char *volatile sink;

static int is_asked_to(const char *deed) {
  const char *asked = getenv("DEED");
  return asked && strcmp(asked, deed) == 0;
}

NOINLINE void known_overflow(void) {
  volatile int largest = INT_MAX;
  largest++;
}

static void *crash(void *unused) {
  *sink = 1;
  return unused;
}

/* This runs in each detach. */
NOINLINE static void perform(void) {
  if (is_asked_to("leak")) {
    sink = malloc(48);
    sink = NULL;
  } else if (is_asked_to("crash")) {
    *sink = 1;
  } else if (is_asked_to("crash-in-thread")) {
    pthread_t writer;
    pthread_create(&writer, NULL, crash, NULL);
    pthread_join(writer, NULL);
  } else if (is_asked_to("overflow")) {
    known_overflow();
  } else if (is_asked_to("race")) {
    *(volatile long *)&dispatches = 0;
  } else if (is_asked_to("quit")) {
    exit(0);
  } else if (is_asked_to("hang")) {
    for (;;) {
      pause();
    }
  }
}

void standin_on_dispatch(const char *kernel, enum standin_phase phase) {
  (void)kernel;
  (void)phase;
  pthread_mutex_lock(&lock);
  dispatches += step;
  pthread_mutex_unlock(&lock);
}

static int tool_initialize(rocprofiler_client_callback_t finalize, void *data) {
  (void)finalize;
  (void)data;
  if (is_asked_to("crash-at-start")) {
    *sink = 1;
  }
  if (is_asked_to("publish")) {
    step = 1;
  }
  return 0;
}

rocprofiler_tool_configure_result_t *
rocprofiler_configure(uint32_t version, const char *name, uint32_t priority,
                      rocprofiler_client_id_t *client) {
  static rocprofiler_tool_configure_result_t result = {
      sizeof result, tool_initialize, NULL, NULL};
  (void)version;
  (void)name;
  (void)priority;
  (void)client;
  return is_asked_to("decline") ? NULL : &result;
}

#ifndef NO_HOOKS
static int tool_attach(rocprofiler_client_callback_t detach,
                       rocprofiler_context_id_t *contexts, uint64_t count,
                       void *data) {
  if (detach || contexts || count || data != &lock) {
    abort();
  }
  return 0;
}

static void tool_detach(void *data) {
  perform();
  pthread_mutex_lock(data);
  dispatches = 0;
  pthread_mutex_unlock(data);
}

rocprofiler_tool_configure_attach_result_t *
rocprofiler_configure_attach(uint32_t version, const char *name,
                             uint32_t priority,
                             rocprofiler_client_id_t *client) {
#ifdef CONSTANT_HOOKS
  static const
#else
  static
#endif
      rocprofiler_tool_configure_attach_result_t result = {
          sizeof result, tool_attach, tool_detach, &lock};
  (void)version;
  (void)name;
  (void)priority;
  (void)client;
  return (rocprofiler_tool_configure_attach_result_t *)&result;
}
#endif
