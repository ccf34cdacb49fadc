/* Prints the order in which a tool is called. -DTOOL builds the tool, and
 * otherwise this is its application, which forks if it has an argument. Both
 * use the stand-in, or with -DREAL_SDK the real SDK. */
#define _GNU_SOURCE
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef REAL_SDK
#include <rocprofiler-sdk-roctx/roctx.h>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#else
#include "../../../suites/workloads/rocprofiler_abi.h"
#include "../../../suites/workloads/standin/standin.h"
#endif

static void say(const char *what) {
  const bool is_main_thread = syscall(SYS_gettid) == getpid();
  printf("%s%s\n", what, is_main_thread ? "" : " on a worker");
  fflush(stdout);
}

#ifdef TOOL

static void after_configure(void) { say("exit handler from configure"); }
static void after_initialize(void) { say("exit handler from initialize"); }
static void after_callback(void) { say("exit handler from a callback"); }

static void on_call(bool is_entering) {
  say(is_entering ? "enter" : "exit");
  if (is_entering)
    atexit(after_callback);
}

#ifdef REAL_SDK

static rocprofiler_buffer_id_t buffer;

static void on_marker(rocprofiler_callback_tracing_record_t record,
                      rocprofiler_user_data_t *user_data, void *data) {
  on_call(record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER);
}

static void on_buffer(rocprofiler_context_id_t context,
                      rocprofiler_buffer_id_t source,
                      rocprofiler_record_header_t **headers, size_t count,
                      void *data, uint64_t dropped) {
  say("buffer");
}

static void subscribe(void) {
  rocprofiler_context_id_t context = {0};
  rocprofiler_create_context(&context);
  rocprofiler_configure_callback_tracing_service(
      context, ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API, NULL, 0, on_marker,
      NULL);
  rocprofiler_create_buffer(context, 8192, 4096,
                            ROCPROFILER_BUFFER_POLICY_LOSSLESS, on_buffer, NULL,
                            &buffer);
  rocprofiler_configure_buffer_tracing_service(
      context, ROCPROFILER_BUFFER_TRACING_MARKER_CORE_API, NULL, 0, buffer);
  rocprofiler_start_context(context);
}

static void flush(void) { rocprofiler_flush_buffer(buffer); }

#else

void standin_on_dispatch(const char *kernel, enum standin_phase phase) {
  on_call(phase == STANDIN_ENTER);
}

void standin_on_buffer(const struct standin_record *records, size_t count) {
  say("buffer");
}

static void subscribe(void) {}
static void flush(void) { standin_flush(); }

#endif

static int initialize(void (*finalize_early)(rocprofiler_client_id_t),
                      void *data) {
  say(finalize_early ? "initialize" : "initialize without a finalizer");
  atexit(after_initialize);
  subscribe();
  return 0;
}

static void finalize(void *data) {
  say("finalize");
  flush();
  say("flushed");
}

rocprofiler_tool_configure_result_t *
rocprofiler_configure(uint32_t version, const char *runtime_version,
                      uint32_t priority, rocprofiler_client_id_t *client) {
  static rocprofiler_tool_configure_result_t result = {sizeof result,
                                                       initialize, finalize};
  printf("configure with priority %u\n", priority);
  atexit(after_configure);
  return &result;
}

#else

static void before_runtime(void) { say("the application's first handler"); }
static void after_runtime(void) { say("the application's last handler"); }

int main(int argc, char **argv) {
  say("main");
  atexit(before_runtime);
#ifdef REAL_SDK
  roctxMarkA("mark");
#else
  standin_init();
  standin_launch("empty", NULL, 0, NULL);
#endif
  atexit(after_runtime);
  if (argc > 1 && fork() > 0)
    wait(NULL);
  return 0;
}

#endif
