/* A tool library that prints each call that it gets. A variable named after a
 * call (initialize, attach, detach, finalize) lists what it does there: see
 * perform(). With the variable `decline` set, it declines to be configured. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../../suites/workloads/rocprofiler_abi.h"

#define NOINLINE __attribute__((noinline))

/* These are in no_frame_pointer.c. */
void vendor_cuts_stack(void);
void vendor_skips_caller(void);

static void *volatile sink;
static pthread_t writer;
static int is_writing;
static rocprofiler_client_callback_t finalize_early;

static void say(const char *what) {
  printf("%s\n", what);
  fflush(stdout);
}

NOINLINE void lose_block(void) {
  sink = malloc(100);
  sink = NULL;
}

/* An output thread, which is still at work when its caller has returned. */
NOINLINE void *write_output(void *unused) {
  usleep(400000);
  lose_block();
  say("output complete");
  return unused;
}

static void join_writer(void) {
  if (is_writing) {
    pthread_join(writer, NULL);
  }
  is_writing = 0;
}

NOINLINE static void perform(const char *call) {
  const char *deeds = getenv(call) ? getenv(call) : "";
  say(call);
  /* With `once`, only the first run in this folder does anything. */
  if (strstr(deeds, "once") && open("has-run", O_CREAT | O_EXCL, 0644) < 0) {
    return;
  }
  if (strstr(deeds, "leak")) {
    lose_block();
  }
  if (strstr(deeds, "cut")) {
    vendor_cuts_stack();
  }
  if (strstr(deeds, "skip")) {
    vendor_skips_caller();
  }
  if (strstr(deeds, "thread")) {
    is_writing = !pthread_create(&writer, NULL, write_output, NULL);
  }
  if (strstr(deeds, "unjoined")) {
    pthread_detach(writer);
    is_writing = 0;
  }
  if (strstr(deeds, "early")) {
    finalize_early((rocprofiler_client_id_t){0, NULL, 0});
  }
  if (strstr(deeds, "quit")) {
    exit(0);
  }
  if (strstr(deeds, "use-after-free")) {
    char *volatile block = malloc(8);
    free(block);
    say(block);
  }
}

static int tool_initialize(rocprofiler_client_callback_t finalize, void *data) {
  finalize_early = finalize;
  perform("initialize");
  /* This fails unless the host handed back the right data. */
  return data != &writer;
}

static void tool_finalize(void *data) {
  (void)data;
  join_writer();
  perform("finalize");
}

static int tool_attach(rocprofiler_client_callback_t detach,
                       rocprofiler_context_id_t *contexts, uint64_t count,
                       void *data) {
  join_writer();
  perform("attach");
  return detach || (count && !contexts) || !data;
}

static void tool_detach(void *data) {
  if (data != &is_writing) {
    abort();
  }
  /* Called from here, this loses exactly the frame that the rule names. */
  if (getenv("skip_detach")) {
    vendor_skips_caller();
  }
  perform("detach");
}

rocprofiler_tool_configure_result_t *
rocprofiler_configure(uint32_t version, const char *name, uint32_t priority,
                      rocprofiler_client_id_t *client) {
  static rocprofiler_tool_configure_result_t result = {
      sizeof result, tool_initialize, tool_finalize, &writer};
  say("configure");
  int is_called_rightly = version >= 10000 && name && priority == 0 &&
                          client->size == sizeof *client;
  if (getenv("decline") || !is_called_rightly) {
    return NULL;
  }
  return &result;
}

#ifndef NO_ATTACH
rocprofiler_tool_configure_attach_result_t *
rocprofiler_configure_attach(uint32_t version, const char *name,
                             uint32_t priority,
                             rocprofiler_client_id_t *client) {
  static rocprofiler_tool_configure_attach_result_t result = {
      sizeof result, tool_attach, tool_detach, &is_writing};
  (void)version;
  (void)name;
  (void)priority;
  (void)client;
  say("configure_attach");
  return &result;
}
#endif
