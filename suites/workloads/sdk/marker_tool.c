/* A tool that links the real SDK. It counts roctx calls twice over: by callback
 * tracing, and by buffer tracing. */
#include <pthread.h>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#include <stdio.h>
#include <stdlib.h>

enum { BUFFER_BYTES = 8192, WATERMARK_BYTES = BUFFER_BYTES / 2 };

struct tally {
  rocprofiler_buffer_id_t buffer;
  /* A flush does wait for the buffer callback, but TSan cannot see that inside
   * an uninstrumented SDK. So finalize takes this lock too. */
  pthread_mutex_t lock;
  size_t calls, records;
};

static void check(rocprofiler_status_t status) {
  if (status == ROCPROFILER_STATUS_SUCCESS)
    return;
  fprintf(stderr, "marker-tool: %s\n", rocprofiler_get_status_string(status));
  abort();
}

static void count_call(rocprofiler_callback_tracing_record_t record,
                       rocprofiler_user_data_t *unused, void *data) {
  (void)unused;
  if (record.phase == ROCPROFILER_CALLBACK_PHASE_EXIT)
    return;
  struct tally *tally = data;
  pthread_mutex_lock(&tally->lock);
  tally->calls++;
  pthread_mutex_unlock(&tally->lock);
}

static void count_records(rocprofiler_context_id_t context,
                          rocprofiler_buffer_id_t buffer,
                          rocprofiler_record_header_t **headers, size_t count,
                          void *data, uint64_t dropped) {
  (void)context, (void)buffer, (void)headers, (void)dropped;
  struct tally *tally = data;
  pthread_mutex_lock(&tally->lock);
  tally->records += count;
  pthread_mutex_unlock(&tally->lock);
}

static int tool_initialize(rocprofiler_client_finalize_t finalize_early,
                           void *data) {
  (void)finalize_early;
  struct tally *tally = data;
  rocprofiler_context_id_t context = {0};
  check(rocprofiler_create_context(&context));
  check(rocprofiler_configure_callback_tracing_service(
      context, ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API, NULL, 0,
      count_call, tally));
  check(rocprofiler_create_buffer(context, BUFFER_BYTES, WATERMARK_BYTES,
                                  ROCPROFILER_BUFFER_POLICY_LOSSLESS,
                                  count_records, tally, &tally->buffer));
  check(rocprofiler_configure_buffer_tracing_service(
      context, ROCPROFILER_BUFFER_TRACING_MARKER_CORE_API, NULL, 0,
      tally->buffer));
  check(rocprofiler_start_context(context));
  return 0;
}

static void tool_finalize(void *data) {
  struct tally *tally = data;
  check(rocprofiler_flush_buffer(tally->buffer));
  pthread_mutex_lock(&tally->lock);
  printf("marker-tool: %zu calls, %zu records\n", tally->calls, tally->records);
  pthread_mutex_unlock(&tally->lock);
}

rocprofiler_tool_configure_result_t *
rocprofiler_configure(uint32_t version, const char *runtime_version,
                      uint32_t priority, rocprofiler_client_id_t *client) {
  (void)version, (void)runtime_version, (void)priority;
  static struct tally tally = {.lock = PTHREAD_MUTEX_INITIALIZER};
  static rocprofiler_tool_configure_result_t result = {
      sizeof result, tool_initialize, tool_finalize, &tally};
  client->name = "marker-tool";
  return &result;
}
