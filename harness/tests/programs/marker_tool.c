/* A tool for the real rocprofiler SDK, which traces roctx calls by a callback
 * and by a buffer. It leaks in the function that the variable LEAK_IN names. */
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static rocprofiler_context_id_t context;
static rocprofiler_buffer_id_t buffer;
static atomic_size_t callbacks, records;
static void *volatile sink;

__attribute__((noinline)) static void leak_if_asked(const char *function) {
  const char *asked = getenv("LEAK_IN");
  if (asked && strcmp(asked, function) == 0) {
    sink = malloc(40);
    sink = NULL;
  }
}

static void require(rocprofiler_status_t status) {
  if (status != ROCPROFILER_STATUS_SUCCESS) {
    fprintf(stderr, "%s\n", rocprofiler_get_status_string(status));
    abort();
  }
}

static void on_call(rocprofiler_callback_tracing_record_t record,
                    rocprofiler_user_data_t *user_data, void *data) {
  callbacks++;
  leak_if_asked(__func__);
}

static void on_records(rocprofiler_context_id_t from_context,
                       rocprofiler_buffer_id_t from_buffer,
                       rocprofiler_record_header_t **headers, size_t count,
                       void *data, uint64_t dropped) {
  records += count;
  leak_if_asked(__func__);
}

static int initialize(rocprofiler_client_finalize_t finalize, void *data) {
  leak_if_asked(__func__);
  require(rocprofiler_create_context(&context));
  require(rocprofiler_configure_callback_tracing_service(
      context, ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API, NULL, 0, on_call,
      NULL));
  require(rocprofiler_create_buffer(context, 8192, 4096,
                                    ROCPROFILER_BUFFER_POLICY_LOSSLESS,
                                    on_records, NULL, &buffer));
  require(rocprofiler_configure_buffer_tracing_service(
      context, ROCPROFILER_BUFFER_TRACING_MARKER_CORE_API, NULL, 0, buffer));
  require(rocprofiler_start_context(context));
  return 0;
}

static void finalize(void *data) {
  require(rocprofiler_flush_buffer(buffer));
  leak_if_asked(__func__);
  printf("%zu callbacks, %zu records\n", callbacks, records);
}

rocprofiler_tool_configure_result_t *
rocprofiler_configure(uint32_t version, const char *runtime_version,
                      uint32_t priority, rocprofiler_client_id_t *client) {
  static rocprofiler_tool_configure_result_t result = {
      sizeof result, initialize, finalize, NULL};
  leak_if_asked(__func__);
  return &result;
}

__attribute__((constructor)) static void register_itself(void) {
  if (getenv("REGISTER_ITSELF")) {
    require(rocprofiler_force_configure(rocprofiler_configure));
  }
}
